use std::fs;
use std::path::Path;

use featwatch::kvstore::{Clock, DAY_MILLIS, SystemClock};
use featwatch::tables::{SAMPLE_SPIKE_COLUMN, write_sample_table};
use serde_json::{Value, json};
use test_servers::tables::cases;

use super::{counts, expected_counts};
use crate::sandbox::Sandbox;

/// Writes the sample table, ending `days_ahead` days after yesterday, into the folder `name`.
fn sample(sandbox: &Sandbox, name: &str, days_ahead: i64) {
    write_sample_table(&sandbox.path(name), SystemClock.now_millis() + days_ahead * DAY_MILLIS).unwrap();
}

fn case(name: &str) -> String {
    cases().unwrap().join(name).display().to_string()
}

#[test]
fn demo_shows_the_spike_first_and_leaves_the_users_store_alone() {
    let sandbox = Sandbox::new();
    let text = sandbox.ok(&["demo", "--dir", "demo", "--store", "mine"]);
    let worst = text.lines().skip_while(|line| !line.contains("Null, newest")).nth(1).unwrap();
    assert!(worst.contains(SAMPLE_SPIKE_COLUMN) && worst.contains("▁▁█") && text.contains("item_ctr"), "{text}");
    assert!(text.contains("The slice [device=android] holds"), "{text}");
    assert!(!sandbox.path("mine").exists() && !sandbox.path(".local").exists());

    let shown = sandbox.json(&["show", "user_features", "--store", "demo/store"]);
    assert_eq!(counts(&shown), counts(&sandbox.json(&["inspect", "demo/user_features"])));
    assert_eq!(counts(&shown).len(), 42);
    sandbox.fails(&["demo", "--dir", "demo"], 2, "not empty");
}

#[test]
fn collect_stores_what_show_tables_and_schema_read() {
    let sandbox = Sandbox::new();
    assert!(sandbox.ok(&["tables"]).contains("No tables yet"));
    sample(&sandbox, "features", 0);
    assert!(sandbox.ok(&["collect", "features", "--text-extremes", "country"]).contains("42 periods written"));
    assert!(sandbox.ok(&["collect", "features/"]).contains("0 periods written, 42 unchanged. Read 0 of 1 manifests"));

    let listed = &sandbox.json(&["tables"])["tables"][0];
    assert_eq!([&listed["name"], &listed["periods"], &listed["columns"]], [&json!("features"), &json!(42), &json!(8)]);
    assert_eq!(counts(&sandbox.json(&["show", "features", "--from", "4d", "--to", "2d"])).len(), 2);
    let country = sandbox.json(&["show", "features", "--column", "country"]);
    let bounds = json!({"min": "BR", "min_is_bound": true, "max": "US", "max_is_bound": true, "nans": 0});
    assert_eq!(country["partitions"][0]["ranges"], json!({"country": bounds}));
    assert!(sandbox.ok(&["show", "features", "--column", "country"]).contains("≥ BR  ≤ US"));
    sandbox.ok(&["collect", "features", "--exact-ranges"]);
    assert!(!sandbox.ok(&["show", "features", "--column", "country"]).contains('≥'));
    assert_eq!(sandbox.json(&["schema", "features"])["columns"][0], json!({"id": 1, "name": "ds", "type": "string"}));

    sandbox.fails(&["show", "feature"], 2, "did you mean \"features\"?");
    sandbox.fails(&["show", "features", "--column", "contry"], 2, "did you mean \"country\"?");
    sandbox.fails(&["show", "features", "--from", "01/08/2025"], 2, "expected a date");
}

