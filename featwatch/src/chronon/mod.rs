//! Takes over the history in Chronon's own metrics store for Bigtable.

#[cfg(feature = "bigtable")]
mod bigtable;

use kvstore_api::backend::StoreUrl;
use kvstore_api::{KVStore, Progress};
use serde::Serialize;
use stats_core::{Error, Result};

/// What to import, and what to do where it does not fit.
#[derive(Clone, Debug)]
pub struct ImportOptions {
    /// Chronon's Bigtable table, which is its `table_stats_dataset` followed by `_BATCH`.
    pub table: String,
    /// Leave out what the target would not keep, instead of stopping before the first write.
    pub partial: bool,
    /// Replace a value that differs in the target. By default it stays, as it was most likely written since.
    pub overwrite: bool,
}

/// What an import did with each value: a day's null counts, or a schema mapping.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ImportSummary {
    /// The monitored tables in the source.
    pub tables: usize,
    /// Written to the target.
    pub copied: u64,
    /// Already in the target.
    pub unchanged: u64,
    /// Left as the target has them, which is different.
    pub kept: u64,
    /// Outside what the target keeps.
    pub not_stored: u64,
    /// Rows that are neither null counts nor schema mappings, and were left out.
    pub other_rows: u64,
}

/// Copies null counts and schema mappings from the instance at the `bigtable://` URL `source` to `target`.
///
/// It only reads the source, and can be run again. `progress` is told of the rows that have been copied.
#[cfg_attr(not(feature = "bigtable"), expect(unused_variables, reason = "the import needs that backend"))]
pub async fn import(
    source: &str,
    target: &dyn KVStore,
    options: &ImportOptions,
    progress: Progress<'_>,
) -> Result<ImportSummary> {
    if StoreUrl::parse(source)?.scheme() != "bigtable" {
        return Err(Error::invalid("Chronon's history is read from bigtable://project/instance"));
    }
    #[cfg(feature = "bigtable")]
    return bigtable::import(&StoreUrl::parse(source)?, target, options, progress).await;
    #[cfg(not(feature = "bigtable"))]
    return Err(Error::invalid("this build cannot read Bigtable; enable the Cargo feature `bigtable`"));
}
