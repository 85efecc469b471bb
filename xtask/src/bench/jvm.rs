use std::env::join_paths;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail};
use test_servers::stores;
use test_servers::tables::pyiceberg;
use test_servers::tools::{self, cached, cargo};

use crate::jar::{self, Build};

pub(crate) const SOURCE: &str = "jvm/bench/Bench.java";
const PARTS: [&str; 2] = ["batches", "jobs"];

/// `batches` times gets and puts on Redis beside the Rust calls, and `jobs` collect and ingest beside the CLI.
pub(super) fn run(args: &[&str]) -> Result<()> {
    let (library, scratch) = (Build::release()?.package()?, tempfile::tempdir()?);
    jar::javac(&[SOURCE], &[&library], scratch.path())?;
    for part in if args.is_empty() { &PARTS } else { args } {
        let mut bench = Command::new("java");
        bench.arg("-cp").arg(join_paths([&library, scratch.path()])?).args(["Bench", part]);
        match *part {
            "batches" => {
                tools::run(cargo().args(["build", "--release", "-p", "featwatch-jvm", "--example", "jvm-bench-rust"]))?;
                let redis = stores::redis(&[])?;
                tools::run(bench.arg(tools::target_dir().join("release/examples/jvm-bench-rust")).arg(redis.url()))?;
            }
            "jobs" => {
                let generator = tools::workspace_root().join("stats-tables/bench/make_table.py");
                let make = |dir: &Path| tools::run(Command::new(pyiceberg()?).arg(&generator).arg(dir));
                // The recipe of the table benchmark's default shape, so that the two share that table.
                let table = cached("bench-table", (fs::read(&generator)?, [""; 0]), make)?;
                let metadata = table.join("table/metadata/v1.metadata.json");
                tools::run(bench.arg(tools::release_binary()?).arg(scratch.path()).arg(metadata))?;
            }
            other => bail!("no part {other}; choose from {}", PARTS.join(", ")),
        }
    }
    Ok(())
}
