//! Opens a table from its folder or from a metadata file, wherever it has been moved to.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use stats_core::Result;

use super::metadata::Metadata;
use super::table::IcebergTable;
use crate::storage::path::{self, Address};
use crate::storage::{Listed, Storage};

/// How many metadata files are compared when their names do not tell which is current.
const MAX_RIVALS: usize = 20;

impl IcebergTable {
    /// The table of the metadata file at `location`, and its folder.
    pub(crate) fn of_file(storage: Arc<Storage>, location: &str) -> Result<(Self, String)> {
        Ok(Self::found(Metadata::read(&storage, location)?, path::split(location).0, storage))
    }

    /// The table whose metadata files lie in `folder`, if any do, and its own folder.
    pub(crate) fn of_metadata_folder(storage: Arc<Storage>, folder: &str) -> Result<Option<(Self, String)>> {
        let files = storage.list(folder, is_metadata)?;
        Ok(newest(&storage, folder, files)?.map(|metadata| Self::found(metadata, folder, storage)))
    }

    /// The table and its folder, given the folder that its metadata file was found in.
    fn found(metadata: Metadata, metadata_folder: &str, storage: Arc<Storage>) -> (Self, String) {
        let (parent, name) = path::split(metadata_folder);
        let list = metadata.current_snapshot().and_then(|snapshot| snapshot.manifest_list.as_deref());
        let in_place = list.is_some_and(|list| Address::of(path::split(list).0) == Address::of(metadata_folder));
        let moved_to = (name == "metadata" && !in_place).then(|| parent.to_owned());
        let folder = if name == "metadata" { parent } else { &metadata.location }.trim_end_matches('/').to_owned();
        (Self { metadata, storage, moved_to }, folder)
    }
}

pub(crate) fn is_metadata(name: &str) -> bool {
    !name.starts_with('.') && (name.ends_with(".metadata.json") || name.ends_with(".metadata.json.gz"))
}

/// The number in `v12.metadata.json` or `00012-<uuid>.metadata.json`. The temporary file of a commit has none.
fn version(name: &str) -> Option<u64> {
    let stem = name.split('.').next()?;
    let is_bare_uuid = stem.len() == 36 && stem.matches('-').count() == 4;
    stem.trim_start_matches('v').split('-').next().filter(|_| !is_bare_uuid)?.parse().ok()
}

/// The current one of the metadata `files`. It has the highest version, unless the table was recreated in this folder
/// and began counting anew. So files that share a version, and the one written last, are read and compared too.
fn newest(storage: &Storage, folder: &str, mut files: Vec<Listed>) -> Result<Option<Metadata>> {
    files.sort_by_cached_key(|file| Reverse((version(&file.name), file.name.clone())));
    let Some(highest) = files.first() else { return Ok(None) };
    let ties = files.chunk_by(|a, b| version(&a.name) == version(&b.name)).filter(|tie| tie.len() > 1);
    let last_written = files.iter().min_by_key(|file| Reverse(file.modified_millis));
    let rivals = ties.flatten().take(MAX_RIVALS).chain(last_written).filter(|file| file.name != highest.name);

    let read = |file: &Listed| Metadata::read(storage, &format!("{folder}/{}", file.name));
    let mut candidates = vec![(version(&highest.name), read(highest)?)];
    // A rival that cannot be read is what a failed commit left behind.
    candidates.extend(rivals.filter_map(|file| Some((version(&file.name), read(file).ok()?))));
    candidates.sort_by_key(|(version, metadata)| (*version, metadata.last_updated_ms));
    let tables: BTreeMap<_, _> = candidates.into_iter().map(|(_, table)| (table.table_uuid.clone(), table)).collect();
    Ok(tables.into_values().max_by_key(|table| table.last_updated_ms))
}
