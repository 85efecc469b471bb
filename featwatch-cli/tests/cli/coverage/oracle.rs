//! Generated samples of every shape and format, against DuckDB's counts of the same files.

use std::process::Command;

use serde_json::Value;
use test_servers::tools;

use crate::sandbox::Sandbox;

const EXPRESSIONS: [&str; 5] = ["f001", "!f003", "f001&f002&f023", "f003|!f004&f150", "!(f000|f020)&(f007|f199)"];

fn agrees(shape: &str, records: &str) {
    let python = tools::python(&["duckdb==2.0.1", "numpy", "pyarrow"]).unwrap();
    let script = |name: &str, args: &[&str]| {
        tools::output(
            Command::new(&python).arg(tools::workspace_root().join("benchmarks/coverage").join(name)).args(args),
        )
    };
    for format in ["jsonl", "csv", "parquet"] {
        let sandbox = Sandbox::new();
        let file = sandbox.path(format!("samples.{format}"));
        let file = file.to_str().unwrap();
        let features = EXPRESSIONS.map(|text| ["--feature", text]).concat();
        script("make_samples.py", &[file, "--records", records, "--shape", shape, "--hours", "3"]).unwrap();
        let expected = script("oracle.py", &[&[file][..], &features].concat()).unwrap();
        let expected: Vec<serde_json::Map<String, Value>> = serde_json::from_str(&expected).unwrap();
        sandbox.ok(&["coverage", "ingest", file, file, "--stream", "s"]);
        let found = sandbox.json(&[&["coverage", "query", "--stream", "s"][..], &features].concat());
        assert_eq!((found.as_array().unwrap().len(), expected.len()), (60, 60));
        for (found, expected) in found.as_array().unwrap().iter().zip(expected) {
            assert!(expected.iter().all(|(key, value)| found[key] == *value), "{shape} {format}: {found} {expected:?}");
        }
    }
}

#[test]
#[ignore = "needs DuckDB from PyPI: cargo xtask test"]
fn every_shape_and_format_agrees_with_duckdb() {
    ["grouped", "independent", "sparse"].into_iter().for_each(|shape| agrees(shape, "3000"));
}

mod long {
    /// Enough for several pieces and pages, and for runs to be the smallest coding.
    #[test]
    #[ignore = "needs DuckDB from PyPI: cargo xtask test --long"]
    fn larger_files_agree_with_duckdb() {
        for (shape, records) in [("grouped", "200000"), ("independent", "100000"), ("sparse", "50000")] {
            super::agrees(shape, records);
        }
    }
}