#[test]
fn bad_input_is_named_and_leaves_the_store_as_it_was() {
    let sandbox = Sandbox::new();
    sample(&sandbox, "t", 0);
    fs::create_dir(sandbox.path("empty")).unwrap();
    fs::write(sandbox.path("notes.json"), "{}").unwrap();
    sandbox.fails(&["collect", "missing"], 2, "does not exist");
    sandbox.fails(&["collect", "empty"], 2, "is not a table");
    sandbox.fails(&["collect", "notes.json"], 2, "not an Iceberg table's metadata");
    sandbox.fails(&["collect", "hdfs://namenode/t"], 2, "hdfs:// is not supported");
    sandbox.fails(&["collect", "abfss://container/t"], 2, "Account must be specified");
    sandbox.fails(&["collect", "t", "--time-column", "when"], 2, "no column when (its partition columns: ds)");
    sandbox.fails(&["collect", "t", "--time-column", "churn_score"], 2, "no readable time in churn_score");
    sandbox.fails(&["collect", "db.t", "--catalog", "sqlite:///c.db?catalogue=x"], 2, "unknown option `catalogue`");

    let manifest = sandbox.path("t/metadata/m0.avro");
    let whole = fs::read(&manifest).unwrap();
    let slashed = |window: &[u8]| window[0] == b'2' && window[4] == b'-' && window[7] == b'-';
    let mut day_first = whole.clone();
    (0..whole.len() - 10)
        .filter(|at| slashed(&whole[*at..]))
        .for_each(|at| day_first[at..at + 10].copy_from_slice(b"01/08/2025"));
    for (bytes, cause) in
        [(&whole[..whole.len() - 100], "m0.avro: it is truncated"), (&day_first, "such as '01/08/2025'")]
    {
        fs::write(&manifest, bytes).unwrap();
        sandbox.fails(&["collect", "t"], 2, cause);
    }
    assert_eq!(sandbox.json(&["tables"]), json!({"tables": []}));
}

#[test]
fn periods_that_the_store_cannot_keep_are_reported_and_a_longer_retention_brings_them_in() {
    let sandbox = Sandbox::new();
    sample(&sandbox, "old", -60);
    sample(&sandbox, "early", 40);
    assert!(sandbox.run(&["collect", "early"]).stderr.contains("8 periods"));
    let note = sandbox.run(&["collect", "old"]).stderr;
    assert!(note.contains("Not stored: 13 periods") && note.contains("store set --retention"), "{note}");
    sandbox.ok(&["store", "set", "--retention", "400d"]);
    assert!(sandbox.ok(&["collect", "old"]).contains("13 periods written, 29 unchanged"));
}

#[test]
fn a_recreated_table_starts_afresh_and_another_needs_replace() {
    let sandbox = Sandbox::new();
    sample(&sandbox, "t", -10);
    sandbox.ok(&["collect", "t"]);
    let first = sandbox.json(&["show", "t"]);
    fs::rename(sandbox.path("t"), sandbox.path("moved")).unwrap();
    sample(&sandbox, "t", 0);
    assert!(sandbox.run(&["collect", "t"]).stderr.contains("show t --replaced 1"));
    assert_eq!(sandbox.json(&["show", "t", "--replaced", "1"]), first);
    assert_eq!(counts(&sandbox.json(&["show", "t"])), counts(&sandbox.json(&["inspect", "t"])));

    sandbox.fails(&["collect", "moved", "--name", "t"], 2, "--replace");
    sandbox.ok(&["collect", "moved", "--name", "t", "--replace"]);
    assert!(sandbox.ok(&["schema", "t"]).contains("show --replaced 2"));
}

#[test]
fn a_table_recreated_among_the_old_ones_files_is_the_current_one() {
    let sandbox = Sandbox::new();
    sample(&sandbox, "old", -10);
    sample(&sandbox, "t", 0);
    fs::copy(sandbox.path("old/metadata/v1.metadata.json"), sandbox.path("t/metadata/00001-a.metadata.json")).unwrap();
    fs::copy(sandbox.path("old/metadata/v1.metadata.json"), sandbox.path("t/metadata/00002-b.metadata.json")).unwrap();
    fs::remove_file(sandbox.path("t/metadata/version-hint.text")).unwrap();
    assert_eq!(sandbox.json(&["inspect", "t"]), sandbox.json(&["inspect", "t/metadata/v1.metadata.json"]));
}

