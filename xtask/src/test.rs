//! `cargo xtask test` and `cargo xtask conformance`.

use std::process::Command;

use anyhow::{Result, ensure};
use test_servers::jar::JarBuild;
use test_servers::tools::{cargo, output, run};

use crate::jar;

/// Tests in a module of this name take too long for every run.
const LONG: &str = "long::";
const BACKENDS: [&str; 6] = ["embedded", "bigtable", "dynamo", "cassandra", "postgres", "redis"];

/// A `cargo test` command. Every task selects the same packages and features, so that they share one build.
fn cargo_test(options: &[&str]) -> Command {
    let mut command = cargo();
    command.args(["test", "--workspace", "--all-features", "--no-fail-fast"]).args(options);
    command.args(["--", "--include-ignored"]);
    command
}

/// Runs every test but the long ones. The jar's tests run even if a Rust test has failed.
pub(crate) fn all(filters: &[&str]) -> Result<()> {
    // A backend that is compiled out can only be tested in a build without it.
    run(cargo().args(["test", "--package", "featwatch", "--no-default-features", "--lib"]).args(["--"]).args(filters))?;
    let rust = run(cargo_test(&[]).args(["--skip", LONG]).args(filters));
    let java =
        if selects(filters, jar::TESTS) { JarBuild::debug().and_then(|build| jar::test(&build)) } else { Ok(()) };
    rust.and(java)
}

/// Runs the long tests, one at a time.
pub(crate) fn long(filters: &[&str]) -> Result<()> {
    // Builds first, with Cargo's progress shown. The listing below would hide it.
    run(cargo_test(&["--no-run"]).arg("--list"))?;
    let listing = output(cargo_test(&["--tests"]).arg("--list").args(filters))?;
    let names: Vec<_> =
        listing.lines().filter_map(|line| line.strip_suffix(": test")).filter(|name| name.contains(LONG)).collect();
    let jar_tests: Vec<_> = jar::LONG_TESTS.into_iter().filter(|name| selects(filters, name)).collect();
    ensure!(names.len() + jar_tests.len() > 0, "no long test matches");
    let mut outcomes = Vec::new();
    if !names.is_empty() {
        outcomes.push(run(cargo_test(&["--tests"]).args(["--exact", "--test-threads=1", "--nocapture"]).args(names)));
    }
    outcomes.extend(jar_tests.into_iter().map(|name| jar::test_long(&JarBuild::release()?, name)));
    outcomes.into_iter().collect()
}

/// Whether the filters select the test of this name, by the rule that Cargo's own filters follow.
fn selects(filters: &[&str], name: &str) -> bool {
    filters.is_empty() || filters.iter().any(|filter| name.contains(filter))
}

/// Runs the store suite on one backend.
pub(crate) fn conformance(backend: &str) -> Result<()> {
    ensure!(BACKENDS.contains(&backend), "unknown backend {backend}; choose from {}", BACKENDS.join(", "));
    run(cargo_test(&["--test", "backends"]).args(["--skip", LONG, backend]))
}
