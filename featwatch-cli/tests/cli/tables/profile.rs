//! `collect --profile`.

use std::fs;

use featwatch::kvstore::{Clock, SystemClock};
use featwatch::tables::write_sample_table;
use serde_json::json;

use crate::sandbox::Sandbox;

fn with_sample() -> Sandbox {
    let sandbox = Sandbox::new();
    write_sample_table(&sandbox.path("features"), SystemClock.now_millis()).unwrap();
    sandbox
}

#[test]
fn profiles_are_made_once_and_only_when_asked_for() {
    let sandbox = with_sample();
    assert_eq!(sandbox.json(&["collect", "features"]).get("profile"), None);
    let first = sandbox.ok(&["collect", "features", "--profile"]);
    assert!(first.contains("Profiled 8 columns in 42 periods from 42 files."), "{first}");
    let again = &sandbox.json(&["collect", "features", "--profile"])["profile"];
    assert_eq!([&again["profiled"], &again["unchanged"], &again["files"]], [&json!([]), &json!(42), &json!(0)]);
    sandbox.fails(&["collect", "features", "--profile", "--metadata-only"], 2, "cannot be used with");
}

#[test]
fn the_config_names_the_columns_whose_frequent_values_are_kept() {
    let sandbox = with_sample();
    let kept = || sandbox.ok(&["kv", "list", "users_BATCH"]).matches("FW_PROFILE_VALUES_").count();
    let collect = ["collect", "features", "--name", "users", "--profile"];
    fs::write(sandbox.path("featwatch.yaml"), "tables:\n  - name: user*\n    frequent_values: [countr*]\n").unwrap();
    assert_eq!(sandbox.json(&collect)["profile"]["frequent_values"], json!(["country"]));
    assert_eq!(kept(), 1);

    // A config that cannot be read is not one that names nothing.
    fs::write(sandbox.path("featwatch.yaml"), "tables: 3\n").unwrap();
    sandbox.fails(&collect, 2, "featwatch.yaml");
    sandbox.ok(&collect[..4]);
    assert_eq!(kept(), 1);

    // Nor is one that is not found.
    fs::remove_file(sandbox.path("featwatch.yaml")).unwrap();
    sandbox.ok(&collect);
    assert_eq!(kept(), 1);

    fs::write(sandbox.path("other.yaml"), "tables:\n  - name: users\n    frequent_values: [contry]\n").unwrap();
    let notes = sandbox.run(&[&collect[..], &["--config", "other.yaml"]].concat()).stderr;
    assert!(
        notes.contains("Deleted the frequent values of 1 column") && notes.contains("None of the names"),
        "{notes}"
    );
    assert_eq!(kept(), 0);
}

#[test]
fn init_proposes_a_configuration_that_works_and_says_what_it_stores() {
    let sandbox = with_sample();
    let proposal = sandbox.ok(&["init", "features"]);
    assert!(proposal.contains("# Stores the values of \"country\" in the clear."), "{proposal}");
    assert!(sandbox.ok(&["tables"]).starts_with("No tables yet"));
    fs::write(sandbox.path("featwatch.yaml"), proposal).unwrap();
    let name = sandbox.json(&["init", "features"])["name"].as_str().unwrap().to_owned();
    sandbox.ok(&["collect", &name]);
    let shown = sandbox.json(&["show", &name]);
    let slices = shown["slices"][0]["slices"].as_array().unwrap();
    let rows: u64 = slices.iter().map(|slice| slice["rows"].as_u64().unwrap()).sum();
    assert_eq!(shown["partitions"].as_array().unwrap().last().unwrap()["rows"], rows);
    let text = sandbox.ok(&["show", &name, "--column", "churn_score"]);
    assert!(text.contains("Slices of the newest period") && text.contains("standard deviation"), "{text}");
}
