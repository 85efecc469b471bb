//! Collects the tables that the configuration gives a source, for the schedule and for `check --collect`.

use std::collections::HashSet;
use std::time::Duration;

use featwatch::checks::{Config, TableConfig};
use featwatch::tables::profile::ProfileOptions;
use featwatch::tables::{Catalog, CollectOptions, Collection, Depth, ScanOptions, Table};
use featwatch::{Error, KVStore, Result};
use tokio::time::timeout;

/// A source that never answers must not end the checks of all the others.
const COLLECT_TIMEOUT: Duration = Duration::from_secs(3600);

/// Collects the tables with these `names`, or with none all, for as long as `goes_on`, and tells `collected` of each.
/// Returns the failures, none of which stops the other tables.
pub async fn collect_sources(
    store: &dyn KVStore,
    config: &Config,
    names: &[String],
    goes_on: impl Fn() -> bool,
    collected: impl Fn(Collection),
) -> Vec<Error> {
    let with_own_source: HashSet<_> = config.sources().map(|(entry, _)| &entry.name).collect();
    let mut failures = Vec::new();
    for (entry, source) in config.sources() {
        if !goes_on() || !names.is_empty() && !names.iter().any(|name| entry.matches(name)) {
            continue;
        }
        let mut fail = |name: &str, error: Error| failures.push(error.context(format_args!("cannot collect {name}")));
        let (catalog, tables) = match in_time(resolve(entry, source)).await {
            Ok(found) => found,
            Err(error) => {
                fail(&entry.name, error);
                continue;
            }
        };
        for (name, source) in tables {
            let has_other_entry = entry.is_for_many() && with_own_source.contains(&name);
            if has_other_entry || !goes_on() || !names.is_empty() && !names.contains(&name) {
                continue;
            }
            let collection = in_time(async {
                let table = match &catalog {
                    Some(catalog) => catalog.table(&source).await?,
                    None => Table::open(&source).await?,
                };
                table.collect(store, &options(config, &name)).await
            });
            match collection.await {
                Ok(collection) => collected(collection),
                Err(error) => fail(&name, error),
            }
        }
    }
    failures
}

async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(COLLECT_TIMEOUT, work).await.unwrap_or_else(|_| Err(Error::unavailable("it took more than an hour")))
}

/// An entry's catalog, and the name and source of each of its tables.
async fn resolve(entry: &TableConfig, source: &str) -> Result<(Option<Catalog>, Vec<(String, String)>)> {
    let mut tables = vec![(entry.name.clone(), source.to_owned())];
    let Some(variable) = &entry.catalog_env else { return Ok((None, tables)) };
    let unset = |_| Error::invalid(format!("the environment variable {variable} is not set"));
    let catalog = Catalog::connect(&std::env::var(variable).map_err(unset)?).await?;
    if entry.is_for_many() {
        let names = catalog.tables(source).await?.into_iter().flatten().filter(|name| entry.matches(name));
        tables = names.map(|name| (name.clone(), name)).collect();
        if tables.is_empty() {
            return Err(Error::invalid(format!("the catalog has no such table in a namespace {source}")));
        }
    }
    Ok((Some(catalog), tables))
}

/// Reads as much of a table as its rules need.
fn options(config: &Config, name: &str) -> CollectOptions {
    let depth = match (config.is_metadata_only(name), config.needs_ranges(name)) {
        (true, _) => Depth::Metadata,
        (false, true) => Depth::ExactRanges,
        (false, false) => Depth::Counts,
    };
    let scan =
        ScanOptions { time_column: config.time_column(name).map(str::to_owned), depth, ..ScanOptions::default() };
    let profile = (config.profiles(name) && !config.is_metadata_only(name)).then(|| profile_options(config, name));
    CollectOptions { name: Some(name.to_owned()), replace: false, scan, profile, ..CollectOptions::default() }
}

/// How to profile the table of this name in the store. Without a configuration, its frequent values are left alone.
pub fn profile_options(config: &Config, table: &str) -> ProfileOptions {
    let columns = config.frequent_values(table);
    ProfileOptions { frequent_values: (!columns.is_empty()).then_some(columns) }
}