#[test]
fn best_effort_never_fails_the_job() {
    let sandbox = Sandbox::new();
    sample(&sandbox, "t", 0);
    let status = |args: &[&str]| sandbox.json(&[&["collect", "--best-effort"], args].concat())["status"].clone();
    assert_eq!(status(&["t"]), "collected");
    assert_eq!(status(&["missing"]), "failed");
    assert_eq!(status(&["t", "--store", "nonsense://"]), "failed");
    assert_eq!(status(&["t", "--stats-dataset", ""]), "skipped");
    assert_eq!(status(&[""]), "skipped");

    // Opening a pipe that nobody writes to blocks for ever, like a file on a dead network share.
    fs::remove_file(sandbox.path("t/metadata/snap-1.avro")).unwrap();
    assert!(
        std::process::Command::new("mkfifo").arg(sandbox.path("t/metadata/snap-1.avro")).status().unwrap().success()
    );
    assert_eq!(status(&["t", "--deadline", "1s"]), "timed_out");
}

#[test]
#[ignore = "needs PyIceberg: cargo xtask test"]
fn tables_by_pyiceberg_come_back_from_the_store_exactly() {
    let sandbox = Sandbox::new();
    for name in ["ds_hr", "nested", "non_ascii_names", "wide_150_columns", "empty_table", "undated_partitions"] {
        let outcome = sandbox.run(&["collect", &case(name)]);
        assert_eq!(outcome.stderr.contains("no readable time in ds"), name == "undated_partitions", "{outcome:?}");
        assert_eq!(counts(&sandbox.json(&["show", name])), expected_counts(Path::new(&case(name))), "{name}");
    }
    assert!(sandbox.ok(&["show", "wide_150_columns"]).contains("(129 more columns"));
    sandbox.fails(&["inspect", &case("two_date_keys")], 2, "choose one with --time-column");
}

#[test]
#[ignore = "needs PyIceberg: cargo xtask test"]
fn schema_changes_carry_the_times_of_their_commits() {
    let sandbox = Sandbox::new();
    for (name, changes) in [
        ("column_readded", json!([["label", "dropped", null], ["label", "added", null]])),
        ("column_renamed", json!([["title", "renamed", "label"]])),
        ("int_to_long", json!([["clicks", "retyped", "int"]])),
    ] {
        sandbox.ok(&["collect", &case(name)]);
        let found = sandbox.json(&["schema", name])["changes"].as_array().unwrap().clone();
        assert_eq!(found.iter().map(|c| json!([c["column"], c["change"], c["from"]])).collect::<Value>(), changes);

        // The table was created, appended to, and then changed.
        let files = fs::read_dir(Path::new(&case(name)).join("metadata")).unwrap().map(|entry| entry.unwrap().path());
        let third = files.into_iter().find(|file| file.file_name().unwrap().to_str().unwrap().starts_with("00002-"));
        let metadata: Value = serde_json::from_slice(&fs::read(third.unwrap()).unwrap()).unwrap();
        assert_eq!(found[0]["ts"], metadata["last-updated-ms"]);
    }
}

#[test]
#[ignore = "needs PyIceberg: cargo xtask test"]
fn a_partition_that_left_the_table_is_kept_as_dropped() {
    let sandbox = Sandbox::new();
    let table = case("cow_delete");
    let mut versions: Vec<_> = fs::read_dir(format!("{table}/metadata")).unwrap().map(|e| e.unwrap().path()).collect();
    versions.retain(|file| file.extension().is_some_and(|extension| extension == "json"));
    versions.sort();
    sandbox.ok(&["collect", versions[2].to_str().unwrap()]);
    let before = sandbox.json(&["show", "cow_delete"]);
    assert!(sandbox.ok(&["collect", &table]).contains("1 marked as dropped"));
    let after = sandbox.json(&["show", "cow_delete"]);
    assert_eq!((&counts(&after)[0], &after["partitions"][0]["dropped"]), (&counts(&before)[0], &json!(true)));
    assert_eq!(counts(&after)[1..], expected_counts(Path::new(&table)));
}
