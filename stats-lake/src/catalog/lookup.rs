//! What every kind of catalog must answer.

use kvstore_api::async_trait;
use stats_core::Result;

use crate::iceberg::Metadata;
use crate::storage::Properties;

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
    /// The location of the table's metadata file.
    At(String),
    /// The metadata itself, and the properties with which to read the table's files.
    Loaded(Box<Metadata>, Properties),
}
