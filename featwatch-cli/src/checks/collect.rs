//! Collects the tables that the configuration gives a source.

use anyhow::{Error, Result, ensure};
use featwatch::KVStore;
use featwatch::checks::Config;
use featwatch_server::collect_source;

use crate::context::printable;

/// Collects those named, or with no names all. Returns the failures: a table out of reach must not stop the checks.
pub(super) async fn configured(store: &dyn KVStore, config: &Config, names: &[String]) -> Result<Vec<Error>> {
    ensure!(config.sources().next().is_some(), "--collect needs a table with a source in {}", Config::FILE_NAME);
    let mut failures = Vec::new();
    for (table, source) in config.sources().filter(|(table, _)| names.is_empty() || names.contains(&table.name)) {
        match collect_source(store, config, table, source).await {
            Ok(collection) => {
                eprintln!("{}", printable(&collection.to_string()));
                collection.notes().iter().for_each(|note| eprintln!("note: {}", printable(note)));
            }
            Err(error) => failures.push(Error::new(error).context(format!("cannot collect {}", table.name))),
        }
    }
    Ok(failures)
}
