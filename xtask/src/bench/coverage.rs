use std::env;
use std::process::Command;

use anyhow::{Result, bail};
use test_servers::kafka::Kafka;
use test_servers::stores;
use test_servers::tools::{self, cargo, run as execute};

const PARTS: [&str; 8] = ["ingest", "query", "small", "memory", "kafka", "week", "redis", "cassandra"];
const PACKAGES: [&str; 7] =
    ["chdb==4.6.0", "confluent-kafka", "duckdb==2.0.1", "duckdb-cli==2.0.1", "numpy", "polars==2.2.0", "pyarrow"];

/// `[PART [SHAPE]]`; by default every part, on every shape of data.
pub(super) fn run(args: &[&str]) -> Result<()> {
    let (featwatch, python) = (tools::release_binary()?, tools::python(&PACKAGES)?);
    execute(cargo().args(["build", "--release", "--package", "stats-coverage", "--example", "coverage-driver"]))?;
    let driver = tools::target_dir().join("release/examples/coverage-driver");
    // Not the tool cache in the home folder: under root, OpenSearch runs as a user who cannot read that.
    let folder = env::temp_dir().join("featwatch-coverage-bench");
    println!("The data is made once and kept in {}.", folder.display());
    let compare = |args: &[&str]| {
        let script = tools::workspace_root().join("stats-coverage/bench/compare.py");
        execute(Command::new(&python).args([&script, &featwatch, &driver, &folder]).args(args))
    };
    let (parts, shape) = if args.is_empty() { (&PARTS[..], args) } else { args.split_at(1) };
    parts.iter().try_for_each(|part| match *part {
        "kafka" => {
            let kafka = Kafka::start()?;
            compare(&[&["kafka"], shape, &["--server", &kafka.address]].concat())
        }
        "redis" | "cassandra" => {
            let database = if *part == "redis" { stores::redis(&[]) } else { stores::cassandra(&Default::default()) }?;
            compare(&["remote", "--server", &database.url()])
        }
        part if PARTS.contains(&part) => compare(&[&[part], shape].concat()),
        other => bail!("no part {other}; choose from {}", PARTS.join(", ")),
    })
}
