use std::process::Command;

use anyhow::{Result, ensure};
use test_servers::tools::{self, cargo, output, workspace_root};

pub(crate) fn run() -> Result<()> {
    tools::run(cargo().args(["fmt", "--all", "--check"]))?;
    tools::run(cargo().args(["clippy", "--workspace", "--all-targets", "--all-features", "--", "-D", "warnings"]))?;
    feature_combinations()?;
    one_crypto_provider()?;
    python()
}

/// No backend, and each alone. Clippy has seen them all together.
fn feature_combinations() -> Result<()> {
    for features in ["", "embedded", "bigtable", "dynamo", "cassandra", "redis"] {
        tools::run(cargo().args(["check", "--package", "featwatch", "--no-default-features", "--features", features]))?;
    }
    tools::run(cargo().args(["check", "--package", "featwatch-cli", "--no-default-features"]))
}

/// With two providers in one program, rustls panics in drivers that rely on the default one.
fn one_crypto_provider() -> Result<()> {
    let tree = output(cargo().args(["tree", "--workspace", "--all-features", "--prefix", "none"]))?;
    ensure!(!tree.lines().any(|line| line.starts_with("ring v")), "a dependency brings in ring beside aws-lc-rs");
    Ok(())
}

fn python() -> Result<()> {
    let python = tools::python(&["ruff==0.17.8", "mypy==2.5.0"])?;
    let tool = |args: &[&str]| tools::run(Command::new(&python).arg("-m").args(args).current_dir(workspace_root()));
    tool(&["ruff", "check"])?;
    tool(&["ruff", "format", "--check"])?;
    let files = output(Command::new("git").args(["ls-files", "*.py", ":!*/tests/*"]).current_dir(workspace_root()))?;
    // One at a time, as scripts in different folders share names.
    files.lines().try_for_each(|file| tool(&["mypy", "--strict", "--ignore-missing-imports", file]))
}
