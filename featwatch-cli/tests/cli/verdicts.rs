//! The gate after a job, people's decisions, and what a folder's markers mean for a check.

use std::fs;
use std::path::PathBuf;

use featwatch::kvstore::{Clock, DAY_MILLIS, SystemClock};
use featwatch::stats::Grain;
use featwatch::tables::write_sample_table;
use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::webhook::Webhook;

/// A folder `t` whose days are each four copies of one file and a `_SUCCESS`. Yesterday's is still to come.
struct Pipeline {
    sandbox: Sandbox,
    webhook: Webhook,
    now: i64,
}

impl Pipeline {
    fn new() -> Self {
        let pipeline = Self { sandbox: Sandbox::new(), webhook: Webhook::start(), now: SystemClock.now_millis() };
        write_sample_table(&pipeline.sandbox.path("sample"), pipeline.now).unwrap();
        let config =
            json!({"tables": [{"name": "t", "source": "t"}], "alerts": [{"webhook": {"url": pipeline.webhook.url}}]});
        fs::write(pipeline.sandbox.path("featwatch.yaml"), config.to_string()).unwrap();
        (2..12).for_each(|age| pipeline.commit(age, 4));
        pipeline.sandbox.ok(&["check", "--collect"]);
        pipeline
    }

    fn date(&self, age: i64) -> String {
        Grain::Day.label(Grain::Day.floor(self.now) - age * DAY_MILLIS)
    }

    fn folder(&self, age: i64) -> PathBuf {
        self.sandbox.path(format!("t/ds={}", self.date(age)))
    }

    /// Makes a day anew, with this many files.
    fn write(&self, age: i64, files: usize) {
        let _ = fs::remove_dir_all(self.folder(age));
        fs::create_dir_all(self.folder(age)).unwrap();
        let original = self.sandbox.path(format!("sample/data/ds={}/00000.parquet", self.date(20)));
        for number in 0..files {
            fs::copy(&original, self.folder(age).join(format!("{number}.parquet"))).unwrap();
        }
    }

    fn commit(&self, age: i64, files: usize) {
        self.write(age, files);
        fs::write(self.folder(age).join("_SUCCESS"), "").unwrap();
    }

    fn check(&self, more: &[&str]) -> Option<i32> {
        self.sandbox.run(&[&["check", "--collect"], more].concat()).code
    }

    fn events(&self) -> Vec<String> {
        self.webhook.received().iter().map(|post: &Value| post["event"].as_str().unwrap().to_owned()).collect()
    }
}

#[test]
fn a_partition_is_judged_when_its_job_has_finished() {
    let pipeline = Pipeline::new();
    pipeline.write(1, 1);
    assert_eq!(pipeline.check(&[]), Some(0), "it has no _SUCCESS");
    fs::create_dir_all(pipeline.folder(1).join("_temporary/0")).unwrap();
    pipeline.write(2, 0);
    fs::create_dir(pipeline.folder(2).join("_temporary")).unwrap();
    assert_eq!(pipeline.check(&[]), Some(0), "the day before is being overwritten");
    pipeline.commit(2, 4);
    pipeline.commit(1, 1);
    assert_eq!(pipeline.check(&[]), Some(1));
    assert_eq!(pipeline.events(), ["opened"]);
}

#[test]
fn a_job_that_wrote_no_rows_fails_at_once() {
    let pipeline = Pipeline::new();
    pipeline.commit(1, 0);
    assert_eq!(pipeline.check(&[]), Some(1));
    assert!(pipeline.sandbox.run(&["check"]).stdout.contains("was written without rows"));
}

#[test]
fn the_gate_judges_today_as_complete_and_a_person_can_let_it_pass() {
    let pipeline = Pipeline::new();
    pipeline.commit(1, 4);
    pipeline.commit(0, 1);
    let today = pipeline.date(0);
    assert_eq!([pipeline.check(&[]), pipeline.check(&["t", "--at", &today])], [Some(0), Some(1)]);
    pipeline.sandbox.fails(&["check", "--at", &today], 2, "NAMES");
    pipeline.sandbox.fails(&["accept", "t", "--reason", "holiday"], 2, "t has no finding to accept");
    let said = pipeline.sandbox.ok(&["accept", "t", "--at", &today, "--reason", "holiday"]);
    assert!(said.contains("Accepted 1 finding of t"), "{said}");
    assert_eq!(pipeline.check(&["t", "--at", &today]), Some(0));
    assert!(pipeline.events().is_empty());
}

#[test]
fn a_lost_source_is_announced_and_silenced_and_its_table_can_be_forgotten() {
    let pipeline = Pipeline::new();
    let sandbox = &pipeline.sandbox;
    fs::remove_dir_all(sandbox.path("t")).unwrap();
    assert_eq!([pipeline.check(&[]), pipeline.check(&[])], [Some(2), Some(1)]);
    sandbox.ok(&["silence", "add", "t", "--for", "1h", "--reason", "moving house"]);
    for command in ["check", "incidents"] {
        assert!(sandbox.run(&[command]).stdout.contains("moving house"), "{command}");
    }

    sandbox.fails(&["forget", "t"], 2, "add --yes");
    assert_eq!(sandbox.json(&["forget", "t", "--yes"])["forgotten"], json!([{"kind": "table", "name": "t"}]));
    assert_eq!(pipeline.events(), ["opened", "resolved"]);
    for command in [&["incidents", "--all"][..], &["silence", "list"], &["kv", "list", "t_BATCH"]] {
        assert_eq!(sandbox.json(command), json!([]), "{command:?}");
    }
    sandbox.fails(&["forget", "t", "--yes"], 2, "no table or stream named");
}

#[test]
fn a_partition_whose_job_died_is_missing_although_newer_ones_have_arrived() {
    let pipeline = Pipeline::new();
    pipeline.commit(1, 4);
    pipeline.write(3, 0);
    fs::create_dir(pipeline.folder(3).join("_temporary")).unwrap();
    assert_eq!(pipeline.check(&[]), Some(0));
    fs::remove_dir_all(pipeline.folder(3)).unwrap();
    assert_eq!(pipeline.check(&[]), Some(1));
}
