use anyhow::Result;
use test_servers::tools::{self, cargo};

pub(super) fn run(args: &[&str]) -> Result<()> {
    tools::run(
        cargo().args(["run", "--release", "-p", "conformance-tests", "--example", "bench_stores", "--"]).args(args),
    )
}
