//! Runs a target of the `fuzz` crate under libFuzzer, on stable Rust.

use std::process::Command;
use std::{env, fs};

use anyhow::Result;
use test_servers::tools::{self, cargo, target_dir};

/// Set where Cargo calls this program as the wrapper of `rustc`. It does so for the workspace's crates alone, so the
/// other crates' release build is reused.
pub(crate) const AS_WRAPPER: &str = "XTASK_INSTRUMENTS_RUSTC";
const INSTRUMENTATION: [&str; 8] = [
    "-Cpasses=sancov-module",
    "-Cllvm-args=-sanitizer-coverage-level=4",
    "-Cllvm-args=-sanitizer-coverage-inline-8bit-counters",
    "-Cllvm-args=-sanitizer-coverage-pc-table",
    "-Cllvm-args=-sanitizer-coverage-trace-compares",
    "-Cdebug-assertions",
    "-Coverflow-checks",
    "-Copt-level=1",
];

pub(crate) fn instrument(rustc_and_args: &[String]) -> Result<()> {
    tools::run(Command::new(&rustc_and_args[0]).args(&rustc_and_args[1..]).args(INSTRUMENTATION))
}

/// `options` are libFuzzer's. The corpus and any failing input stay in the build folder.
pub(crate) fn run(target: &str, options: &[&str]) -> Result<()> {
    let mut build = cargo();
    build.args(["build", "--release", "--package", "fuzz"]);
    tools::run(build.env("RUSTC_WORKSPACE_WRAPPER", env::current_exe()?).env(AS_WRAPPER, "1"))?;
    let corpus = target_dir().join("fuzz").join(target);
    fs::create_dir_all(&corpus)?;
    let mut fuzzer = Command::new(target_dir().join("release/fuzz"));
    fuzzer.args([".", "-artifact_prefix=../", "-max_total_time=60", "-timeout=10"]).args(options);
    tools::run(fuzzer.current_dir(corpus).env("FUZZ_TARGET", target))
}
