//! Apache Iceberg, format versions 1 to 3.
//!
//! A snapshot's manifests are the groups of its [`listing`], and their entries stream into the scanner as they are
//! decoded.

mod advice;
mod delete_content;
mod delete_index;
mod entry;
mod history;
mod listing;
mod locate;
mod manifest;
mod manifest_list;
mod metadata;
mod metrics;
mod partition;
mod schema;
mod time_column;

use std::sync::Arc;

use stats_core::{Result, SchemaVersion, TableDescription};
use stats_lake::storage::{Object, Storage, path};
use stats_lake::work::Abandoned;

use self::listing::Manifests;
pub(crate) use self::locate::is_metadata;
pub(crate) use self::metadata::Metadata;
use crate::scan::{Scan, ScanRequest, TableFormat, scan};

/// A table at one version of its metadata.
pub(crate) struct IcebergTable {
    metadata: Metadata,
    storage: Arc<Storage>,
    /// The folder that the table has moved to from its recorded location.
    moved_to: Option<String>,
}

impl TableFormat for IcebergTable {
    fn describe(&self, origin: String) -> Result<TableDescription> {
        Ok(TableDescription { uuid: self.metadata.table_uuid.clone(), origin, names: self.names()? })
    }

    fn scan(self: Arc<Self>, request: &ScanRequest, abandoned: &Abandoned) -> Result<Scan> {
        scan(&Arc::new(Manifests::new(self, request)?), request, abandoned)
    }

    fn schema_versions(&self, recorded: Option<i32>, _scan: &Scan) -> Result<Vec<SchemaVersion>> {
        self.schemas_since(recorded)
    }
}

impl IcebergTable {
    /// A table that a catalog has found, and that therefore lies where it says.
    pub(crate) fn in_place(metadata: Metadata, storage: Storage) -> Self {
        Self { metadata, storage: storage.into(), moved_to: None }
    }

    /// Where a file now is that the metadata knows as `recorded`.
    fn location(&self, recorded: &str) -> String {
        let moved = self.moved_to.as_ref().zip(path::below(recorded, &self.metadata.location));
        moved.map_or_else(|| recorded.to_owned(), |(folder, rest)| format!("{folder}{rest}"))
    }

    /// Reads a file, naming it and `what` it is in any error.
    fn read<T>(&self, what: &str, recorded: &str, read: impl FnOnce(Object) -> Result<T>) -> Result<T> {
        let location = self.location(recorded);
        let result = self.storage.object(&location).and_then(read);
        result.map_err(|error| error.context(format_args!("cannot read the {what} {location}")))
    }
}
