//! What every kind of catalog must answer.

use kvstore_api::async_trait;
use stats_core::Result;

use crate::iceberg::Metadata;
use crate::storage::grants::{Grants, Renew};

/// Looks up tables. A namespace's levels are joined by dots.
#[async_trait]
pub(super) trait Lookup: Send + Sync {
    /// The names of its Iceberg tables; `None` if there is no such namespace.
    async fn list(&self, namespace: &str) -> Result<Option<Vec<String>>>;

    async fn find(&self, namespace: &str, table: &str) -> Result<Option<Found>>;
}

/// What a catalog knows of a table.
#[cfg_attr(not(feature = "catalogs"), expect(dead_code, reason = "no catalog is compiled in"))]
pub(super) enum Found {
    /// The location of the table's metadata file, and how to read files.
    At(String, Grants),
    /// The metadata itself, how to read files, and how to learn that again.
    Loaded(Box<Metadata>, Grants, Renew),
}

/// The metadata file in the parameters that Glue and Hive keep for a table, if it is an Iceberg table.
#[cfg(feature = "catalogs")]
pub(super) fn metadata_location(parameters: &std::collections::HashMap<String, String>) -> Result<String> {
    let is_iceberg = parameters.get("table_type").is_some_and(|kind| kind.eq_ignore_ascii_case("iceberg"));
    let location = parameters.get("metadata_location").filter(|_| is_iceberg);
    location.cloned().ok_or_else(|| stats_core::Error::invalid("it is not an Iceberg table"))
}
