//! Drift, and the rules on distinct counts and quantiles.

use std::process::Command;

use kvstore_api::{DAY_MILLIS, HOUR_MILLIS, KVStoreExt, ListRequest};
use serde_json::{Value, json};
use stats_checks::{Check, Event, Profiles, Report, Status};
use stats_core::Grain;
use stats_sketches::{Profile, ValueKind};
use test_servers::tools;

use crate::shapes::{Shape, normal, numbers, profile_of, store};
use crate::world::{NONE, World, day, problems, usual, verdict};

const VALUES: usize = 2000;

fn ages(start: i64, mean: f64) -> Profile {
    profile_of(&normal(start as u64, VALUES, mean, 10.0))
}

fn cities(shares: [usize; 3]) -> Profile {
    let mut profile = Profile::new(ValueKind::Text).with_frequent_values();
    for (city, share) in ["Lyon", "Oslo", "Pune"].into_iter().zip(shares) {
        (0..share * 4).for_each(|_| profile.add(city));
    }
    profile
}

/// `id` keeps rising, `age` is about 40, and `city` has three values.
fn healthy(start: i64) -> Vec<Profile> {
    let ids: Vec<_> = (0..VALUES as i64).map(|row| (start / 1000 + row) as f64).collect();
    vec![profile_of(&ids), ages(start, 40.0), cities([60, 30, 10])]
}

fn older(start: i64, mean: f64) -> Vec<Profile> {
    let mut profiles = healthy(start);
    profiles[1] = ages(start, mean);
    profiles
}

impl World {
    /// With profiles of its last `days` days.
    async fn profiled(yaml: &str, days: i64) -> Self {
        let world = Self::with_config(yaml).await;
        world.collect().await;
        for start in (30 - days..30).map(day) {
            store(&*world.store, "users", start, 1, healthy(start)).await;
        }
        world
    }

    async fn rewrite(&self, number: i64, stamp: u64, profiles: Vec<Profile>) -> Report {
        store(&*self.store, "users", day(number), stamp, profiles).await;
        self.run().await
    }

    async fn add_day(&mut self, profiles: impl FnOnce(i64) -> Vec<Profile>) -> Report {
        let start = self.next_day().start;
        self.collect().await;
        store(&*self.store, "users", start, 1, profiles(start)).await;
        self.run().await
    }
}

fn event(report: &Report) -> Option<Event> {
    report.subjects[0].event.as_ref().map(|(event, _)| *event)
}

