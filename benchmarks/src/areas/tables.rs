//! Statistics of Iceberg tables, beside DuckDB, PyIceberg, the `iceberg` crate and Iceberg's Java library.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use test_servers::Proxy;
use test_servers::tables::{AWS_ENVIRONMENT, ICEBERG_VERSION, s3, upload};
use test_servers::tools::{self, cached, cargo};

use crate::choice::{choose, choose_names};
use crate::inputs::ICEBERG_TABLES;
use crate::programs::{self, ICEBERG_PACKAGES, script};

/// What a distant object store adds to each request.
const LATENCY: Duration = Duration::from_millis(30);

/// The arguments are `[PART [SHAPE]]`. By default it runs `peers` and `remote`, on every shape.
///
/// The part `own` is `peers` without the peers.
pub(super) fn run(args: &[&str]) -> Result<()> {
    let parts = match args.first() {
        None => vec!["peers", "remote"],
        part => choose_names("part", &["own", "peers", "remote"], part)?,
    };
    let shapes = choose("shape", ICEBERG_TABLES.shapes, args.get(1))?;
    let featwatch = tools::release_binary()?;
    let inflate = programs::binary("inflate-manifests")?;

    for (shape, options) in shapes {
        let table = ICEBERG_TABLES.make(shape)?;
        for &part in &parts {
            let mut compare = script(ICEBERG_PACKAGES, "tables/compare.py")?;
            compare.arg(part).args([&table, &featwatch]).envs(AWS_ENVIRONMENT);
            println!("\n{part}: {shape} {}", options.join(" "));
            match part {
                "own" => tools::run(compare.arg(&inflate))?,
                "peers" if shape == "footers" => println!("The peers read only manifests, so they have no answer."),
                "peers" => tools::run(compare.arg(&inflate).arg(crate_peer()?).arg(java_peer()?))?,
                _ => compare_in_s3(&table, &mut compare)?,
            }
        }
    }
    Ok(())
}

/// Uploads the table to a local S3 server, and runs `compare` with two addresses of it. The second one adds
/// [`LATENCY`].
fn compare_in_s3(table: &Path, compare: &mut Command) -> Result<()> {
    let s3 = s3()?;
    upload(table, &s3.url(), "bench")?;
    let near = Proxy::to(s3.port)?;
    let far = Proxy::to(s3.port)?;
    far.delay(LATENCY);
    tools::run(compare.args([&near, &far].map(|proxy| format!("http://127.0.0.1:{}", proxy.port()))))
}

/// Builds the peer that uses the `iceberg` crate, and returns its path.
fn crate_peer() -> Result<PathBuf> {
    let target = tools::cache_dir()?.join("iceberg-crate-peer");
    let mut build = cargo();
    build.args(["build", "--release", "--quiet", "--target-dir"]).arg(&target);
    tools::run(build.current_dir(programs::file("tables/iceberg-crate")))?;
    Ok(target.join("release/iceberg-crate-peer"))
}

/// Compiles the Java peer, and returns its class path.
fn java_peer() -> Result<String> {
    let core = format!("org.apache.iceberg:iceberg-core:{ICEBERG_VERSION}");
    let jars = format!("{}/*", tools::maven(&[&core, "org.apache.hadoop:hadoop-client-api:3.4.3"])?.display());
    let source = programs::file("tables/JavaPeer.java");
    let compile =
        |dir: &Path| tools::run(Command::new("javac").args(["-nowarn", "-cp", &jars, "-d"]).args([dir, &source]));
    Ok(format!("{jars}:{}", cached("java-peer", fs::read(&source)?, compile)?.display()))
}
