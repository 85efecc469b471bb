use anyhow::Result;
use test_servers::tools::{self, cargo};

pub(super) fn run(_args: &[&str]) -> Result<()> {
    tools::run(cargo().args(["run", "--release", "--package", "stats-serving", "--example", "serving-bench"]))
}
