use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::time::UNIX_EPOCH;

use kvstore_api::{Bytes, Result};

use super::{Listed, Volume, io_error};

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

    fn list(&self, folder: &str, wanted: fn(&str) -> bool) -> Result<Vec<Listed>> {
        let entries = match fs::read_dir(folder) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(Vec::new());
            }
            entries => entries.map_err(io_error)?,
        };
        let mut files = Vec::new();
        for entry in entries {
            let entry = entry.map_err(io_error)?;
            if let Some(name) = entry.file_name().into_string().ok().filter(|name| wanted(name)) {
                let modified = entry.metadata().and_then(|metadata| metadata.modified()).unwrap_or(UNIX_EPOCH);
                let modified_millis = modified.duration_since(UNIX_EPOCH).map_or(0, |age| age.as_millis() as i64);
                files.push(Listed { name, modified_millis });
            }
        }
        Ok(files)
    }
}

fn with_file<T>(path: &str, read: impl FnOnce(&File, u64) -> io::Result<T>) -> Result<T> {
    File::open(path).and_then(|file| read(&file, file.metadata()?.len())).map_err(io_error)
}

fn read(mut file: &File, size: u64, range: &Range<u64>) -> io::Result<Bytes> {
    // Checked first, so that a damaged length cannot ask for more memory than the file has bytes.
    if range.start > range.end || range.end > size {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    let mut bytes = vec![0; (range.end - range.start) as usize];
    file.seek(SeekFrom::Start(range.start))?;
    file.read_exact(&mut bytes)?;
    Ok(bytes.into())
}
