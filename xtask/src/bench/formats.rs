use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use test_servers::tools::{self, cached, run as execute};

use super::tables::bench_file;

const FORMATS: [&str; 2] = ["folder", "delta"];
const PACKAGES: [&str; 6] =
    ["duckdb==1.5.5", "duckdb-extension-delta==1.5.5", "deltalake==1.8.0", "polars==2.2.0", "pyarrow==27.0.0", "numpy"];
/// Each shape's name, and the options of `make_files.py` for it.
const SHAPES: [(&str, &[&str]); 3] = [
    ("default", &[]),
    ("narrow", &["--columns=5", "--rows=20"]),
    ("wide", &["--files=1000", "--columns=300", "--rows=200"]),
];

/// `[FORMAT [SHAPE]]`; by default both formats, on every shape.
pub(super) fn run(args: &[&str]) -> Result<()> {
    let chosen = |position: usize, name: &str| args.get(position).is_none_or(|arg| *arg == name);
    let formats: Vec<_> = FORMATS.into_iter().filter(|format| chosen(0, format)).collect();
    let shapes: Vec<_> = SHAPES.iter().filter(|(name, _)| chosen(1, name)).collect();
    ensure!(!formats.is_empty(), "choose a format from {}", FORMATS.join(", "));
    ensure!(!shapes.is_empty(), "choose a shape from {}", SHAPES.map(|(name, _)| name).join(", "));
    let (featwatch, python) = (tools::release_binary()?, tools::python(&PACKAGES)?);
    // The tables end yesterday, and must stay within the store's retention.
    let half_year = SystemTime::UNIX_EPOCH.elapsed()?.as_secs() / (180 * 24 * 3600);

    for (name, options) in shapes {
        let generator = bench_file("make_files.py");
        let make = |dir: &Path| execute(Command::new(&python).arg(&generator).arg(dir).args(*options));
        let table = cached("bench-files", (fs::read(&generator)?, options, half_year), make)?;
        for format in &formats {
            println!("{format}: {name} {}", options.join(" "));
            execute(Command::new(&python).arg(bench_file("compare.py")).arg(format).args([&table, &featwatch]))?;
        }
    }
    Ok(())
}
