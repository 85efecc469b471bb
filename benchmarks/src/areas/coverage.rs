//! Ingesting samples and querying their coverage, beside DuckDB, ClickHouse, Polars and OpenSearch.

use anyhow::Result;
use test_servers::kafka::Kafka;
use test_servers::stores::{self, CassandraOptions};
use test_servers::tools;

use crate::choice::choose_names;
use crate::inputs::coverage_folder;
use crate::programs::{COVERAGE_PACKAGES, driver, script};

const PARTS: [&str; 8] = ["ingest", "query", "small", "memory", "kafka", "week", "redis", "cassandra"];

/// The arguments are `[PART [SHAPE]]`. By default it runs every part, on every shape of data.
pub(super) fn run(args: &[&str]) -> Result<()> {
    let parts = choose_names("part", &PARTS, args.first())?;
    let shape = args.get(1..).unwrap_or_default();
    let paths = [tools::release_binary()?, driver()?, coverage_folder()];
    println!("The data is made once and kept in {}.", coverage_folder().display());
    let compare = |args: &[&str]| tools::run(script(COVERAGE_PACKAGES, "coverage/compare.py")?.args(&paths).args(args));
    parts.into_iter().try_for_each(|part| match part {
        "kafka" => {
            let kafka = Kafka::start()?;
            compare(&[&["kafka"], shape, &["--server", &kafka.address]].concat())
        }
        "redis" => {
            let database = stores::redis(&[])?;
            compare(&["remote", "--server", &database.url()])
        }
        "cassandra" => {
            let database = stores::cassandra(&CassandraOptions::default())?;
            compare(&["remote", "--server", &database.url()])
        }
        _ => compare(&[&[part], shape].concat()),
    })
}
