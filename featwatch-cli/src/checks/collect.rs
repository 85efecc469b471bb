//! Collects the tables that the configuration gives a source.

use anyhow::{Context, Error, Result, ensure};
use featwatch::KVStore;
use featwatch::checks::{Config, TableConfig};
use featwatch::tables::{Catalog, CollectOptions, Collection, Depth, ScanOptions, Table};

use crate::context::printable;

/// Collects those named, or with no names all. Returns the failures: a table out of reach must not stop the checks.
pub(super) async fn configured(store: &dyn KVStore, config: &Config, names: &[String]) -> Result<Vec<Error>> {
    ensure!(config.sources().next().is_some(), "--collect needs a table with a source in {}", Config::FILE_NAME);
    let mut failures = Vec::new();
    for (table, source) in config.sources().filter(|(table, _)| names.is_empty() || names.contains(&table.name)) {
        match collect(store, config, table, source).await {
            Ok(collection) => {
                eprintln!("{}", printable(&collection.to_string()));
                collection.notes().iter().for_each(|note| eprintln!("note: {}", printable(note)));
            }
            Err(error) => failures.push(error.context(format!("cannot collect {}", table.name))),
        }
    }
    Ok(failures)
}

async fn collect(store: &dyn KVStore, config: &Config, table: &TableConfig, source: &str) -> Result<Collection> {
    let opened = match &table.catalog_env {
        Some(variable) => {
            let url = std::env::var(variable)
                .ok()
                .with_context(|| format!("the environment variable {variable} is not set"))?;
            Catalog::connect(&url).await?.table(source).await?
        }
        None => Table::open(source).await?,
    };
    let depth = match (table.metadata_only, config.needs_ranges(&table.name)) {
        (true, _) => Depth::Manifests,
        (false, true) => Depth::ExactRanges,
        (false, false) => Depth::Counts,
    };
    let scan = ScanOptions { time_column: table.time_column.clone(), depth, progress: None };
    Ok(opened.collect(store, &CollectOptions { name: Some(table.name.clone()), replace: false, scan }).await?)
}
