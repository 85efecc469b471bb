//! Apache Iceberg, format versions 1 to 3.
//!
//! A scan streams the snapshot's manifests ([`fold`]) and hands each file that they cannot settle to [`data_file`],
//! which turns to its footer and then to its columns. [`checkpoint`] narrows a scan to what has changed.

mod advice;
mod checkpoint;
mod conclusion;
mod data_file;
mod delete_content;
mod delete_index;
mod fold;
mod history;
mod locate;
mod manifest;
mod manifest_list;
mod metadata;
mod metrics;
mod partition;
mod plan;
mod scan;
mod schema;
mod time_column;
mod totals;

use kvstore_api::Result;

pub(crate) use self::conclusion::Scan;
pub(crate) use self::metadata::Metadata;
pub(crate) use self::scan::ScanRequest;
use crate::storage::{Object, Storage, path};

/// A table at one version of its metadata.
pub(crate) struct IcebergTable {
    metadata: Metadata,
    storage: Storage,
    /// The folder that the table has moved to from its recorded location.
    moved_to: Option<String>,
}

impl IcebergTable {
    /// A table that a catalog has found, and that therefore lies where it says.
    pub(crate) fn in_place(metadata: Metadata, storage: Storage) -> Self {
        Self { metadata, storage, moved_to: None }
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
