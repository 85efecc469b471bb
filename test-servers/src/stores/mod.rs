//! The databases that a store can live in.

mod bigtable;
mod cassandra;
#[cfg(feature = "docker")]
mod docker;
mod dynamo;
mod redis;

use std::env;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow};
pub use bigtable::{bigtable, put_as_chronon};
pub use cassandra::{CassandraOptions, cassandra};
pub use dynamo::dynamo;
pub use redis::{redis, redis_cluster, valkey};

use crate::Server;
use crate::server::at_exit;

/// The databases that [`shared_url`] knows.
pub const DATABASES: [&str; 7] = ["embedded", "bigtable", "dynamo", "cassandra", "redis", "redis_cluster", "valkey"];

/// A running database.
#[derive(Debug)]
pub struct Database {
    /// Its processes.
    pub servers: Vec<Server>,
    /// The loopback port of each.
    pub ports: Vec<u16>,
    url_at: fn(u16) -> String,
}

impl Database {
    fn single(server: Server, port: u16, url_at: fn(u16) -> String) -> Self {
        Self { servers: vec![server], ports: vec![port], url_at }
    }

    /// Its store URL. Further options can be appended with `&`.
    pub fn url(&self) -> String {
        self.url_through(self.ports[0])
    }

    /// The store URL that reaches it through a proxy on another loopback port.
    pub fn url_through(&self, port: u16) -> String {
        (self.url_at)(port)
    }
}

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
    if let Some(url) = docker::start(name)? {
        return Ok(url);
    }
    let database = match name {
        "embedded" => return scratch_folder(),
        "bigtable" => bigtable(),
        "dynamo" => dynamo(&[]),
        "cassandra" => cassandra(&CassandraOptions::default()),
        "redis" => redis(&[]),
        "redis_cluster" => redis_cluster(),
        _ => valkey(),
    };
    // It runs until this process ends.
    Ok(Box::leak(Box::new(database?)).url())
}

fn scratch_folder() -> Result<String> {
    let folder = tempfile::TempDir::with_prefix("featwatch-store-")?.keep();
    std::mem::forget(at_exit(r#"rm -rf "$0""#, &[folder.as_ref()])?);
    Ok(format!("file://{}?", folder.display()))
}
