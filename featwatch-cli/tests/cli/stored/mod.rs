//! `format-1` is a store with every kind of value that format 1 has. Every later release must open it whole.

mod long;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::sandbox::Sandbox;

const FILE: &str = "data_quality_metrics.sqlite";
/// Pairs of a command's arguments and its `--json` output.
const ANSWERS: &str = "answers.json";
const LARGE_BYTES: usize = 70_000;

fn committed() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/stored/format-1")
}

/// A sandbox whose store is `contents`.
fn holding(contents: &[u8]) -> Sandbox {
    let sandbox = Sandbox::new();
    fs::create_dir_all(store_folder(&sandbox)).unwrap();
    fs::write(store_folder(&sandbox).join(FILE), contents).unwrap();
    sandbox
}

fn store_folder(sandbox: &Sandbox) -> PathBuf {
    sandbox.path(".local/share/featwatch")
}

/// Whether `found` has all of `expected`. A later release may add fields.
fn includes(found: &Value, expected: &Value) -> bool {
    match (found, expected) {
        (Value::Object(found), Value::Object(expected)) => {
            expected.iter().all(|(name, value)| found.get(name).is_some_and(|found| includes(found, value)))
        }
        (Value::Array(found), Value::Array(expected)) => {
            found.len() == expected.len() && found.iter().zip(expected).all(|(found, value)| includes(found, value))
        }
        _ => found == expected,
    }
}

#[test]
fn the_store_of_format_1_gives_the_answers_that_it_gave_when_it_was_written() {
    let sandbox = holding(&fs::read(committed().join(FILE)).unwrap());
    let answers: Vec<(Vec<String>, Value)> =
        serde_json::from_slice(&fs::read(committed().join(ANSWERS)).unwrap()).unwrap();
    assert!(answers.len() > 10);
    for (args, expected) in answers {
        let found = sandbox.json(&args.iter().map(String::as_str).collect::<Vec<_>>());
        assert!(includes(&found, &expected), "{args:?}: {found:#}");
    }
    for range in [&[][..], &["--from", "2025-01-01"]] {
        assert!(sandbox.ok(&[&["kv", "get", "notes", "large", "--raw"], range].concat()) == "x".repeat(LARGE_BYTES));
    }

    // What only writers read: the marks of ingested files, and the progress of checks.
    fs::write(sandbox.path("again.jsonl"), long::samples(0..1500)).unwrap();
    assert_eq!(sandbox.json(&["coverage", "ingest", "again.jsonl", "--stream", "clicks"])["records"], 0);
    let report: Value = serde_json::from_str(&sandbox.run(&["check", "--json"]).stdout).unwrap();
    assert_eq!(report["errors"], Value::Array(Vec::new()));
}

#[test]
fn a_store_of_a_newer_format_is_refused_and_left_alone() {
    let mut contents = fs::read(committed().join(FILE)).unwrap();
    let settings = br#"{"format":1,"id""#;
    while let Some(at) = contents.windows(settings.len()).position(|window| window == settings) {
        contents[at..][..settings.len()].copy_from_slice(br#"{"format":2,"id""#);
    }
    let sandbox = holding(&contents);
    for args in [&["tables"][..], &["kv", "put", "d", "k", "v"], &["store", "set", "--retention", "100y"]] {
        sandbox.fails(args, 3, "the store has format 2 and this release reads format 1: upgrade featwatch");
    }
    assert!(fs::read(store_folder(&sandbox).join(FILE)).unwrap() == contents);
}
