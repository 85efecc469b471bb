//! Finding the slice that broke, beside DuckDB's grouped counts.

use anyhow::Result;
use test_servers::tools;

use crate::programs::{FLIGHT_PACKAGES, script};

/// The argument is `[ROWS]`.
pub(super) fn run(args: &[&str]) -> Result<()> {
    tools::run(script(FLIGHT_PACKAGES, "explain/compare.py")?.arg(tools::release_binary()?).args(args))
}
