//! Each `format-N` is a store with every kind of value that format N has. Every later release must open it whole.

mod long;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use crate::sandbox::Sandbox;

const FORMATS: [u32; 2] = [1, 2];
/// The formats that have been released, with a checksum of their files.
const RELEASED: [(u32, u64); 1] = [(1, 0x8e11_a5c1_8b6a_1725)];
const FILE: &str = "data_quality_metrics.sqlite";
/// Pairs of a command's arguments and its `--json` output.
const ANSWERS: &str = "answers.json";
const LARGE_BYTES: usize = 70_000;

fn folder_of(format: u32) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/cli/stored/format-{format}"))
}

fn committed(format: u32, file: &str) -> Vec<u8> {
    fs::read(folder_of(format).join(file)).unwrap()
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

/// Early answers have the extremes of every text column, which are now given only for columns that a user has named.
fn forget_text_extremes(answer: &mut Value) {
    let partitions = answer.get_mut("partitions").and_then(Value::as_array_mut).into_iter().flatten();
    let ranges =
        partitions.filter_map(|partition| partition["ranges"].as_object_mut()).flat_map(|all| all.values_mut());
    ranges.filter(|range| range["min"].is_string()).for_each(|range| *range = json!({"nans": range["nans"]}));
}

#[test]
fn the_text_extremes_of_format_1_are_hidden_and_then_removed_unless_their_column_is_named() {
    let sandbox = holding(&committed(1, FILE));
    let is_in_file = |text: &str| {
        let files = fs::read_dir(store_folder(&sandbox)).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap());
        files.into_iter().any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
    };
    let shown = |more: &[&str]| sandbox.ok(&[&["show", "iceberg", "--json"], more].concat());
    for more in [&[][..], &["--replaced", "1"], &["--column", "device"]] {
        assert!(!shown(more).contains("android"));
    }
    assert!(is_in_file("android"));
    fs::write(sandbox.path("featwatch.yaml"), "tables: [{name: iceberg, text_extremes: country}]").unwrap();
    assert_eq!(sandbox.json(&["store", "redact"])["tables"], 3);
    assert!(!is_in_file("android") && shown(&[]).contains("BR"));
    assert_eq!(sandbox.json(&["store", "redact"])["periods"], 0);
}

#[test]
fn the_store_of_a_released_format_never_changes() {
    for (format, checksum) in RELEASED {
        assert_eq!(xxh3_64(&[committed(format, FILE), committed(format, ANSWERS)].concat()), checksum);
    }
}

#[test]
fn the_store_of_each_format_gives_the_answers_that_it_gave_when_it_was_written() {
    FORMATS.into_iter().for_each(opens_whole);
}

fn opens_whole(format: u32) {
    let sandbox = holding(&committed(format, FILE));
    let answers: Vec<(Vec<String>, Value)> = serde_json::from_slice(&committed(format, ANSWERS)).unwrap();
    assert!(answers.len() > 10);
    for (args, mut expected) in answers {
        forget_text_extremes(&mut expected);
        let found = sandbox.json(&args.iter().map(String::as_str).collect::<Vec<_>>());
        assert!(includes(&found, &expected), "format {format}, {args:?}: {found:#}");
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
fn a_stream_of_format_1_learns_where_its_files_are_and_then_mirrors_them() {
    let sandbox = holding(&committed(1, FILE));
    let write = |name: &str, numbers| fs::write(sandbox.path("logs").join(name), long::samples(numbers)).unwrap();
    let total_after_ingest = || {
        sandbox.ok(&["coverage", "ingest", "logs", "--stream", "clicks"]);
        sandbox.json(&["coverage", "streams"])[0]["records"].as_u64().unwrap()
    };
    fs::create_dir(sandbox.path("logs")).unwrap();
    write("a.jsonl", 0..1500);
    write("b.jsonl", 1500..1600);
    assert_eq!(total_after_ingest(), 1600);
    write("b.jsonl", 1500..1700);
    assert_eq!(total_after_ingest(), 1700);
    ["a", "b"].iter().for_each(|name| fs::remove_file(sandbox.path(format!("logs/{name}.jsonl"))).unwrap());
    write("joined.jsonl", 0..1700);
    assert_eq!(total_after_ingest(), 1700);
}

#[test]
fn a_store_of_a_newer_format_is_refused_and_left_alone() {
    let mut contents = committed(1, FILE);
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
