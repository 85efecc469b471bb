use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use test_servers::tools::{self, cached, cargo, run as execute};

pub(super) const PACKAGES: [&str; 4] = ["polars==2.2.0", "duckdb==1.5.5", "pyarrow==27.0.0", "numpy==2.4.6"];
const ENGINES: [&str; 2] = ["Polars", "DuckDB"];
/// Each shape's name, and the options of `profile_data.py` for it.
const SHAPES: [(&str, &[&str]); 4] = [
    ("tall", &["--rows=10000000", "--columns=200", "--days=20"]),
    ("wide", &["--rows=300000", "--columns=3000", "--days=10"]),
    ("small", &["--rows=1000000", "--columns=200", "--days=2"]),
    ("dictionaries", &["--rows=600000", "--columns=100", "--days=6", "--pyarrow-defaults"]),
];

/// `[SHAPE [ENGINE]...]`; by default every shape, beside both engines.
pub(super) fn run(args: &[&str]) -> Result<()> {
    let shapes: Vec<_> = SHAPES.iter().filter(|(name, _)| args.first().is_none_or(|shape| shape == name)).collect();
    ensure!(!shapes.is_empty(), "choose a shape from {}", SHAPES.map(|(name, _)| name).join(", "));
    let engines = args.get(1..).filter(|engines| !engines.is_empty()).unwrap_or(&ENGINES);
    ensure!(engines.iter().all(|engine| ENGINES.contains(engine)), "choose engines from {}", ENGINES.join(", "));
    let (featwatch, python) = (tools::release_binary()?, tools::python(&PACKAGES)?);
    execute(cargo().args(["build", "--release", "--package", "stats-tables", "--example", "profile-table"]))?;
    let profile_table = tools::target_dir().join("release/examples/profile-table");

    let scripts = tools::workspace_root().join("stats-tables/bench");
    for (name, options) in shapes {
        let generator = scripts.join("profile_data.py");
        let make = |dir: &Path| execute(Command::new(&python).arg(&generator).arg(dir.join(name)).args(*options));
        let folder = cached("bench-profiles", (fs::read(&generator)?, options), make)?.join(name);
        println!("{name}: {}", options.join(" "));
        let mut compare = Command::new(&python);
        compare.arg("-B").arg(scripts.join("profile_compare.py")).args([&folder, &featwatch, &profile_table]);
        execute(compare.args(engines))?;
    }
    Ok(())
}
