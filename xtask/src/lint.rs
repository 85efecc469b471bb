//! `cargo xtask lint`: the formatters and linters of every language in the repository.

use std::process::Command;

use anyhow::Result;
use test_servers::jar::{javac, maven};
use test_servers::tools::{self, cargo, output, workspace_root};

use crate::jar;

pub(crate) fn run() -> Result<()> {
    tools::run(cargo().args(["fmt", "--all", "--check"]))?;
    tools::run(cargo().args(["clippy", "--workspace", "--all-targets", "--all-features", "--", "-D", "warnings"]))?;
    feature_combinations()?;
    documentation()?;
    dependencies_and_shell()?;
    python()?;
    java()?;
    scala()
}

/// Checks the builds without optional features, and with each backend alone. Clippy has already seen all features
/// together.
fn feature_combinations() -> Result<()> {
    for features in ["", "embedded", "bigtable", "dynamo", "cassandra", "postgres", "redis"] {
        tools::run(cargo().args(["check", "--package", "featwatch", "--no-default-features", "--features", features]))?;
    }
    for package in ["stats-lake", "featwatch-cli"] {
        tools::run(cargo().args(["check", "--package", package, "--no-default-features"]))?;
    }
    Ok(())
}

fn documentation() -> Result<()> {
    tools::run(cargo().args(["doc", "--workspace", "--all-features", "--no-deps"]).env("RUSTDOCFLAGS", "-D warnings"))
}

fn dependencies_and_shell() -> Result<()> {
    let bin = tools::conda(&["cargo-deny=0.19.0", "shellcheck"])?;
    let tool =
        |name: &str, args: &[&str]| tools::run(Command::new(bin.join(name)).args(args).current_dir(workspace_root()));
    tool("cargo-deny", &["check", "licenses", "bans"])?;
    tool("shellcheck", &[".ci/run"])
}

fn python() -> Result<()> {
    let python = tools::python(&["ruff==0.17.8", "mypy==2.5.0"])?;
    let tool = |args: &[&str]| tools::run(Command::new(&python).arg("-m").args(args).current_dir(workspace_root()));
    tool(&["ruff", "check"])?;
    tool(&["ruff", "format", "--check"])?;
    let mypy = |path: &str| tool(&["mypy", "--strict", "--ignore-missing-imports", path]);
    mypy("benchmarks")?;
    // The other scripts are in no package, and two of them may share a name, so each is checked alone.
    let scripts = tracked(&["*.py", ":!*/tests/*", ":!benchmarks"])?;
    scripts.lines().try_for_each(mypy)
}

fn java() -> Result<()> {
    let build = tempfile::tempdir()?;
    output(maven(build.path()).args(["test-compile", "-Dmaven.compiler.failOnWarning"]))?;
    let programs = [&jar::SPARK_SOURCES[..], &[benchmarks::JAVA_SOURCE]].concat();
    javac(&programs, &[&build.path().join("classes"), &jar::spark_jars()?], build.path())?;

    let mut checkstyle = java_with("com.puppycrawl.tools:checkstyle:12.3.1")?;
    checkstyle.arg("-Dorg.checkstyle.google.severity=error");
    checkstyle.arg("-Dorg.checkstyle.google.suppressionfilter.config=jvm/checkstyle-suppressions.xml");
    checkstyle.args(["com.puppycrawl.tools.checkstyle.Main", "-c", "/google_checks.xml"]);
    tools::run(checkstyle.args(tracked(&["*.java"])?.lines()))
}

/// Runs only the formatter, since the compiler would need Chronon's classes, which no registry has.
fn scala() -> Result<()> {
    let mut scalafmt = java_with("org.scalameta:scalafmt-cli_2.13:3.7.17")?;
    scalafmt.args(["org.scalafmt.cli.Cli", "--config", "jvm/.scalafmt.conf", "--check", "--non-interactive"]);
    tools::run(scalafmt.args(tracked(&["*.scala"])?.lines()))
}

/// A `java` command with a Maven artifact on its class path.
fn java_with(artifact: &str) -> Result<Command> {
    let mut command = Command::new("java");
    command.arg("-cp").arg(tools::maven(&[artifact])?.join("*")).current_dir(workspace_root());
    Ok(command)
}

/// The files in Git that match the patterns, one per line.
fn tracked(patterns: &[&str]) -> Result<String> {
    output(Command::new("git").arg("ls-files").args(patterns).current_dir(workspace_root()))
}
