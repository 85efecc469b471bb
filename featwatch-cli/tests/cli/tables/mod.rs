mod clouds;
mod commands;
mod lake;
mod profile;
mod remote;
mod rest_faults;
mod safety;

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

/// The start, rows and nulls of each partition in the output of `inspect` or `show`.
fn counts(output: &Value) -> Vec<Value> {
    output["partitions"].as_array().unwrap().iter().map(|p| json!([p["ts"], p["rows"], p["nulls"]])).collect()
}

/// The counts that the writer of `table` found in its rows.
fn expected_counts(table: &Path) -> Vec<Value> {
    counts(&serde_json::from_slice(&fs::read(table.join("expected/000.json")).unwrap()).unwrap())
}
