//! The `kv` and `store` commands.

use std::fs;

use featwatch::kvstore::{Clock, DAY_MILLIS, SystemClock};
use featwatch::stats::{NullCounts, TileStats};
use serde_json::json;
use test_servers::stores::{DATABASES, bigtable, put_as_chronon, shared_url};

use crate::sandbox::Sandbox;

#[test]
fn values_go_in_and_come_out() {
    let cli = Sandbox::new();
    let midnight = SystemClock.now_millis() / DAY_MILLIS * DAY_MILLIS - DAY_MILLIS;
    let late = midnight + DAY_MILLIS - 1;
    let date = chrono::DateTime::from_timestamp_millis(midnight).unwrap();
    let date = date.format("%Y-%m-%d").to_string();
    cli.ok(&["kv", "put", "d", "t#m", "early", "--ts", &date]);
    cli.ok(&["kv", "put", "d", "t#m", "-1", "--ts", &late.to_string()]);
    cli.ok(&["kv", "put", "d", "t#schema", "\x1b[31m"]);

    let both = json!([{ "ts": midnight, "value_base64": "ZWFybHk=" }, { "ts": late, "value_base64": "LTE=" }]);
    assert_eq!(cli.json(&["kv", "get", "d", "t#m", "--from", &date, "--to", &date]), both);
    assert_eq!(cli.json(&["kv", "get", "d", "t#m", "--from", "7d"]), both);
    assert_eq!(cli.json(&["kv", "get", "d", "absent"]), json!([]));
    assert!(cli.ok(&["kv", "get", "d", "t#schema"]).ends_with("  \\u{1b}[31m\n"));
    assert_eq!(cli.ok(&["kv", "get", "d", "t#schema", "--raw"]), "\x1b[31m");
    assert_eq!([cli.ok(&["kv", "list"]), cli.ok(&["kv", "list", "d"])], ["d\n", "t#m\nt#schema\n"]);

    cli.ok(&["kv", "delete", "d", "t#m", "--from", &late.to_string()]);
    assert_eq!(cli.json(&["kv", "get", "d", "t#m"]), json!([both[0]]));
    cli.ok(&["kv", "delete", "d", "t#m"]);
    assert_eq!(
        cli.json(&["kv", "list", "d", "--prefix", "t#"]),
        json!([{ "key": "t#schema", "key_base64": "dCNzY2hlbWE=" }])
    );
}

#[test]
fn what_is_not_stored_is_reported_with_its_cause() {
    let cli = Sandbox::new();
    fs::write(cli.path("huge"), vec![0; (8 << 20) + 1]).unwrap();
    let put = |more: &[&str], cause| cli.fails(&[&["kv", "put", "d", "k"], more].concat(), 2, cause);
    put(&["v", "--ts", "100d"], "store set --retention");
    put(&["v", "--ts", "1969-12-31"], "before 1970");
    put(&["v", "--ts", "1754006400000000"], "31 days ahead");
    put(&["v", "--ts", "01/08/2025"], "expected a date");
    put(&["--file", "huge"], "8 MiB");
    put(&["--file", "missing"], "cannot read missing");
    cli.fails(&["kv", "get", "d", "k", "--from", "1d", "--to", "2d"], 2, "is after --to");
    assert_eq!(cli.json(&["kv", "list"]), json!([]));
}

