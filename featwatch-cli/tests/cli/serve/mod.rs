//! The `serve` command.

mod access;
mod api;
mod browser;
mod limits;
mod operation;

use std::time::{Duration, Instant};

use featwatch::kvstore::DAY_MILLIS;
use featwatch::sketches::{Profile, ValueKind};
use featwatch::stats::{
    Column, EncodedProfile, Grain, Period, PeriodProfiles, ProfileWriter, SchemaVersion, TableDescription, Update,
    Writer,
};
use featwatch::{KVStore, Store};
use reqwest::RequestBuilder;
use serde_json::Value;
use test_servers::Server;

use crate::sandbox::Sandbox;

/// Markup, a formula, quotes, a path and a URL's punctuation in one name.
const AWKWARD: &str = "=1+1 <img src=x onerror=alert(1)> \"a\" 'b' \\ ../&?#% é";

/// `featwatch serve` on a free port.
struct Serving {
    url: String,
    process: Server,
}

impl Serving {
    fn start(sandbox: &Sandbox, args: &[&str]) -> Self {
        Self::with_env(sandbox, args, &[])
    }

    fn with_env(sandbox: &Sandbox, args: &[&str], env: &[(&str, &str)]) -> Self {
        Self::run(sandbox, &[&["serve"], args].concat(), env)
    }

    fn run(sandbox: &Sandbox, args: &[&str], env: &[(&str, &str)]) -> Self {
        let mut command = sandbox.command(&[args, &["--json", "--listen", "127.0.0.1:0"]].concat());
        command.envs(env.iter().copied()).env("TMPDIR", sandbox.path(""));
        let mut process = Server::start(|_| Ok(command)).unwrap();
        let url = |server: &Server| {
            let line = server.log().lines().find_map(|line| serde_json::from_str::<Value>(line).ok())?;
            Some(line["url"].as_str()?.to_owned())
        };
        process.wait_until(|server| url(server).is_some()).unwrap();
        Self { url: url(&process).unwrap(), process }
    }

    /// The demo, and the folder of its store.
    fn demo(sandbox: &Sandbox) -> (Self, String) {
        let serving = Self::run(sandbox, &["demo", "--serve"], &[]);
        let mut folders = std::fs::read_dir(sandbox.path("")).unwrap().map(|entry| entry.unwrap().path());
        let store = folders.find(|path| path.file_name().unwrap().to_str().unwrap().starts_with("featwatch-demo-"));
        (serving, store.unwrap().to_str().unwrap().to_owned())
    }

    fn request(&self, path: &str) -> RequestBuilder {
        request(&self.url, path)
    }

    async fn get(&self, path: &str) -> (u16, String) {
        send(self.request(path)).await
    }

    async fn ok(&self, path: &str) -> String {
        let (status, body) = self.get(path).await;
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    async fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.ok(path).await).unwrap()
    }

    /// Waits until `path` answers with `status` and a body that contains `text`.
    async fn eventually(&self, path: &str, status: u16, text: &str) {
        let started = Instant::now();
        loop {
            let answer = self.get(path).await;
            if answer.0 == status && answer.1.contains(text) {
                return;
            }
            assert!(started.elapsed().as_secs() < 120, "{path}, {text}: {answer:?}\n{}", self.process.log());
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}

fn request(url: &str, path: &str) -> RequestBuilder {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    client.get(format!("{url}{path}"))
}

async fn send(request: RequestBuilder) -> (u16, String) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), String::from_utf8(response.bytes().await.unwrap().into()).unwrap())
}

fn encoded(name: &str) -> String {
    name.bytes().map(|byte| format!("%{byte:02X}")).collect()
}

async fn open(url: &str) -> Store {
    featwatch::open(url).await.unwrap()
}

/// Stores 20 days of 1,000 rows, up to yesterday. `nulls` is given a column's position and a day's age.
async fn write_table(store: &dyn KVStore, name: &str, columns: &[&str], nulls: impl Fn(usize, i64) -> Option<u64>) {
    let column = |(id, name): (i32, &&str)| Column { id, name: (*name).into(), data_type: Some("long".into()) };
    let columns: Vec<_> = (1..).zip(columns).map(column).collect();
    let period = |age| Period {
        rows: Some(1000),
        nulls: (0..columns.len()).map(|column| nulls(column, age)).collect(),
        ..Period::empty(Grain::Day.floor(store.now_millis()) - age * DAY_MILLIS, Grain::Day, columns.len())
    };
    let update = Update {
        grain: Grain::Day,
        periods: (1..=20).rev().map(period).collect(),
        schemas: vec![SchemaVersion { id: 0, since: 0, columns: columns.clone() }],
        checkpoint: None,
        columns,
        snapshot_id: None,
        other_periods: Vec::new(),
        time_column: None,
    };
    Writer::open(store, name, TableDescription::default(), false).await.unwrap().commit(update).await.unwrap();
}

/// A table and a stream in which every name and frequent value is [`AWKWARD`]. Its column is failing, and that
/// of `gaps` is unknown.
async fn write_awkward_names(sandbox: &Sandbox, url: &str) {
    let nulls = |column, age| [Some(if age == 1 { 900 } else { 10 }), Some(0), (age > 5).then_some(0)][column];
    write_table(&open(url).await, AWKWARD, &[AWKWARD, "full", "gaps"], nulls).await;
    let store = open(url).await;
    let (ts, mut writer) = (store.now_millis(), ProfileWriter::open(&store, AWKWARD).await.unwrap());
    let mut profile = Profile::new(ValueKind::Text).with_frequent_values();
    (0..100).for_each(|_| profile.add(AWKWARD));
    for start in (1..=5).map(|age| Grain::Day.floor(ts) - age * DAY_MILLIS) {
        writer
            .write(vec![PeriodProfiles { start, stamp: 1, profiles: vec![EncodedProfile::new(1, profile.clone())] }])
            .await
            .unwrap();
    }
    let samples = serde_json::json!({"ts": ts, "experiment": AWKWARD, "label": 1, AWKWARD: 1, "plain": 1});
    std::fs::write(sandbox.path("samples.jsonl"), format!("{samples}\n")).unwrap();
    sandbox.ok(&["coverage", "ingest", "samples.jsonl", "--stream", AWKWARD, "--store", url]);
}

fn store_in(sandbox: &Sandbox) -> String {
    sandbox.path("store").to_str().unwrap().to_owned()
}
