//! An Iceberg table at one version of its metadata, and the way to the files that the metadata names.

use std::sync::Arc;

use stats_core::Result;

use super::metadata::Metadata;
use crate::storage::{Object, Storage, path};

#[derive(Clone)]
pub(crate) struct IcebergTable {
    pub(super) metadata: Arc<Metadata>,
    /// The snapshot that is read. It is the current one, unless another was asked for.
    pub(super) snapshot_id: Option<i64>,
    pub(super) storage: Arc<Storage>,
    /// The folder that the table has moved to from its recorded location.
    pub(super) moved_to: Option<String>,
    /// Where a catalog says that it is, unless that holds credentials.
    pub(crate) folder_in_catalog: Option<String>,
    /// Whether a user has named its metadata file, which then need not be the current one.
    pub(crate) is_chosen_version: bool,
    /// Doubts about whether this is its current version.
    pub(super) notes: Vec<String>,
}

impl IcebergTable {
    /// A table that a catalog has found, and that therefore lies where it says.
    pub(crate) fn in_place(metadata: Metadata, storage: Storage) -> Self {
        let folder_in_catalog = crate::absolute(&metadata.location).ok();
        Self {
            snapshot_id: metadata.current_snapshot_id,
            metadata: metadata.into(),
            storage: storage.into(),
            folder_in_catalog,
            moved_to: None,
            is_chosen_version: false,
            notes: Vec::new(),
        }
    }

    pub(crate) fn updated_millis(&self) -> i64 {
        self.metadata.last_updated_ms
    }

    pub(crate) fn uuid(&self) -> Option<String> {
        self.metadata.table_uuid.clone()
    }

    /// The present location of a file that the metadata knows as `recorded`.
    pub(super) fn location(&self, recorded: &str) -> String {
        let moved = self.moved_to.as_ref().zip(path::below(recorded, &self.metadata.location));
        moved.map_or_else(|| recorded.to_owned(), |(folder, rest)| format!("{folder}{rest}"))
    }

    /// Reads a file, naming it and `what` it is in any error.
    pub(super) fn read<T>(&self, what: &str, recorded: &str, read: impl FnOnce(Object) -> Result<T>) -> Result<T> {
        let location = self.location(recorded);
        let result = self.storage.object(&location).and_then(read);
        result.map_err(|error| error.context(format_args!("cannot read the {what} {location}")))
    }
}
