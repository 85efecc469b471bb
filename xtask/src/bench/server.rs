use std::env;

use anyhow::Result;
use test_servers::tools::{self, cargo};
use test_servers::web;

/// `pages` or `load` runs only that part.
pub(super) fn run(args: &[&str]) -> Result<()> {
    let (featwatch, store) = (tools::release_binary()?, env::temp_dir().join("featwatch-server-bench"));
    let fill = ["run", "--release", "--package", "featwatch-server", "--example", "server-bench-store"];
    tools::run(cargo().args(fill).arg(&store))?;
    let script = tools::workspace_root().join("featwatch-server/bench/measure.py");
    tools::run(web::python()?.args([script, featwatch, store]).args(args))
}