#[test]
fn a_bad_store_url_names_its_fault_and_never_its_password() {
    let cli = Sandbox::new();
    fs::write(cli.path("notes"), "").unwrap();
    let closed = test_servers::free_port().unwrap();
    for (url, code, cause) in [
        ("file:///tmp/x?retention=1", 2, "unknown option `retention`"),
        ("notes", 2, "is a folder"),
        ("mysql://u:s3cret@127.0.0.1/db", 2, "unknown scheme `mysql`"),
        ("redis+sentinel://u:s3cret@127.0.0.1", 2, "name the primary"),
        (&format!("postgresql://u:s3cret@127.0.0.1:{closed}/db?timeout=2"), 3, "refused"),
        ("redis://u:s3cret@127.0.0.1?eviction=1", 2, "allow_eviction"),
        ("redis://u:s3cret/@127.0.0.1", 2, "percent-encode"),
        ("cassandra://u:s3cret@127.0.0.1", 2, "keyspace"),
        ("bigtable://project", 2, "bigtable://project/instance"),
        (&format!("redis://u:s3cret@127.0.0.1:{closed}?timeout=2"), 3, "refused"),
        (&format!("redis+cluster://u:s3cret@127.0.0.1:{closed}?timeout=2"), 3, "cannot open"),
        (&format!("cassandra://u:s3cret@127.0.0.1:{closed}/k?timeout=2"), 3, "refused"),
        (&format!("bigtable://p/i?emulator=127.0.0.1:{closed}&timeout=2"), 3, "refused"),
        (&format!("dynamodb://?endpoint=http://127.0.0.1:{closed}&timeout=2"), 3, "refused"),
    ] {
        assert!(!cli.fails(&["store", "info", "--store", url], code, cause).contains("s3cret"), "{url}");
    }
    cli.fails(&["store", "info", "--stats-dataset", "../x"], 2, "letters, digits and underscores");
}

#[test]
fn shortening_the_retention_needs_consent() {
    let cli = Sandbox::new();
    assert_eq!(cli.json(&["store", "set", "--retention", "7d"])["retention_millis"], 7 * DAY_MILLIS);
    assert_eq!(cli.json(&["store", "set", "--retention", "400d"])["retention_millis"], 400 * DAY_MILLIS);
    cli.ok(&["kv", "put", "d", "k", "v", "--ts", "300d"]);
    cli.fails(&["store", "set", "--retention", "30d"], 2, "--yes");
    cli.fails(&["store", "set", "--retention", "101y"], 2, "100 years");
    assert_eq!(cli.json(&["kv", "list"]), json!(["d"]));
    cli.ok(&["store", "set", "--retention", "30d", "--yes"]);
    assert_eq!(cli.json(&["kv", "list"]), json!([]));
    assert!(cli.ok(&["store", "info"]).contains("30d and 1000 cells"));
}

#[test]
fn completions_name_the_commands() {
    assert!(Sandbox::new().ok(&["completions", "bash"]).contains("collect"));
}

#[test]
#[ignore = "needs servers: cargo xtask test"]
fn a_store_survives_being_copied_through_every_backend() {
    let cli = Sandbox::with_store("first");
    let large: String = (0..300_000).map(|nth| nth.to_string()).collect();
    fs::write(cli.path("large"), &large).unwrap();
    cli.ok(&["store", "set", "--retention", "400d"]);
    cli.ok(&["kv", "put", "a", "t#m", "old", "--ts", "300d"]);
    cli.ok(&["kv", "put", "a", "t#m", "--file", "large", "--ts", "1d"]);
    cli.ok(&["kv", "put", "b", "t#schema", "--file", "large"]);
    let contents =
        |url| [("a", "t#m"), ("b", "t#schema")].map(|(d, key)| cli.json(&["kv", "get", d, key, "--store", url]));
    let mut source = "first";
    let original = contents("first");

    for target in DATABASES.map(|name| shared_url(name).unwrap()).into_iter().chain(["last"]) {
        let summary = cli.json(&["store", "copy", target, "--store", source]);
        assert_eq!(summary, json!({ "cells": 2, "plain_values": 1, "bytes": 2 * large.len() + 3 }), "{target}");
        assert!(contents(target) == original, "{target}");
        assert_eq!(cli.json(&["store", "info", "--store", target])["retention_millis"], 400 * DAY_MILLIS);
        source = target;
    }
}

/// A put of Chronon's for a day of 1,000 rows, `nulls` of which are null in field 1.
fn counts_put(table: &str, ts: i64, nulls: i64) -> String {
    let counts = TileStats::NullCounts(NullCounts { null_counts: Some(vec![(1, nulls)]), row_count: Some(1000) });
    format!("{table}#NULL_COUNTS\t{}\t{ts}", counts.encode().unwrap())
}

