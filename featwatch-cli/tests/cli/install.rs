//! featwatch as others get it: from its Git repository, from its packages, and as a dependency.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use test_servers::tools::{cargo, output, run, target_dir, workspace_root};

const BACKENDS: [(&str, &str); 6] = [
    ("embedded", "rusqlite"),
    ("bigtable", "tonic"),
    ("dynamo", "aws-sdk-dynamodb"),
    ("cassandra", "scylla"),
    ("postgres", "tokio-postgres"),
    ("redis", "redis"),
];

/// Cargo in a folder outside the checkout.
fn cargo_in(folder: &Path) -> Command {
    let mut command = cargo();
    command.current_dir(folder).env("CARGO_TARGET_DIR", target_dir());
    command
}

/// A new crate that opens a store, with one backend.
fn dependent(backend: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    let path = workspace_root().join("featwatch");
    let dependency = format!("featwatch = {{ path = {path:?}, default-features = false, features = [{backend:?}] }}");
    let package = "[package]\nname = \"dependent\"\nedition = \"2024\"\n[lib]\npath = \"lib.rs\"";
    fs::write(folder.path().join("Cargo.toml"), format!("{package}\n[dependencies]\n{dependency}\n")).unwrap();
    fs::write(folder.path().join("lib.rs"), "pub use featwatch::{KVStore, open};\n").unwrap();
    fs::copy(workspace_root().join("Cargo.lock"), folder.path().join("Cargo.lock")).unwrap();
    folder
}

#[test]
#[ignore = "needs the crates' sources: cargo xtask test"]
fn one_backend_brings_no_other_driver_no_arrow_and_no_server() {
    for (backend, own) in BACKENDS {
        let tree = output(cargo_in(dependent(backend).path()).args(["tree", "--offline", "--prefix", "none"])).unwrap();
        let heavy =
            BACKENDS.map(|(_, driver)| driver).into_iter().chain(["arrow-array", "parquet", "featwatch-server"]);
        let found: Vec<_> = heavy.filter(|name| tree.contains(&format!("\n{name} v"))).collect();
        assert_eq!(found, [own], "{backend}");
    }
}

mod long {
    use super::*;

    fn install_and_run_demo(folder: &Path, source: &[&str]) {
        run(cargo_in(folder).args(["install", "--locked", "--root", "installed"]).args(source)).unwrap();
        let mut demo = Command::new(folder.join("installed/bin/featwatch"));
        let shown = output(demo.arg("demo").current_dir(folder).env_clear().env("TMPDIR", folder)).unwrap();
        assert!(shown.contains(featwatch::tables::SAMPLE_SPIKE_COLUMN), "{shown}");
    }

    #[test]
    #[ignore = "builds for minutes: cargo xtask test --long"]
    fn a_crate_with_one_backend_builds() {
        run(cargo_in(dependent("redis").path()).arg("build")).unwrap();
    }

    #[test]
    #[ignore = "builds for minutes: cargo xtask test --long"]
    fn the_last_commit_installs_from_git() {
        let repository = format!("file://{}", workspace_root().display());
        // Cargo takes a Git checkout for unchanged, and would confuse its crates with those of the working tree.
        let forget_own_crates = || run(cargo().args(["clean", "--release", "--workspace"])).unwrap();
        forget_own_crates();
        install_and_run_demo(TempDir::new().unwrap().path(), &["--git", &repository, "featwatch-cli"]);
        forget_own_crates();
    }

    #[test]
    #[ignore = "builds for minutes: cargo xtask test --long"]
    fn the_packages_install() {
        let folder = TempDir::new().unwrap();
        let mut package = cargo();
        package.args(["package", "--workspace", "--no-verify", "--allow-dirty", "--target-dir"]).arg(folder.path());
        run(package.args(["benchmarks", "fuzz", "xtask", "featwatch-jvm"].map(|name| format!("--exclude={name}"))))
            .unwrap();

        // The packages name each other by version, so the unpacked ones stand in for the registry's.
        let mut patches = "[patch.crates-io]\n".to_owned();
        let suffix = concat!("-", env!("CARGO_PKG_VERSION"));
        let archives = folder.path().join("package").read_dir().unwrap().map(|entry| entry.unwrap().path());
        for archive in archives.filter(|path: &PathBuf| path.extension().is_some_and(|ext| ext == "crate")) {
            run(Command::new("tar").arg("-xf").arg(&archive).current_dir(folder.path())).unwrap();
            let unpacked = archive.file_stem().unwrap().to_str().unwrap();
            patches += &format!("{} = {{ path = {unpacked:?} }}\n", unpacked.strip_suffix(suffix).unwrap());
        }
        fs::create_dir(folder.path().join(".cargo")).unwrap();
        fs::write(folder.path().join(".cargo/config.toml"), patches).unwrap();
        install_and_run_demo(folder.path(), &["--path", &format!("featwatch-cli{suffix}")]);
    }
}
