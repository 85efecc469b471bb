use std::env::join_paths;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use test_servers::stores;
use test_servers::tools::{self, cargo};

use crate::jar::{self, Build};

pub(crate) const SOURCE: &str = "jvm/bench/Bench.java";

/// Times gets and puts on Redis beside the Rust calls.
pub(super) fn run(_args: &[&str]) -> Result<()> {
    let classes = tempfile::tempdir()?;
    let class_path = compile(classes.path())?;
    tools::run(cargo().args(["build", "--release", "-p", "featwatch-jvm", "--example", "jvm-bench-rust"]))?;
    let (rust_side, redis) = (tools::target_dir().join("release/examples/jvm-bench-rust"), stores::redis(&[])?);
    tools::run(
        Command::new("java").arg("-cp").arg(class_path).args(["Bench", "batches"]).arg(rust_side).arg(redis.url()),
    )
}

/// Builds the jar and the benchmark's class, and gives the class path of both.
pub(super) fn compile(classes: &Path) -> Result<OsString> {
    let library = Build::release()?.package()?;
    jar::javac(&[SOURCE], &[&library], classes)?;
    Ok(join_paths([&library, classes])?)
}