#[tokio::test]
async fn a_shift_opens_an_incident_that_ends_with_it_while_ids_always_pass() {
    let mut world = World::profiled("", 16).await;
    let report = world.run().await;
    assert_eq!(problems(&report), NONE);
    assert!(
        verdict(&report, "drift id").starts_with("pass: The Jensen-Shannon distance from the 7 days before is 0.8")
    );

    let report = world.add_day(|start| older(start, 80.0)).await;
    assert_eq!((problems(&report), event(&report)), (vec!["fail drift age @30".to_owned()], Some(Event::Opened)));
    let reason = verdict(&report, "drift age");
    assert!(
        reason.contains("above the expected range of up to 0.2") && reason.contains("median went from"),
        "{reason}"
    );
    assert!(report.junit().unwrap().contains("drift age, "));
    assert!(report.openlineage(&world.config).any(|event| event.to_string().contains(r#""assertion":"drift""#)));
    assert_eq!(problems(&world.add_day(|start| older(start, 80.0)).await), ["fail drift age @31"]);

    // The window holds the fault for another week.
    assert_eq!(event(&world.add_day(healthy).await), Some(Event::Resolved));
    for _ in 0..7 {
        assert_eq!(problems(&world.add_day(healthy).await), NONE);
    }
}

#[tokio::test]
async fn a_lasting_change_is_accepted_within_a_week() {
    let mut world = World::profiled("", 16).await;
    let mut failing = Vec::new();
    for _ in 0..9 {
        failing.push(!problems(&world.add_day(|start| older(start, 70.0)).await).is_empty());
    }
    assert!(failing[..4] == [true; 4] && failing[7..] == [false; 2] && failing.is_sorted_by_key(|fails| !fails));
}

#[tokio::test]
async fn text_is_judged_by_its_frequent_values_which_stay_out_of_the_message() {
    let world = World::profiled("", 10).await;
    let mut profiles = healthy(day(29));
    profiles[2] = cities([5, 30, 65]);
    let report = world.rewrite(29, 2, profiles).await;
    assert_eq!(problems(&report), ["fail drift city @29"]);
    assert!(!serde_json::to_string(&report).unwrap().contains("Pune"));
}

#[tokio::test]
async fn a_rewritten_period_is_judged_again_although_its_counts_are_the_same() {
    let world = World::profiled("", 16).await;
    assert_eq!(problems(&world.run().await), NONE);
    assert_eq!(problems(&world.rewrite(27, 2, older(day(27), 10.0)).await), ["fail drift age @27"]);
    assert_eq!(event(&world.run().await), None);
    assert_eq!(event(&world.rewrite(27, 3, healthy(day(27))).await), Some(Event::Resolved));
}

#[tokio::test]
async fn an_unchanged_table_is_judged_without_reading_its_profiles() {
    let world = World::profiled("tables: [{name: users, rules: [distinct: {columns: city, max: 2}]}]", 12).await;
    let first: Vec<_> = world.run().await.results().cloned().collect();
    let keys = world.store.list_all(ListRequest::new("users_BATCH", "users#FW_PROFILE_")).await.unwrap();
    assert_eq!(keys.len(), 4);
    for key in keys {
        world.store.delete(kvstore_api::DeleteRequest::new("users_BATCH", key)).await.unwrap();
    }
    let profiled = |result: &&stats_checks::CheckResult| matches!(result.test.check, Check::Drift | Check::Distinct);
    let first: Vec<_> = first.iter().filter(profiled).collect();
    assert_eq!(json!(world.run().await.results().filter(profiled).collect::<Vec<_>>()), json!(first));
    assert_eq!(first.len(), 4);
}

#[tokio::test]
async fn what_cannot_be_judged_is_unknown_and_clears_nothing() {
    let young = World::profiled("", 3).await.run().await;
    assert_eq!(verdict(&young, "drift age"), "unknown: Too little history: 2 of the 3 earlier periods needed.");
    let young = World::profiled("", 6).await.run().await;
    assert!(verdict(&young, "drift id").starts_with("unknown") && verdict(&young, "drift age").starts_with("pass"));

    let mut world = World::profiled("", 10).await;
    assert_eq!(event(&world.add_day(|start| older(start, 80.0)).await), Some(Event::Opened));
    let report = world.add_day(|start| vec![profile_of(&normal(start as u64, 99, 0.0, 1.0)); 2]).await;
    assert_eq!(verdict(&report, "drift age"), "unknown: Too few values to compare: 99 of the 100 needed.");
    world.next_day();
    let report = world.collect_and_check().await;
    assert!(verdict(&report, "drift age").starts_with("unknown: The period has no current profile"));
    assert_eq!(stats_checks::incidents(&*world.store).await.unwrap()[0].resolved_at, None);

    let mut world = World::profiled("", 10).await;
    world.table.periods.push(usual(day(30), Grain::Day));
    world.collect().await;
    let report = world.rewrite(30, 1, older(day(30), 80.0)).await;
    assert!(verdict(&report, "drift age").contains("has not ended") && problems(&report).is_empty());
}

#[tokio::test]
async fn a_table_without_profiles_has_no_drift_results_unless_a_rule_asks() {
    assert!(!World::new().await.collect_and_check().await.results().any(|result| result.test.check == Check::Drift));
    let world = World::with_config("tables: [{name: users, rules: [drift: {columns: age}]}]").await;
    let reason = verdict(&world.collect_and_check().await, "drift age [jensen_shannon(age, 7) <= 0.2]");
    assert!(reason.starts_with("unknown") && reason.contains("turn profiles on"));
}

#[tokio::test]
async fn each_kind_of_rule_holds_or_breaks() {
    let yaml = r#"
tables:
  - name: users
    automatic: {ignore: id}
    rules:
      - distinct: {columns: [city, town], min: 4}
      - distinct: {columns: id, min: 2020}
      - quantile: {columns: [age, city], rank: 0.5, max: 42, severity: warn}
      - drift: {columns: age, measure: psi, max: 0.05, window: 2}
      - drift: {columns: age, measure: hellinger}
"#;
    let report = World::profiled(yaml, 4).await.rewrite(29, 2, older(day(29), 43.0)).await;
    assert_eq!(
        problems(&report),
        [
            "fail distinct town [distinct(city,town) >= 4] @29",
            "fail distinct city [distinct(city,town) >= 4] @29",
            "warn quantile age [quantile(age,city, 0.5) <= 42] @29",
            "fail drift age [psi(age, 2) <= 0.05] @29",
        ]
    );
    assert_eq!(
        verdict(&report, "distinct city [distinct(city,town) >= 4]"),
        "fail: The distinct count is 3, below the allowed range of 4 or more."
    );
    assert!(verdict(&report, "distinct id [distinct(id) >= 2020]").contains("too close to the limit"));
    assert!(verdict(&report, "quantile city [quantile(age,city, 0.5) <= 42]").contains("no numbers"));
    let automatic = report.results().filter(|result| result.test.check == Check::Drift && result.test.rule.is_none());
    assert_eq!(automatic.map(|result| result.test.to_string()).collect::<Vec<_>>(), ["drift city"]);
}

#[tokio::test]
async fn an_hour_is_compared_with_that_hour_of_other_days() {
    let mut world = World::new().await;
    let hours = (day(21)..day(30)).step_by(HOUR_MILLIS as usize);
    world.table.periods = hours.clone().map(|start| usual(start, Grain::Hour)).collect();
    world.clock.advance(-5 * HOUR_MILLIS);
    world.collect().await;
    let mean = |start: i64| (start % DAY_MILLIS / HOUR_MILLIS * 10) as f64;
    for start in hours.filter(|start| start % DAY_MILLIS >= 21 * HOUR_MILLIS) {
        store(&*world.store, "users", start, 1, vec![ages(start, mean(start))]).await;
    }
    let reason = verdict(&world.run().await, "drift id");
    assert!(
        reason.starts_with("pass: The Jensen-Shannon distance from this hour of the 7 days before is 0.0"),
        "{reason}"
    );
}

#[tokio::test]
async fn healthy_columns_of_every_shape_raise_no_alarm() {
    for shape in Shape::HEALTHY {
        let results = shape.backtest(1, 0..24, 500, |_, _| ()).await;
        let alarms: Vec<_> = results.iter().filter(|result| result.is_problem()).collect();
        assert!(alarms.is_empty() && results[23].status == Status::Pass, "{shape:?}: {alarms:#?}");
    }
}

const SCIPY: &str = r#"
import json, sys
import numpy as np
from scipy.spatial.distance import euclidean, jensenshannon
from scipy.stats import entropy
before, now = map(np.array, json.load(open(sys.argv[1])))
edges = np.quantile(before, np.arange(1, 10) / 10, method="inverted_cdf")
p, q = (np.bincount(np.searchsorted(edges, side), minlength=10) / len(side) for side in (before, now))
print([float(x) for x in (entropy(p, q) + entropy(q, p), jensenshannon(p, q, base=2), euclidean(p**0.5, q**0.5) / 2**0.5)])
"#;

#[tokio::test]
#[ignore = "needs Python packages: cargo xtask test"]
async fn checks_and_distributions_agree_with_scipy_on_the_raw_values() {
    let rules =
        ["psi", "jensen_shannon", "hellinger"].map(|measure| json!({"drift": {"columns": "id", "measure": measure}}));
    let world = World::with_config(&json!({"tables": [{"name": "users", "rules": rules}]}).to_string()).await;
    world.collect().await;
    let values = |number: i64| numbers(number as u64, 50_000, |z| (z + if number == 29 { 0.6 } else { 0.0 }).exp());
    for number in 21..30 {
        store(&*world.store, "users", day(number), 1, vec![profile_of(&values(number))]).await;
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!([(22..29).flat_map(values).collect::<Vec<_>>(), values(29)]).to_string()).unwrap();
    let mut python = Command::new(tools::python(&["scipy"]).unwrap());
    let truth: Value =
        serde_json::from_str(&tools::output(python.args(["-c", SCIPY]).arg(file.path())).unwrap()).unwrap();

    let report = world.run().await;
    let checked: Vec<_> = report.results().filter(|result| result.test.rule.is_some()).collect();
    let mut profiles = Profiles::open(&*world.store, "users").await.unwrap();
    let shown = featwatch::answers::Distribution::read(&mut profiles, 1, &world.table.periods)
        .await
        .unwrap()
        .unwrap()
        .drift
        .unwrap()
        .drift;
    for (index, shown) in [shown.psi, shown.jensen_shannon, shown.hellinger].into_iter().enumerate() {
        assert_eq!((checked[index].status, checked[index].observed), (Status::Fail, Some(shown)));
        assert!((shown - truth[index].as_f64().unwrap()).abs() < 0.01, "{shown} against {truth}");
    }
}
