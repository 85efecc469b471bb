//! Takes over the history in Chronon's own metrics store for Bigtable.

#[cfg(feature = "bigtable")]
mod bigtable;
mod options;

use kvstore_api::backend::StoreUrl;
use kvstore_api::{KVStore, Progress};
use stats_core::{Error, Result};

pub use self::options::{ImportOptions, ImportSummary};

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
