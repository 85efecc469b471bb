//! One file of a source, before it is opened.

use std::fs::{File, Metadata};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use arrow_array::RecordBatchReader;
use parking_lot::Mutex;
use stats_core::Result;
use stats_lake::partition_values;
use stats_lake::storage::{Listed, Object, Storage, io_error, path};
use xxhash_rust::xxh3::xxh3_64;

use super::input::InputFile;
use super::source::unreadable;
use super::table::TableFile;
use crate::ingest::folder_fields::FolderValues;
use crate::ingest::intake::failed_reading;
use crate::storage::Place;

pub(super) struct SourceFile {
    /// As the user would write it.
    pub name: String,
    pub place: Option<Place>,
    /// In bytes. It is a guess for a table's file.
    pub size: u64,
    pub folder_values: FolderValues,
    pub access: Access,
}

pub(super) enum Access {
    Local(PathBuf),
    Remote(Object),
    InTable(TableFile),
    /// All that a pipe gave.
    Spooled(Arc<InputFile>),
    /// They are taken out when they are read.
    Batches(Mutex<Option<Box<dyn RecordBatchReader + Send>>>),
}

impl SourceFile {
    /// One that cannot be found again.
    pub(super) fn without_place(name: &str, access: Access) -> Self {
        Self { name: name.to_owned(), place: None, size: u64::MAX, folder_values: Vec::new(), access }
    }

    /// `resolved` is `path` made absolute, and without links.
    pub(super) fn local(path: &Path, resolved: &Path, metadata: &Metadata) -> Self {
        let location = resolved.to_string_lossy().into_owned();
        let place = Place { location, version: local_version(metadata), table: None, is_gone: false };
        Self::at(path.display().to_string(), place, metadata.len(), Access::Local(path.to_owned()))
    }

    pub(super) fn remote(storage: &Storage, location: String, listed: &Listed) -> Result<Self> {
        let access = Access::Remote(storage.object(&location)?);
        let place = Place { location: location.clone(), version: Some(listed.version), table: None, is_gone: false };
        Ok(Self::at(location, place, listed.size, access))
    }

    fn at(name: String, place: Place, size: u64, access: Access) -> Self {
        let folder_values = partition_values(path::split(&name).0).collect();
        Self { name, place: Some(place), size, folder_values, access }
    }

    pub(super) fn location(&self) -> Option<&str> {
        self.place.as_ref().map(|place| place.location.as_str())
    }

    pub(super) fn folder(&self) -> Option<&str> {
        self.location().map(|location| path::split(location).0)
    }

    pub(super) fn table(&self) -> Option<u64> {
        self.place.as_ref()?.table
    }

    /// Whether it has surely not been written since it was seen at `place`.
    pub(super) fn is_as_at(&self, place: &Place) -> bool {
        place.version.is_some() && self.place.as_ref() == Some(place)
    }

    /// This blocks. A remote file is first copied to the temporary folder.
    pub(super) fn open(&self) -> Result<Arc<InputFile>> {
        let local = |path: &Path, may_grow| {
            let opened = File::open(path).and_then(|file| InputFile::new(file, may_grow));
            opened.map_err(|error| unreadable(&self.name, error))
        };
        let remote = |object: &Object| download(object).map_err(|error| failed_reading(&self.name, &error));
        Ok(Arc::new(match &self.access {
            Access::Local(path) => local(path, true)?,
            // A bucket refuses to give any range of an empty object.
            Access::Remote(_) if self.size == 0 => InputFile::spool(std::io::empty()).map_err(io_error)?,
            Access::Remote(object) => remote(object)?,
            Access::InTable(file) => match self.location().and_then(path::local) {
                Some(path) => local(path, false)?,
                None => remote(&file.object()?)?,
            },
            Access::Spooled(input) => return Ok(input.clone()),
            Access::Batches(_) => return Err(unreadable(&self.name, "Arrow batches are no file")),
        }))
    }
}

fn download(object: &Object) -> Result<InputFile> {
    InputFile::spool(object.stream()?).map_err(io_error)
}

/// `None` for a file that was written so lately that another write could still get the same time.
pub(super) fn local_version(metadata: &Metadata) -> Option<u64> {
    let modified = metadata.modified().ok()?.duration_since(UNIX_EPOCH).unwrap_or_default();
    let changed = last_change(metadata).unwrap_or(modified);
    // Some file systems count in whole seconds, or in twos.
    let tick = if changed.subsec_nanos() == 0 { Duration::from_secs(2) } else { Duration::from_millis(10) };
    let now = SystemTime::now().duration_since(UNIX_EPOCH).ok()?;
    let numbers = [metadata.len(), modified.as_nanos() as u64, changed.as_nanos() as u64];
    (now.abs_diff(changed) > tick).then(|| xxh3_64(numbers.map(u64::to_le_bytes).as_flattened()))
}

/// Unlike the time of modification, a program cannot set it back.
#[cfg(unix)]
fn last_change(metadata: &Metadata) -> Option<Duration> {
    use std::os::unix::fs::MetadataExt;
    Some(Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?))
}

#[cfg(not(unix))]
fn last_change(_metadata: &Metadata) -> Option<Duration> {
    None
}