#[test]
#[ignore = "needs a server: cargo xtask test"]
fn chronons_history_is_imported_whole_or_not_at_all() {
    let cli = Sandbox::new();
    let emulator = bigtable().unwrap();
    let url = emulator.url();
    let source = "data_quality_metrics_BATCH";
    let day = |age| SystemClock.now_millis() / DAY_MILLIS * DAY_MILLIS - age * DAY_MILLIS;
    // More rows than a page, and a name that looks like a key.
    let tables = ["db.users", "db.users#schema", "db.é#2025-08", "db.x"];
    let mut puts = vec!["db.users#schema\t{\"1\":\"old_name\"}".to_owned(), "notes\tnot Chronon's".to_owned()];
    for table in tables {
        puts.extend((1..=400).map(|age| counts_put(table, day(age), age)));
        puts.push(format!("{table}#schema\t{{\"1\":\"age\"}}"));
    }
    let before = put_as_chronon(&emulator, source, &puts).unwrap();
    let import = |more: &[&str]| {
        let summary = cli.json(&[&["store", "import-chronon", &url], more].concat());
        assert_eq!((&summary["tables"], &summary["other_rows"]), (&json!(4), &json!(1)));
        ["copied", "unchanged", "kept", "not_stored"].map(|count| summary[count].as_i64().unwrap())
    };

    let refusal = cli.fails(&["store", "import-chronon", &url], 2, "older than its retention: 1244, the oldest of");
    assert!(refusal.contains("at least 402d"), "{refusal}");
    assert_eq!(cli.json(&["kv", "list"]), json!([]));
    assert_eq!(import(&["--partial"]), [4 * 89 + 4, 0, 0, 1244]);
    cli.ok(&["store", "set", "--retention", "402d"]);
    assert_eq!(import(&[]), [1244, 4 * 89 + 4, 0, 0]);
    for table in tables {
        let shown = cli.json(&["show", table]);
        let period = |shown: &serde_json::Value| json!([shown["ts"], shown["rows"], shown["nulls"]]);
        let periods: Vec<_> = shown["partitions"].as_array().unwrap().iter().map(period).collect();
        let expected: Vec<_> = (1..=400).rev().map(|age| json!([day(age), 1000, { "age": age }])).collect();
        assert_eq!(periods, expected, "{table}");
    }

    // What was written since the switch is newer than the source.
    cli.ok(&["kv", "put", "db.x_BATCH", "db.x#schema", "{\"1\":\"renamed\"}"]);
    cli.ok(&["kv", "put", "db.x_BATCH", "db.x#NULL_COUNTS", "HCYGAAA=", "--ts", &day(3).to_string()]);
    assert_eq!(import(&[]), [0, 1602, 2, 0]);
    assert!(cli.ok(&["show", "db.x"]).contains("renamed"));
    assert_eq!(import(&["--overwrite"]), [2, 1602, 0, 0]);
    assert_eq!(put_as_chronon(&emulator, source, &[]).unwrap(), before);

    put_as_chronon(&emulator, "other_BATCH", &[counts_put("t", 253_402_214_400_000, 0)]).unwrap();
    let other = ["store", "import-chronon", &url, "--table", "other_BATCH"];
    cli.fails(&other, 2, "31 days ahead: 1, the latest of 9999-12-31 in t");
    cli.fails(&["store", "import-chronon", &url, "--stats-dataset", "absent"], 2, "tables/absent_BATCH");
}

#[test]
fn an_import_from_nowhere_names_its_cause() {
    let cli = Sandbox::new();
    let closed = format!("bigtable://p/i?emulator=127.0.0.1:{}&timeout=1", test_servers::free_port().unwrap());
    cli.fails(&["store", "import-chronon", "history"], 2, "bigtable://project/instance");
    cli.fails(&["store", "import-chronon", &closed], 3, "refused");
}
