//! Opens a table from its folder or from a metadata file, wherever it has been moved to.

use std::sync::Arc;

use stats_core::Result;

use super::current::{Current, current};
use super::metadata::Metadata;
use super::table::IcebergTable;
use crate::storage::Storage;
use crate::storage::path::{self, Address};

impl IcebergTable {
    /// The table of the metadata file at `location`, and its folder.
    pub(crate) fn of_file(storage: Arc<Storage>, location: &str) -> Result<(Self, String)> {
        let (table, folder) = Self::found(Metadata::read(&storage, location)?, path::split(location).0, storage);
        Ok((Self { is_chosen_version: true, ..table }, folder))
    }

    /// The table whose metadata files lie in `folder`, if any do, and its own folder.
    pub(crate) fn of_metadata_folder(storage: Arc<Storage>, folder: &str) -> Result<Option<(Self, String)>> {
        let Some(Current { metadata, note }) = current(&storage, folder)? else { return Ok(None) };
        let (table, folder) = Self::found(metadata, folder, storage);
        Ok(Some((Self { notes: note.into_iter().collect(), ..table }, folder)))
    }

    /// The table and its folder, given the folder that its metadata file was found in.
    fn found(metadata: Metadata, metadata_folder: &str, storage: Arc<Storage>) -> (Self, String) {
        let (parent, name) = path::split(metadata_folder);
        let list = metadata.current_snapshot().and_then(|snapshot| snapshot.manifest_list.as_deref());
        let in_place = list.is_some_and(|list| Address::of(path::split(list).0) == Address::of(metadata_folder));
        let moved_to = (name == "metadata" && !in_place).then(|| parent.to_owned());
        let folder = if name == "metadata" { parent } else { &metadata.location }.trim_end_matches('/').to_owned();
        let table = Self {
            snapshot_id: metadata.current_snapshot_id,
            metadata: metadata.into(),
            storage,
            moved_to,
            folder_in_catalog: None,
            is_chosen_version: false,
            notes: Vec::new(),
        };
        (table, folder)
    }
}
