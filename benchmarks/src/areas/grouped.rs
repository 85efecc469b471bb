//! The scans that group rows by period, key and slice, beside Polars and DuckDB.

use anyhow::Result;
use test_servers::tools;

use crate::programs::{FLIGHT_PACKAGES, script};

/// The argument is `[ROWS]`.
pub(super) fn run(args: &[&str]) -> Result<()> {
    tools::run(script(FLIGHT_PACKAGES, "profiles/grouped.py")?.arg(tools::release_binary()?).args(args))
}
