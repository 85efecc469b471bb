use anyhow::Result;
use test_servers::tools::{self, cargo};

/// `accuracy`, `drift-accuracy`, `speed [TABLES [COLUMNS]]` or `drift-speed [COLUMNS]` runs only that part.
pub(super) fn run(args: &[&str]) -> Result<()> {
    tools::run(cargo().args(["run", "--release", "--package", "stats-checks", "--example", "checks-bench"]).args(args))
}
