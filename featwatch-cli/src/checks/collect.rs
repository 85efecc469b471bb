//! Collects the tables that the configuration gives a source.

use anyhow::{Error, Result, ensure};
use featwatch::KVStore;
use featwatch::checks::Config;
use featwatch::tables::Collection;
use featwatch_server::collect_sources;

use crate::context::printable;

/// Collects those named, or with no names all. Returns the failures: a table out of reach must not stop the checks.
pub(super) async fn configured(store: &dyn KVStore, config: &Config, names: &[String]) -> Result<Vec<Error>> {
    ensure!(config.sources().next().is_some(), "--collect needs a table with a source in {}", Config::FILE_NAME);
    let print = |collection: Collection| {
        eprintln!("{}", printable(&collection.to_string()));
        collection.notes().iter().for_each(|note| eprintln!("note: {}", printable(note)));
    };
    Ok(collect_sources(store, config, names, || true, print).await.into_iter().map(Error::new).collect())
}
