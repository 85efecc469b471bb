//! Opens a table from its folder or from a metadata file, wherever it has been moved to.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use kvstore_api::{Error, Result};

use super::{IcebergTable, Metadata};
use crate::storage::path::{self, Address};
use crate::storage::{Listed, Storage};

/// How many metadata files are compared when their names do not tell which is current.
const MAX_RIVALS: usize = 20;

impl IcebergTable {
    /// The table at `location`, and its folder.
    pub(crate) fn open(storage: Storage, location: &str) -> Result<(Self, String)> {
        let location = absolute(location)?;
        let is_file = match path::is_remote(&location) {
            true => location.ends_with(".json") || location.ends_with(".gz"),
            false => !std::path::Path::new(&location).is_dir(),
        };
        let (metadata, metadata_folder) = match is_file {
            true => (Metadata::read(&storage, &location)?, path::split(&location).0.to_owned()),
            false => current_in(&storage, &location)?,
        };
        let (parent, name) = path::split(&metadata_folder);
        let list = metadata.current_snapshot().and_then(|snapshot| snapshot.manifest_list.as_deref());
        let in_place = list.is_some_and(|list| Address::of(path::split(list).0) == Address::of(&metadata_folder));
        let moved_to = (name == "metadata" && !in_place).then(|| parent.to_owned());
        let folder = if name == "metadata" { parent } else { &metadata.location }.trim_end_matches('/').to_owned();
        Ok((Self { metadata, storage, moved_to }, folder))
    }
}

/// One spelling for each place, so that a table is recognised however it is named.
fn absolute(location: &str) -> Result<String> {
    let Address { scheme, authority, path } = Address::of(location);
    if authority.contains('@') && matches!(scheme, "s3" | "gs" | "http" | "https") {
        return Err(Error::invalid("a table's location cannot hold credentials; put them in the environment"));
    } else if scheme != "file" {
        return Ok(format!("{scheme}://{authority}{}", path.trim_end_matches('/')));
    }
    let resolved = std::fs::canonicalize(path).map_err(crate::storage::io_error).map_err(|error| {
        let hint = if path.contains('/') { "" } else { " (a name in a catalog needs --catalog)" };
        error.context(format_args!("cannot open the table {location}{hint}"))
    })?;
    resolved.into_os_string().into_string().map_err(|_| Error::invalid(format!("the path of {location} is not UTF-8")))
}

/// The newest metadata of the table in `folder`, and the folder that holds it.
fn current_in(storage: &Storage, folder: &str) -> Result<(Metadata, String)> {
    for folder in [format!("{folder}/metadata"), folder.to_owned()] {
        let files = storage.object(&folder).and_then(|object| object.list(is_metadata));
        let files = files.map_err(|error| error.context(format_args!("cannot list {folder}")))?;
        if let Some(metadata) = newest(storage, &folder, files)? {
            return Ok((metadata, folder));
        }
    }
    Err(Error::invalid(format!("{folder} is not an Iceberg table: it has no metadata/*.metadata.json")))
}

fn is_metadata(name: &str) -> bool {
    !name.starts_with('.') && (name.ends_with(".metadata.json") || name.ends_with(".metadata.json.gz"))
}

/// The number in `v12.metadata.json` or `00012-<uuid>.metadata.json`. A commit's temporary file has none.
fn version(name: &str) -> Option<u64> {
    let stem = name.split('.').next()?;
    let is_bare_uuid = stem.len() == 36 && stem.matches('-').count() == 4;
    stem.trim_start_matches('v').split('-').next().filter(|_| !is_bare_uuid)?.parse().ok()
}

/// That is the highest version, unless the table was recreated in this folder and began counting anew.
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
