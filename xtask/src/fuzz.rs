//! `cargo xtask fuzz`: runs a target of the `fuzz` crate under libFuzzer, on stable Rust.

use std::path::absolute;
use std::process::Command;
use std::{env, fs};

use anyhow::Result;
use test_servers::tools::{self, cargo, target_dir};

/// The fuzzer's build has Cargo call this very program in place of `rustc`, and sets this variable to tell it so.
///
/// Cargo calls such a wrapper only for the workspace's crates. The release build of all other crates is reused.
pub(crate) const AS_WRAPPER: &str = "XTASK_INSTRUMENTS_RUSTC";
/// What libFuzzer needs to see which branches an input takes, and the checks that turn a silent fault into a panic.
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

/// Runs the `rustc` command that Cargo asked for, with [`INSTRUMENTATION`] added.
pub(crate) fn instrument(rustc_and_args: &[String]) -> Result<()> {
    tools::run(Command::new(&rustc_and_args[0]).args(&rustc_and_args[1..]).args(INSTRUMENTATION))
}

/// `options` are libFuzzer's. The corpus and any failing input stay in the build folder.
pub(crate) fn run(target: &str, options: &[&str]) -> Result<()> {
    let mut build = cargo();
    build.args(["build", "--release", "--package", "fuzz"]);
    tools::run(build.env("RUSTC_WORKSPACE_WRAPPER", env::current_exe()?).env(AS_WRAPPER, "1"))?;
    let folder = absolute(target_dir())?.join("fuzz");
    let corpus = folder.join(target);
    fs::create_dir_all(&corpus)?;
    let mut fuzzer = Command::new(absolute(target_dir())?.join("release/fuzz"));
    fuzzer.arg(&corpus).args(["-max_total_time=60", "-timeout=10"]).args(options);
    // libFuzzer writes a failing input into its working folder.
    tools::run(fuzzer.current_dir(folder).env("FUZZ_TARGET", target).env("FUZZ_CORPUS", corpus))
}
