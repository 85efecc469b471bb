use std::env;

use anyhow::Result;
use test_servers::tools::{self, cargo};
use test_servers::web;

/// `pages` or `load` runs only that part, and `tenfold` times the pages of a store of ten times the size.
pub(super) fn run(args: &[&str]) -> Result<()> {
    let (scale, args) = if args == ["tenfold"] { ("10", &["pages"][..]) } else { ("1", args) };
    let (featwatch, store) =
        (tools::release_binary()?, env::temp_dir().join(format!("featwatch-server-bench-{scale}")));
    let fill = ["run", "--release", "--package", "featwatch-server", "--example", "server-bench-store"];
    tools::run(cargo().args(fill).arg(&store).arg(scale))?;
    let script = tools::workspace_root().join("featwatch-server/bench/measure.py");
    tools::run(web::python()?.args([script, featwatch, store]).args(args))
}
