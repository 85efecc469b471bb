//! The local file system.

use std::fs::{self, DirEntry, File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::time::UNIX_EPOCH;

use bytes::Bytes;
use stats_core::{Error, Result};

use super::error::io_error;
use super::path;
use super::volume::{Listed, Volume};
use super::walk::walk_folders;

pub(super) struct FileSystem;

impl Volume for FileSystem {
    fn stream(&self, path: &str) -> Result<Box<dyn Read + Send>> {
        Ok(Box::new(File::open(path).map_err(io_error)?))
    }

    fn tail(&self, path: &str, length: u64) -> Result<(u64, Bytes)> {
        with_file(path, |file, size| Ok((size, read(file, size, &(size.saturating_sub(length)..size))?)))
    }

    fn ranges(&self, path: &str, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        with_file(path, |file, size| ranges.iter().map(|range| read(file, size, range)).collect())
    }

    fn spare_bytes(&self) -> u64 {
        2 << 10
    }

    fn list(&self, folder: &str, wanted: fn(&str) -> bool) -> Result<Vec<Listed>> {
        let mut files = Vec::new();
        for entry in entries(folder)? {
            let entry = entry.map_err(io_error)?;
            if let Some(name) = entry.file_name().into_string().ok().filter(|name| wanted(name)) {
                files.extend(if_present(entry.metadata())?.map(|metadata| listed(name, &metadata)));
            }
        }
        Ok(files)
    }

    fn file(&self, path: &str) -> Result<Option<Listed>> {
        let metadata = if_present(fs::metadata(path))?.filter(|metadata| !metadata.is_dir());
        Ok(metadata.map(|metadata| listed(path::split(path).1.to_owned(), &metadata)))
    }

    fn has_files(&self, folder: &str) -> Result<bool> {
        Ok(entries(folder)?.next().is_some())
    }

    fn walk(&self, folder: &str, entered: fn(&str) -> bool) -> Result<Vec<Listed>> {
        walk_folders(String::new(), |prefix| {
            children(folder, &prefix, entered).map_err(|error| error.context(format_args!("in /{prefix}")))
        })
    }

    #[cfg(feature = "delta")]
    fn store(&self, _folder: &str) -> Result<std::sync::Arc<dyn object_store::ObjectStore>> {
        Ok(std::sync::Arc::new(object_store::local::LocalFileSystem::new()))
    }
}

/// The files in the folder `prefix` below `root`, and the prefixes of the folders there to enter. Links are followed.
fn children(root: &str, prefix: &str, entered: fn(&str) -> bool) -> Result<(Vec<Listed>, Vec<String>)> {
    let mut files = Vec::new();
    let mut folders = Vec::new();
    for entry in entries(&format!("{root}/{prefix}"))? {
        let entry = entry.map_err(io_error)?;
        let name = entry.file_name().into_string();
        let name = name.map_err(|name| Error::invalid(format!("the name {name:?} is not UTF-8")))?;
        let path = format!("{prefix}{name}");
        let is_entered = entered(&name);
        let is_link = is_entered && entry.file_type().is_ok_and(|kind| kind.is_symlink());
        match if_present(if is_link { fs::metadata(entry.path()) } else { entry.metadata() })? {
            // It may have been a data file, whose loss concerns only its own period.
            None if is_link && !name.contains('=') => {
                files.extend(if_present(entry.metadata())?.map(|link| listed(path, &link)));
            }
            None if is_link => return Err(Error::invalid(format!("the link {name} leads nowhere"))),
            Some(found) if found.is_dir() && is_link && is_loop(&entry.path()) => {
                return Err(Error::invalid(format!("the link {name} leads back to a folder around it")));
            }
            Some(found) if found.is_dir() && is_entered => folders.push(path + "/"),
            Some(found) if found.is_file() => files.push(listed(path, &found)),
            Some(found) => files.push(Listed { size: 0, ..listed(path, &found) }),
            None => {}
        }
    }
    Ok((files, folders))
}

fn is_loop(link: &Path) -> bool {
    let target = link.canonicalize().ok();
    link.ancestors().skip(1).any(|around| around.canonicalize().ok() == target)
}

fn entries(folder: &str) -> Result<impl Iterator<Item = io::Result<DirEntry>> + use<>> {
    Ok(if_present(fs::read_dir(folder))?.into_iter().flatten())
}

/// Turns "not found" into `None`, because what was listed may be gone a moment later.
fn if_present<T>(result: io::Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        result => result.map(Some).map_err(io_error),
    }
}

fn listed(name: String, metadata: &Metadata) -> Listed {
    let modified = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
    let version = modified.as_nanos() as u64 ^ metadata.len().rotate_left(32);
    Listed { name, size: metadata.len(), modified_millis: modified.as_millis() as i64, version }
}

fn with_file<T>(path: &str, read: impl FnOnce(&File, u64) -> io::Result<T>) -> Result<T> {
    File::open(path).and_then(|file| read(&file, file.metadata()?.len())).map_err(io_error)
}

pub(super) fn read(mut file: &File, size: u64, range: &Range<u64>) -> io::Result<Bytes> {
    // Checked first, so that a damaged length cannot ask for more memory than the file has bytes.
    if range.start > range.end || range.end > size {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    let mut bytes = vec![0; (range.end - range.start) as usize];
    file.seek(SeekFrom::Start(range.start))?;
    file.read_exact(&mut bytes)?;
    Ok(bytes.into())
}
