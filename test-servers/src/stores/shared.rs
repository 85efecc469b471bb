//! One server of each database for all tests of a process, started when it is first asked for.

use std::env;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow};

use super::bigtable::bigtable;
use super::cassandra::{CassandraOptions, cassandra};
use super::dynamo::dynamo;
use super::postgres::{pgbouncer, postgres};
use super::redis::{redis, redis_cluster, valkey};
use crate::server::at_exit;

/// The databases that [`shared_url`] knows.
pub const DATABASES: [&str; 9] =
    ["embedded", "bigtable", "dynamo", "cassandra", "postgres", "pgbouncer", "redis", "redis_cluster", "valkey"];

/// The URL of the user's own server for one of [`DATABASES`], from `FEATWATCH_TEST_<NAME>`.
pub fn own_url(name: &str) -> Option<String> {
    env::var(format!("FEATWATCH_TEST_{}", name.to_uppercase())).ok()
}

/// The store URL of one of [`DATABASES`], which all tests of this process share: the user's own server, else a
/// container where Docker answers, else a local process.
pub fn shared_url(name: &str) -> Result<&'static str> {
    static URLS: [OnceLock<Result<String>>; DATABASES.len()] = [const { OnceLock::new() }; DATABASES.len()];
    let position = DATABASES.iter().position(|known| *known == name).with_context(|| format!("no database {name}"))?;
    let url = URLS[position].get_or_init(|| own_url(name).map_or_else(|| start(name), Ok));
    url.as_deref().map_err(|error| anyhow!("{error:#}"))
}

fn start(name: &str) -> Result<String> {
    #[cfg(feature = "docker")]
    if let Some(url) = super::docker::start(name)? {
        return Ok(url);
    }
    let database = match name {
        "embedded" => return scratch_folder(),
        "bigtable" => bigtable(),
        "dynamo" => dynamo(&[]),
        "cassandra" => cassandra(&CassandraOptions::default()),
        "postgres" => postgres(&["fsync=off"]),
        "pgbouncer" => pgbouncer(),
        "redis" => redis(&[]),
        "redis_cluster" => redis_cluster(),
        _ => valkey(),
    };
    // It runs until this process ends.
    Ok(Box::leak(Box::new(database?)).url())
}

/// The URL of an embedded store that is deleted when this process ends.
fn scratch_folder() -> Result<String> {
    let folder = tempfile::TempDir::with_prefix("featwatch-store-")?.keep();
    std::mem::forget(at_exit(r#"rm -rf "$0""#, &[folder.as_ref()])?);
    Ok(format!("file://{}?", folder.display()))
}
