//! Gets and puts through the jar, beside the same calls in Rust, on Redis.

use std::process::Command;

use anyhow::Result;
use test_servers::{stores, tools};

use crate::programs::{driver, java_class_path};

pub(super) fn run(_args: &[&str]) -> Result<()> {
    let classes = tempfile::tempdir()?;
    let class_path = java_class_path(classes.path())?;
    let driver = driver()?;
    let redis = stores::redis(&[])?;
    tools::run(Command::new("java").arg("-cp").arg(class_path).args(["Bench", "batches"]).arg(driver).arg(redis.url()))
}
