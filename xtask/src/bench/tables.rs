use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use test_servers::Proxy;
use test_servers::tables::{AWS_ENVIRONMENT, ICEBERG_VERSION, s3, upload};
use test_servers::tools::{self, cached, cargo, run as execute};

const PARTS: [&str; 2] = ["peers", "remote"];
const PACKAGES: [&str; 4] = ["pyiceberg[pyarrow]==0.12.0", "duckdb==1.5.5", "duckdb-extension-avro==1.5.5", "boto3"];
/// Each shape's name, and the options of `make_table.py` for it.
const SHAPES: [(&str, &[&str]); 5] = [
    ("default", &[]),
    ("wide", &["--columns=3000", "--files=900", "--manifests=90", "--copies=4"]),
    ("tiny-manifests", &["--files=2000", "--manifests=1000", "--copies=20"]),
    ("million-files", &["--columns=20", "--files=50000", "--manifests=25", "--copies=20"]),
    ("footers", &["--files=3000", "--manifests=10", "--footers"]),
];
const LATENCY: Duration = Duration::from_millis(30);

/// `[PART [SHAPE]]`; by default every part, on every shape. The part `own` is `peers` without the peers.
pub(super) fn run(args: &[&str]) -> Result<()> {
    let (parts, shape) = args.split_first().map_or((&PARTS[..], None), |(_, rest)| (&args[..1], rest.first()));
    let shapes: Vec<_> = SHAPES.iter().filter(|(name, _)| shape.is_none_or(|shape| shape == name)).collect();
    ensure!(!shapes.is_empty(), "choose a shape from {}", SHAPES.map(|(name, _)| name).join(", "));
    let (featwatch, python) = (tools::release_binary()?, tools::python(&PACKAGES)?);
    execute(cargo().args(["build", "--release", "--package", "stats-tables", "--example", "inflate-manifests"]))?;
    let inflate = tools::target_dir().join("release/examples/inflate-manifests");

    for (name, options) in shapes {
        let generator = bench_file("make_table.py");
        let make = |dir: &Path| execute(Command::new(&python).arg(&generator).arg(dir).args(*options));
        let table = cached("bench-table", (fs::read(&generator)?, options), make)?;
        for part in parts {
            let mut compare = Command::new(&python);
            compare.arg(bench_file("compare.py")).arg(part).args([&table, &featwatch]).envs(AWS_ENVIRONMENT);
            println!("{part}: {name} {}", options.join(" "));
            match *part {
                "own" => execute(compare.arg(&inflate))?,
                // The peers read manifests only, and would have no answer.
                "peers" if *name == "footers" => {}
                "peers" => execute(compare.arg(&inflate).arg(crate_peer()?).arg(java_peer()?))?,
                "remote" => {
                    let s3 = s3()?;
                    upload(&table, &s3.url(), "bench")?;
                    let (near, far) = (Proxy::to(s3.port)?, Proxy::to(s3.port)?);
                    far.delay(LATENCY);
                    let proxies = [&near, &far].map(|proxy| format!("http://127.0.0.1:{}", proxy.port()));
                    execute(compare.args(proxies))?;
                }
                other => bail!("no part {other}; choose from own, {}", PARTS.join(", ")),
            }
        }
    }
    Ok(())
}

pub(super) fn bench_file(name: &str) -> PathBuf {
    tools::workspace_root().join("stats-tables/bench").join(name)
}

fn crate_peer() -> Result<PathBuf> {
    let target = tools::cache_dir()?.join("iceberg-crate-peer");
    let mut build = cargo();
    execute(
        build
            .args(["build", "--release", "--quiet", "--target-dir"])
            .arg(&target)
            .current_dir(bench_file("iceberg-crate")),
    )?;
    Ok(target.join("release/iceberg-crate-peer"))
}

/// The class path of the compiled Java peer.
fn java_peer() -> Result<String> {
    let core = format!("org.apache.iceberg:iceberg-core:{ICEBERG_VERSION}");
    let jars = format!("{}/*", tools::maven(&[&core, "org.apache.hadoop:hadoop-client-api:3.4.3"])?.display());
    let source = bench_file("JavaPeer.java");
    let compile =
        |dir: &Path| execute(Command::new("javac").args(["-nowarn", "-cp", &jars, "-d"]).args([dir, &source]));
    Ok(format!("{jars}:{}", cached("java-peer", fs::read(&source)?, compile)?.display()))
}
