//! `kill -9` at 200 seeded moments for each command: half on the embedded store, half on Redis, where a batch of
//! writes is not atomic.

use std::collections::BTreeSet;
use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use test_servers::stores::shared_url;

use super::{COLLECT, COMPACT, INGEST, Lake, append_samples, counts};
use crate::coverage::samples::{Running, assert_holds, stored};
use crate::sandbox::Sandbox;
use crate::webhook::Webhook;

const KILLS_PER_STORE: usize = 100;

fn sandboxes() -> [Sandbox; 2] {
    ["embedded", "redis"].map(|name| Sandbox::with_store(shared_url(name).unwrap()))
}

struct Killer {
    random: fastrand::Rng,
    /// About how long the command takes.
    span: Duration,
    kills: usize,
}

impl Killer {
    fn new(seed: u64, span: Duration) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), span, kills: 0 }
    }

    /// Runs a command until a random moment, and says whether it had succeeded by then.
    fn run(&mut self, sandbox: &Sandbox, args: &[&str]) -> bool {
        let mut running = Running::start(sandbox, args);
        sleep(self.span.mul_f64(self.random.f64()));
        let ended = running.0.try_wait().unwrap();
        assert!(ended.is_none_or(|status| status.success()), "{args:?}: {ended:?}");
        // The span settles where one run in five ends by itself, so kills reach the last steps on any machine.
        self.span = self.span.mul_f64(if ended.is_some() { 0.88 } else { 1.03 });
        self.kills += usize::from(ended.is_none());
        ended.is_some()
    }

    fn is_done(&self) -> bool {
        self.kills >= KILLS_PER_STORE
    }
}

fn timed(sandbox: &Sandbox, args: &[&str]) -> Duration {
    let started = Instant::now();
    sandbox.ok(args);
    started.elapsed()
}

#[test]
#[ignore = "takes minutes: cargo xtask test --long"]
fn a_killed_collect_leaves_each_period_whole_and_the_next_completes_it() {
    let collect = [&COLLECT[..], &["--profile"]].concat();
    for sandbox in sandboxes() {
        let mut lake = Lake::new(&sandbox);
        let mut random = fastrand::Rng::with_seed(1);
        sandbox.ok(&collect);
        lake.change(&mut random);
        let mut killer = Killer::new(2, timed(&sandbox, &collect));
        let mut before = counts(&sandbox, "show");
        while !killer.is_done() {
            lake.change(&mut random);
            let finished = killer.run(&sandbox, &collect);
            let truth = counts(&sandbox, "inspect");
            let after = counts(&sandbox, "show");
            assert_eq!(after.len(), truth.len());
            for ((before, after), truth) in before.iter().zip(&after).zip(&truth) {
                assert!(after == truth || !finished && after == before, "{after:?} should be {truth:?}");
            }
            before = after;
        }
        sandbox.ok(&collect);
        assert_eq!(counts(&sandbox, "show"), counts(&sandbox, "inspect"));
        sandbox.ok(&[&collect[..], &["--name", "undisturbed"]].concat());
        let profiled =
            |name| sandbox.json(&["show", name, "--column", "user_id"])["profile"]["values"].as_u64().unwrap();
        assert_eq!(profiled("users"), profiled("undisturbed"));
    }
}

#[test]
#[ignore = "takes minutes: cargo xtask test --long"]
fn a_killed_ingest_stores_all_of_a_file_or_none_of_it() {
    for sandbox in sandboxes() {
        let mut written = 500;
        let mut held = 500;
        append_samples(&sandbox, 0..written);
        let mut killer = Killer::new(3, timed(&sandbox, &INGEST));
        while !killer.is_done() {
            append_samples(&sandbox, written..written + 500);
            written += 500;
            let finished = killer.run(&sandbox, &INGEST);
            let now = stored(&sandbox);
            assert!(now == written || !finished && now == held, "{now} of {written}, after {held}");
            assert_holds(&sandbox, 0..now);
            held = now;
        }
        sandbox.ok(&INGEST);
        assert_holds(&sandbox, 0..written);
    }
}

#[test]
#[ignore = "takes minutes: cargo xtask test --long"]
fn a_killed_compaction_changes_no_answer() {
    for sandbox in sandboxes() {
        let mut written = 0;
        let mut ingest_more = |records| {
            append_samples(&sandbox, written..written + records);
            written += records;
            sandbox.ok(&INGEST);
            written
        };
        ingest_more(10_000);
        ingest_more(30);
        let mut killer = Killer::new(4, timed(&sandbox, &COMPACT));
        while !killer.is_done() {
            let written = ingest_more(30);
            killer.run(&sandbox, &COMPACT);
            assert_holds(&sandbox, 0..written);
        }
        sandbox.ok(&COMPACT);
        assert_eq!(sandbox.json(&["coverage", "streams"])[0]["segments"], 6, "one for each experiment and hour");
    }
}

#[test]
#[ignore = "takes minutes: cargo xtask test --long"]
fn a_killed_server_announces_every_incident_that_it_recorded() {
    let webhook = Webhook::start();
    let config = json!({
        "tables": [{"name": "users", "source": "users", "rules": [{"row_count": {"max": 5000}}],
                    "automatic": {"skip": ["null_rate", "row_count", "freshness"]}}],
        "alerts": [{"webhook": {"url": webhook.url}}],
    });

    let sandboxes = sandboxes();
    let serve = ["serve", "--listen", "0", "--every", "1h"];
    for sandbox in &sandboxes {
        fs::write(sandbox.path("featwatch.yaml"), config.to_string()).unwrap();
        let newest = Lake::new(sandbox).partitions.pop().unwrap();
        let span = timed(sandbox, &["check", "--collect"]);
        let mut random = fastrand::Rng::with_seed(5);
        for round in 0..KILLS_PER_STORE {
            match round % 4 {
                0 => drop(fs::copy(newest.join("00000.parquet"), newest.join("doubled.parquet")).unwrap()),
                2 => fs::remove_file(newest.join("doubled.parquet")).unwrap(),
                _ => {}
            }
            let mut server = Running::start(sandbox, &serve);
            sleep(span.mul_f64(1.5 * random.f64()));
            assert!(server.0.try_wait().unwrap().is_none());
        }
    }
    // A run that died while sending holds the messages for two minutes.
    sleep(Duration::from_secs(125));
    let mut recorded = BTreeSet::new();
    for sandbox in &sandboxes {
        sandbox.ok(&["check", "--collect"]);
        assert_eq!(counts(sandbox, "show"), counts(sandbox, "inspect"));
        assert_eq!(sandbox.json(&["incidents"]), json!([]));
        let incidents = sandbox.json(&["incidents", "--all"]).as_array().unwrap().clone();
        assert!((1..=KILLS_PER_STORE / 4).contains(&incidents.len()), "at most one for each doubling");
        for event in ["opened", "resolved"] {
            recorded.extend(incidents.iter().map(|incident| (incident["id"].to_string(), json!(event).to_string())));
        }
    }
    let announced = |alert: &Value| (alert["incident"]["id"].to_string(), alert["event"].to_string());
    assert_eq!(webhook.received().iter().map(announced).collect::<BTreeSet<_>>(), recorded);
}
