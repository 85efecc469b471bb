//! The causes of incidents, in the store and in alerts.

use std::fmt::Write;
use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use featwatch::kvstore::{Clock, DAY_MILLIS, HOUR_MILLIS, SystemClock};
use featwatch::stats::Grain;
use featwatch::tables::{SAMPLE_SPIKE_COLUMN, write_sample_table};
use serde_json::json;

use crate::sandbox::Sandbox;
use crate::webhook::Webhook;

/// The sample table, with these further settings, and a channel.
fn watched(settings: &str) -> (Sandbox, Webhook) {
    let (sandbox, webhook) = (Sandbox::new(), Webhook::start());
    write_sample_table(&sandbox.path("lake"), SystemClock.now_millis()).unwrap();
    let config =
        format!("tables: [{{name: users, source: lake, {settings}}}]\nalerts: [webhook: {{url: '{}'}}]", webhook.url);
    fs::write(sandbox.path("featwatch.yaml"), config).unwrap();
    (sandbox, webhook)
}

#[test]
fn an_incident_carries_its_cause_with_the_values_of_named_columns_only() {
    for (settings, slice) in [("slices: [Device]", "[device=android]"), ("slices: [country]", "[a certain device]")] {
        let (sandbox, webhook) = watched(settings);
        let outcome = sandbox.run(&["check", "--collect"]);
        let last_alert = webhook.received().pop().unwrap();
        let stored = sandbox.json(&["incidents"]);
        assert_eq!(stored[0]["cause"], last_alert["incident"]["cause"]);
        for text in [outcome.stdout, last_alert["text"].to_string(), stored.to_string()] {
            assert!(text.contains(slice) && text.contains("daily-user-features"), "{text}");
            assert_eq!(text.contains("android"), slice.contains("android"), "{text}");
        }

        // Whoever runs the command can read the table anyway.
        let explanation = sandbox.json(&["explain", "users"]);
        assert_eq!(explanation["column"], SAMPLE_SPIKE_COLUMN);
        assert_eq!(explanation["causes"][0]["slice"], json!({"device": "android"}));
        assert_eq!(sandbox.json(&["explain", "users", "--at", "1d"]), explanation);
        assert_eq!(sandbox.json(&["incidents"]), stored);
    }
}

#[test]
fn a_table_whose_rows_must_not_be_read_is_not_explained() {
    let (sandbox, webhook) = watched("metadata_only: true");
    assert_eq!(sandbox.run(&["check", "--collect"]).code, Some(1));
    assert_eq!(webhook.received().iter().map(|alert| &alert["incident"]["cause"]).collect::<Vec<_>>(), [&json!([])]);
}

#[test]
fn an_explanation_that_hangs_does_not_hold_up_the_alert() {
    let (sandbox, webhook) = watched("owner: growth");
    let yesterday = Grain::Day.label(Grain::Day.floor(SystemClock.now_millis()) - DAY_MILLIS);
    let file = sandbox.path(format!("lake/data/ds={yesterday}/00000.parquet"));
    fs::remove_file(&file).unwrap();
    assert!(Command::new("mkfifo").arg(&file).status().unwrap().success());

    let mut run = sandbox.command(&["check", "--collect"]).stderr(Stdio::null()).spawn().unwrap();
    let started = Instant::now();
    while webhook.received().is_empty() && started.elapsed() < Duration::from_secs(60) {
        std::thread::sleep(Duration::from_millis(50));
    }
    let was_still_explaining = run.try_wait().unwrap().is_none();
    run.kill().and_then(|()| run.wait()).unwrap();
    assert!(was_still_explaining);
    assert_eq!(webhook.received()[0]["event"], "opened");
}

#[test]
fn a_stream_is_explained_by_hour_experiment_and_the_features_that_went_with_it() {
    let sandbox = Sandbox::new();
    let hour = |age: i64| Grain::Hour.floor(SystemClock.now_millis()) - age * HOUR_MILLIS;
    let mut samples = String::new();
    for (age, experiment) in (1..48).flat_map(|age| ["a", "b", "c"].map(|experiment| (age, experiment))) {
        let is_broken = experiment == "a" && age <= 5 || experiment == "b" && age <= 2;
        for record in 0..200 {
            // `zip` goes in the same records as `age`, and `city` in others.
            let [age_and_zip, city] = [0, 1].map(|lost| (!is_broken || record % 2 != lost).then_some(1));
            let features = json!({"age": age_and_zip, "zip code": age_and_zip, "city": city, "os": 1});
            writeln!(
                samples,
                r#"{{"ts": {}, "experiment": "{experiment}", {}"#,
                hour(age) + record,
                &features.to_string()[1..]
            )
            .unwrap();
        }
    }
    fs::write(sandbox.path("samples.jsonl"), samples).unwrap();
    fs::write(sandbox.path("featwatch.yaml"), "streams: [{name: clicks, source: samples.jsonl}]").unwrap();
    let report = sandbox.run(&["check", "--collect"]);
    assert!(report.stdout.contains("It is as expected in: c."), "{report:#?}");

    let explanation = sandbox.json(&["explain", "clicks", "--feature", "age"]);
    let cause = |name, age| json!({"slice": {"experiment": name}, "since": hour(age), "before": 1.0, "now": 0.5});
    assert_eq!(explanation["causes"], json!([cause("a", 5), cause("b", 2)]));
    assert_eq!(explanation["companions"], json!([{"column": "zip code", "share": 1.0}]));
    assert_eq!(sandbox.json(&["explain", "clicks"])["causes"], explanation["causes"]);
    assert_eq!(sandbox.json(&["explain", "clicks", "--feature", "os"])["causes"], json!([]));
    sandbox.fails(&["explain", "clicks", "--feature", "agee"], 2, "did you mean");
}
