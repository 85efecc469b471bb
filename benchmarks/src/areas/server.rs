//! The dashboard's pages in Chromium, and the server under load.

use std::env;
use std::process::Command;

use anyhow::Result;
use test_servers::{tools, web};

use crate::programs::{driver, script_with};

/// The argument `pages` or `load` runs only that part, and `tenfold` times the pages of a store of ten times the size.
pub(super) fn run(args: &[&str]) -> Result<()> {
    let is_tenfold = args == ["tenfold"];
    let scale = if is_tenfold { "10" } else { "1" };
    let parts = if is_tenfold { &["pages"] } else { args };
    let featwatch = tools::release_binary()?;
    let store = env::temp_dir().join(format!("featwatch-server-bench-{scale}"));
    tools::run(Command::new(driver()?).arg("server").arg(&store).arg(scale))?;
    tools::run(script_with(web::python()?, "server/measure.py").args([featwatch, store]).args(parts))
}
