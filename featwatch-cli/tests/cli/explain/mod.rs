//! `explain` and `audit`. The scripts write tables with other programs, and ask those programs for the truth.

mod incidents;

use std::path::Path;

use test_servers::tables::{iceberg_spark_jars, pyiceberg};
use test_servers::tools;

use crate::sandbox::Sandbox;

fn script(python: &Path, name: &str, args: &[&str]) {
    let sandbox = Sandbox::new();
    let mut command = sandbox.program(python.to_str().unwrap());
    command.arg("-B").arg(format!("{}/tests/cli/explain/{name}", env!("CARGO_MANIFEST_DIR"))).args(args);
    command.env("FEATWATCH", env!("CARGO_BIN_EXE_featwatch")).env("PATH", std::env::var("PATH").unwrap());
    command.env("PYTHONPATH", tools::workspace_root().join("test-servers/src/tables/writers"));
    tools::output(&mut command).unwrap();
}

#[test]
#[ignore = "needs DuckDB from PyPI: cargo xtask test"]
fn each_kind_of_fault_is_placed_and_duckdb_selects_its_rows_by_the_filter() {
    script(&tools::python(&["duckdb==2.0.1", "numpy", "pyarrow"]).unwrap(), "filters.py", &[]);
}

#[test]
#[ignore = "needs PyIceberg: cargo xtask test"]
fn an_iceberg_branch_a_staged_snapshot_and_a_staging_folder_are_audited() {
    script(&pyiceberg().unwrap(), "iceberg_audits.py", &[]);
}

#[test]
#[ignore = "needs deltalake from PyPI: cargo xtask test"]
fn a_delta_version_is_audited() {
    script(&tools::python(&["deltalake==1.8.0", "pyarrow==27.0.0"]).unwrap(), "delta_audits.py", &[]);
}

mod long {
    #[test]
    #[ignore = "needs Spark: cargo xtask test --long"]
    fn spark_writes_audits_and_publishes() {
        let python = super::tools::python(&["pyspark==4.1.2"]).unwrap();
        super::script(&python, "spark_audits.py", &[super::iceberg_spark_jars().unwrap().to_str().unwrap()]);
    }
}
