#![doc = include_str!("../README.md")]

mod against;
mod areas;
mod choice;
mod inputs;
mod programs;

use anyhow::Result;
pub use programs::JAVA_SOURCE;

use crate::choice::choose;

/// Runs `cargo xtask bench` with the arguments that follow it. Without any, it runs every area.
pub fn run(args: &[&str]) -> Result<()> {
    if let ["against", args @ ..] = args {
        return against::run(args);
    }
    let area_args = args.get(1..).unwrap_or_default();
    choose("area", &areas::ALL, args.first())?.into_iter().try_for_each(|(_, benchmark)| benchmark(area_args))
}
