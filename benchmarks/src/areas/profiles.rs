//! Profiles of a Parquet folder, beside Polars and DuckDB.

use anyhow::Result;
use test_servers::tools;

use crate::choice::{choose, choose_names};
use crate::inputs::PROFILE_TABLES;
use crate::programs::{DATA_FRAME_PACKAGES, driver, script};

const ENGINES: [&str; 2] = ["Polars", "DuckDB"];

/// The arguments are `[SHAPE [ENGINE]...]`. By default it runs every shape, beside both engines.
pub(super) fn run(args: &[&str]) -> Result<()> {
    let shapes = choose("shape", PROFILE_TABLES.shapes, args.first())?;
    let mut engines = if args.len() > 1 { Vec::new() } else { ENGINES.to_vec() };
    for engine in args.iter().skip(1) {
        engines.extend(choose_names("engine", &ENGINES, Some(engine))?);
    }
    let programs = [tools::release_binary()?, driver()?];
    for (shape, options) in shapes {
        let table = PROFILE_TABLES.make(shape)?;
        println!("\n{shape}: {}", options.join(" "));
        tools::run(script(DATA_FRAME_PACKAGES, "profiles/compare.py")?.arg(table).args(&programs).args(&engines))?;
    }
    Ok(())
}
