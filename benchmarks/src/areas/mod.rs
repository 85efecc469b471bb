//! The areas of `cargo xtask bench`. Each prepares its programs, inputs and servers, and then hands over to the script
//! or the driver that measures.

mod coverage;
mod explain;
mod formats;
mod grouped;
mod interfaces;
mod jvm;
mod profiles;
mod server;
mod tables;
mod tenfold;

use std::process::Command;

use anyhow::Result;
use test_servers::tools;

use crate::programs::driver;

/// Runs an area with the arguments that follow its name.
type Benchmark = fn(&[&str]) -> Result<()>;

pub(crate) const ALL: [(&str, Benchmark); 13] = [
    ("interfaces", interfaces::run),
    ("tenfold", tenfold::run),
    ("stores", |args| in_driver("stores", args)),
    ("tables", tables::run),
    ("formats", formats::run),
    ("profiles", profiles::run),
    ("grouped", grouped::run),
    ("explain", explain::run),
    ("coverage", coverage::run),
    ("serving", |args| in_driver("serving", args)),
    ("checks", |args| in_driver("checks", args)),
    ("server", server::run),
    ("jvm", jvm::run),
];

/// Runs an area that needs nothing but the driver.
fn in_driver(area: &str, args: &[&str]) -> Result<()> {
    tools::run(Command::new(driver()?).arg(area).args(args))
}
