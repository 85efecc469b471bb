use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use test_servers::tools::{self, cached, cargo, run as execute};

use super::jvm;
use super::profiles::PACKAGES;

/// Each size's name, and its days, rows a day and features.
const SIZES: [(&str, [&str; 3]); 2] = [("small", ["7", "2000", "30"]), ("large", ["45", "100000", "120"])];

/// `[SIZE]`; by default both.
pub(super) fn run(args: &[&str]) -> Result<()> {
    let sizes: Vec<_> = SIZES.iter().filter(|(name, _)| args.first().is_none_or(|size| size == name)).collect();
    ensure!(!sizes.is_empty(), "choose small or large");
    let (featwatch, python, classes) = (tools::release_binary()?, tools::python(&PACKAGES)?, tempfile::tempdir()?);
    let build = ["build", "--release", "--package", "featwatch", "--example", "library-driver"];
    execute(cargo().args(build).args(["--features", "tables,coverage,checks"]))?;
    let (driver, class_path) =
        (tools::target_dir().join("release/examples/library-driver"), jvm::compile(classes.path())?);
    let scripts = tools::workspace_root().join("featwatch/bench");
    // The samples end yesterday, and must stay within the store's retention.
    let month = SystemTime::UNIX_EPOCH.elapsed()?.as_secs() / (30 * 24 * 3600);

    for (name, shape @ [days, rows, features]) in sizes {
        let generator = scripts.join("data.py");
        let make = |dir: &Path| execute(Command::new(&python).arg(&generator).arg(dir.join(name)).args(shape));
        let data = cached("bench-interfaces", (fs::read(&generator)?, shape, month), make)?.join(name);
        println!("\nMilliseconds, {name}: {days} days of {rows} rows with {features} features\n");
        let mut compare = Command::new(&python);
        execute(
            compare.arg("-B").arg(scripts.join("interfaces.py")).args([&data, &featwatch, &driver]).arg(&class_path),
        )?;
    }
    Ok(())
}
