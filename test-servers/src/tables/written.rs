//! Tables from independent writers. `writers/expectation.py` describes the statistics that come with each.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use anyhow::Result;

use super::aws::AWS_ENVIRONMENT;
use crate::tools::{self, cached, output};

/// The release of Iceberg's Java library that tests and benchmarks use.
pub const ICEBERG_VERSION: &str = "1.12.0";

pub(super) fn script(name: &str) -> PathBuf {
    tools::workspace_root().join("test-servers/src/tables/writers").join(name)
}

/// An interpreter with PyIceberg, and what it needs for every catalog and codec.
pub fn pyiceberg() -> Result<PathBuf> {
    tools::python(&[
        "pyiceberg[sql-sqlite,sql-postgres,glue,pyarrow,pyiceberg-core]==0.12.0",
        "fastavro[snappy,zstandard]",
        "moto[server]==5.2.5",
    ])
}

/// A folder of small tables by PyIceberg, one for each feature of the format, and their SQL catalog `catalog.db`.
pub fn cases() -> Result<PathBuf> {
    written(&pyiceberg()?, &["cases.py"], &[])
}

/// A folder of tables that went through `steps` random changes each.
pub fn histories(tables: usize, steps: usize) -> Result<PathBuf> {
    let tables = format!("--tables={tables}");
    let steps = format!("--steps={steps}");
    written(&pyiceberg()?, &["histories.py", "cases.py"], &[&tables, &steps])
}

/// The folder with Iceberg's library for Spark 4.1.
pub fn iceberg_spark_jars() -> Result<PathBuf> {
    tools::maven(&[&format!("org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:{ICEBERG_VERSION}")])
}

/// A folder of tables that Spark wrote and changed.
pub fn spark_tables() -> Result<PathBuf> {
    written(&tools::python(&["pyspark==4.1.2"])?, &["spark.py"], &[&iceberg_spark_jars()?.to_string_lossy()])
}

/// A folder of Delta tables and Parquet folders that Spark wrote and changed.
pub fn spark_delta_and_folders() -> Result<PathBuf> {
    let jars = tools::maven(&["io.delta:delta-spark_4.1_2.13:4.1.0"])?;
    // Delta calls into Spark's internals, which differ even between its patch releases.
    written(&tools::python(&["pyspark==4.1.0"])?, &["spark_delta.py", "spark.py"], &[&jars.to_string_lossy()])
}

/// A folder of Parquet folders by PyArrow, tidy and messy.
pub fn folders() -> Result<PathBuf> {
    written_from_arrow("folders.py", 0, 0)
}

/// A folder of Parquet folders that went through `steps` random changes each.
pub fn folder_histories(tables: usize, steps: usize) -> Result<PathBuf> {
    written_from_arrow("folders.py", tables, steps)
}

/// A folder of small Delta tables by the `deltalake` package.
pub fn delta_tables() -> Result<PathBuf> {
    written_from_arrow("delta.py", 0, 0)
}

/// A folder of Delta tables that went through `steps` random changes each.
pub fn delta_histories(tables: usize, steps: usize) -> Result<PathBuf> {
    written_from_arrow("delta.py", tables, steps)
}

fn written_from_arrow(script: &str, histories: usize, steps: usize) -> Result<PathBuf> {
    let histories = format!("--histories={histories}");
    let steps = format!("--steps={steps}");
    let python = tools::python(&["deltalake==1.8.0", "pyarrow==27.0.0"])?;
    written(&python, &[script, "arrow_rows.py"], &[&histories, &steps])
}

/// Runs the first of `scripts`, which imports the others. Its tables are dated near today, so they are made anew
/// each week.
fn written(python: &Path, scripts: &[&str], args: &[&str]) -> Result<PathBuf> {
    let week = SystemTime::UNIX_EPOCH.elapsed()?.as_secs() / (7 * 24 * 3600);
    let sources = scripts.iter().chain(&["expectation.py"]).map(|name| fs::read(script(name)));
    cached("tables", (sources.collect::<Result<Vec<_>, _>>()?, args, week), |dir| {
        output(Command::new(python).arg(script(scripts[0])).arg(dir).args(args).current_dir(dir)).map(drop)
    })
}

/// Writes `db.first`, `db.second` and `db.broken` into a new bucket, through the catalog that PyIceberg's
/// `properties` describe. Their expected statistics go into `dir`.
pub fn publish(dir: &Path, s3_url: &str, bucket: &str, properties: &[&str]) -> Result<()> {
    let mut command = Command::new(pyiceberg()?);
    command.arg(script("publish.py")).arg(dir).args([s3_url, bucket]).args(properties).envs(AWS_ENVIRONMENT);
    output(&mut command).map(drop)
}

/// Copies the files below `dir` into a new bucket.
pub fn upload(dir: &Path, s3_url: &str, bucket: &str) -> Result<()> {
    let mut command = Command::new(pyiceberg()?);
    output(command.arg(script("upload.py")).arg(dir).args([s3_url, bucket]).envs(AWS_ENVIRONMENT)).map(drop)
}
