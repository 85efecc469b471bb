//! The benchmarks of the product as a whole.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use test_servers::tools::{self, cached, cargo, run};

use super::jvm;
use super::profiles::PACKAGES;

/// Days, rows a day and features.
type Shape = [u32; 3];

const SMALL: Shape = [7, 2000, 30];
const LARGE: Shape = [45, 100_000, 120];

/// `[small|large]`; by default both.
pub(super) fn interfaces(args: &[&str]) -> Result<()> {
    let mut sizes = vec![("small", SMALL), ("large", LARGE)];
    sizes.retain(|(name, _)| args.first().is_none_or(|size| size == name));
    ensure!(!sizes.is_empty(), "choose small or large");
    let build = ["build", "--release", "--package", "featwatch", "--example", "library-driver"];
    run(cargo().args(build).args(["--features", "tables,coverage,checks"]))?;
    let driver = tools::target_dir().join("release/examples/library-driver");
    let (featwatch, classes) = (tools::release_binary()?, tempfile::tempdir()?);
    let class_path = jvm::compile(classes.path())?;
    for (name, shape @ [days, rows, features]) in sizes {
        let data = samples(shape)?;
        println!("\nMilliseconds, {name}: {days} days of {rows} rows with {features} features\n");
        run(script("interfaces.py")?.args([&data, &featwatch, &driver]).arg(&class_path))?;
    }
    Ok(())
}

pub(super) fn tenfold(_args: &[&str]) -> Result<()> {
    let shapes = [SMALL, [10, 400, 3000], [10, 400, 30_000], [2, 5000, 2000], [2, 5000, 20_000]];
    let folders = shapes.into_iter().map(samples).collect::<Result<Vec<_>>>()?;
    run(script("tenfold.py")?.arg(tools::release_binary()?).args(folders))
}

fn samples(shape: Shape) -> Result<PathBuf> {
    // They end yesterday, and must stay within the store's retention.
    let month = SystemTime::UNIX_EPOCH.elapsed()?.as_secs() / (30 * 24 * 3600);
    let make = |dir: &Path| run(script("data.py")?.arg(dir.join("samples")).args(shape.map(|size| size.to_string())));
    Ok(cached("bench-samples", (fs::read(script_path("data.py"))?, shape, month), make)?.join("samples"))
}

fn script(name: &str) -> Result<Command> {
    let mut python = Command::new(tools::python(&PACKAGES)?);
    python.arg("-B").arg(script_path(name));
    Ok(python)
}

fn script_path(name: &str) -> PathBuf {
    tools::workspace_root().join("featwatch/bench").join(name)
}
