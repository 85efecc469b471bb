//! Statistics of Parquet folders and Delta tables, beside DuckDB, Polars and `deltalake`.

use anyhow::Result;
use test_servers::tools;

use crate::choice::{choose, choose_names};
use crate::inputs::FILE_TABLES;
use crate::programs::{FORMAT_PACKAGES, script};

/// The arguments are `[FORMAT [SHAPE]]`. By default it runs both formats, on every shape.
pub(super) fn run(args: &[&str]) -> Result<()> {
    let formats = choose_names("format", &["folder", "delta"], args.first())?;
    let shapes = choose("shape", FILE_TABLES.shapes, args.get(1))?;
    let featwatch = tools::release_binary()?;
    for (shape, options) in shapes {
        let table = FILE_TABLES.make(shape)?;
        for format in &formats {
            println!("\n{format}: {shape} {}", options.join(" "));
            tools::run(script(FORMAT_PACKAGES, "formats/compare.py")?.arg(format).args([&table, &featwatch]))?;
        }
    }
    Ok(())
}
