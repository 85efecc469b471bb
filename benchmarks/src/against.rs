//! `cargo xtask bench against`: today's `featwatch` binary in turns with an older one, on the other areas' inputs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use test_servers::tools;

use crate::choice::choose;
use crate::inputs::{FILE_TABLES, ICEBERG_TABLES, PROFILE_TABLES, SAMPLES, coverage_folder};
use crate::programs::{DATA_FRAME_PACKAGES, script};

type MakeInput = fn() -> Result<PathBuf>;

/// Each job's name and input. `against/jobs.py` has the commands that a job runs.
const JOBS: [(&str, MakeInput); 13] = [
    ("iceberg", || ICEBERG_TABLES.make("default")),
    ("iceberg-wide", || ICEBERG_TABLES.make("wide")),
    ("folder", || FILE_TABLES.make("default")),
    ("delta", || FILE_TABLES.make("default")),
    ("profiles-small", || PROFILE_TABLES.make("small")),
    ("profiles-dictionaries", || PROFILE_TABLES.make("dictionaries")),
    ("ingest-json", || Ok(coverage_folder())),
    ("ingest-csv", || Ok(coverage_folder())),
    ("ingest-parquet", || Ok(coverage_folder())),
    ("query", || Ok(coverage_folder())),
    ("many-tables", || SAMPLES.make("small")),
    ("interfaces-small", || SAMPLES.make("small")),
    ("interfaces-large", || SAMPLES.make("large")),
];

/// The arguments are `OLD_BINARY [--new BINARY] [JOB...]`. By default it runs every job, on today's release binary.
pub(crate) fn run(args: &[&str]) -> Result<()> {
    let (old, new, job_names) = match args {
        [old, "--new", new, job_names @ ..] => (old, Some(new), job_names),
        [old, job_names @ ..] => (old, None, job_names),
        [] => bail!("usage: cargo xtask bench against OLD_BINARY [--new BINARY] [JOB...]"),
    };
    let mut jobs = if job_names.is_empty() { JOBS.to_vec() } else { Vec::new() };
    for name in job_names {
        jobs.extend(choose("job", &JOBS, Some(name))?);
    }
    let old = existing(old)?;
    let new = new.map_or_else(tools::release_binary, |path| existing(path))?;

    let mut compare = script(DATA_FRAME_PACKAGES, "against/compare.py")?;
    compare.args([old, new]);
    for (name, make_input) in jobs {
        compare.arg(name).arg(make_input()?);
    }
    tools::run(&mut compare)
}

fn existing(binary: &str) -> Result<PathBuf> {
    Path::new(binary).canonicalize().with_context(|| format!("cannot find {binary}"))
}
