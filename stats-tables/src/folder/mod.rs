//! A folder of Parquet files, partitioned as Hive does it: `ds=2025-08-01/part-0.parquet`.
//!
//! Nothing but the files' footers says which columns there are. Rather than read them all twice, a scan guesses the
//! [`columns`] from a few, checks each file against the guess as it goes, and starts again if one has more.

mod columns;
mod file_type;
mod files;
mod listing;
mod other_tables;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kvstore_api::{Clock, SystemClock};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use stats_core::{Envelope, Error, Result, TableDescription};
use stats_lake::parquet::{NO_FOOTER, Naming, ParquetFile};
use stats_lake::storage::{Storage, path};
use stats_lake::work::{Abandoned, file_threads, for_each};

use self::columns::Columns;
use self::files::Files;
use self::listing::FolderListing;
use crate::partitioned::PartitionedFile;
use crate::scan::{LiveFile, Scan, ScanRequest, TableFormat, scan};

const CHECKPOINT: Envelope = Envelope::binary("folder checkpoint", 1);
/// The files that a first guess is made from, besides the newest.
const SAMPLED_FILES: usize = 8;
/// A file without a footer is taken to be still open for this long after it was last written to.
const WRITING_TIME: Duration = Duration::from_secs(600);

/// What a folder adds to the scanner's checkpoint.
#[derive(Serialize, Deserialize)]
struct Saved {
    /// The path of a file for each column.
    witnesses: Vec<String>,
    /// The latest time at which a file is known to have been written.
    written: i64,
    scan: Vec<u8>,
}

/// A folder's files as they were listed.
pub(crate) struct Folder {
    location: String,
    storage: Arc<Storage>,
    files: Files,
}

impl Folder {
    pub(crate) fn open(storage: Arc<Storage>, location: &str) -> Result<Self> {
        let files = Files::list(&storage, location)?;
        Ok(Self { location: location.to_owned(), storage, files })
    }

    fn is_remote(&self) -> bool {
        path::is_remote(&self.location)
    }

    fn location_of(&self, file: &PartitionedFile) -> String {
        format!("{}/{}", self.location, file.path)
    }

    fn position_of(&self, path: &str) -> Option<usize> {
        self.files.data.binary_search_by(|file| file.path.as_str().cmp(path)).ok()
    }

    /// `None` in place of the error of a file that is still being written. In an object store none is ever seen.
    fn finished(&self, position: usize, opened: Result<ParquetFile>) -> Result<Option<ParquetFile>> {
        let file = &self.files.data[position];
        let modified = SystemTime::UNIX_EPOCH + Duration::from_millis(file.modified_millis.max(0) as u64);
        let is_unfinished = || {
            let start = || self.storage.object(&self.location_of(file))?.range(0..4);
            let is_recent = modified.elapsed().unwrap_or_default() < WRITING_TIME;
            is_recent && !self.is_remote() && start().is_ok_and(|start| start == b"PAR1"[..])
        };
        match opened {
            Err(error) if error == Error::invalid(NO_FOOTER) && is_unfinished() => Ok(None),
            opened => opened.map(Some),
        }
    }

    /// Adds the columns of the files at `positions`.
    fn sample(&self, positions: &[usize], columns: &Mutex<Columns>, abandoned: &Abandoned) -> Result<()> {
        let naming = Naming::by_name(Vec::new());
        let read = |(): &mut (), position: &usize| {
            abandoned.check()?;
            let location = self.location_of(&self.files.data[*position]);
            LiveFile::reading_at(&location, || {
                let opened = ParquetFile::open(self.storage.object(&location)?, &naming, 0);
                if let Some(parquet) = self.finished(*position, opened)? {
                    columns.lock().note(parquet.schema(), self.age(*position));
                }
                Ok(())
            })
        };
        for_each(positions.iter(), file_threads(self.is_remote()), || (), read)
    }

    fn age(&self, position: usize) -> columns::Age {
        (self.files.data[position].modified_millis, position)
    }

    /// The files to guess the columns from: the newest, and those of the `witnesses` that are left or else a few.
    fn first_guess(&self, witnesses: Option<Vec<String>>) -> Vec<usize> {
        let all = 0..self.files.data.len();
        let mut positions: Vec<_> = match witnesses {
            Some(paths) => paths.iter().filter_map(|path| self.position_of(path)).collect(),
            None => all.clone().step_by(all.len().div_ceil(SAMPLED_FILES)).collect(),
        };
        positions.extend(all.max_by_key(|position| self.age(*position)).filter(|new| !positions.contains(new)));
        positions
    }
}

impl TableFormat for Folder {
    fn describe(&self, origin: String) -> Result<TableDescription> {
        Ok(TableDescription { origin, ..TableDescription::default() })
    }

    /// The checkpoint also names a file for each column. While that is there, so is the column; and if the guess has
    /// fewer columns than the last scan found, the scanner reads every file again.
    fn scan(self: Arc<Self>, request: &ScanRequest, abandoned: &Abandoned) -> Result<Scan> {
        let saved = request.checkpoint.as_deref().and_then(|bytes| CHECKPOINT.read(bytes).ok());
        let (witnesses, last_written, checkpoint) = match saved {
            Some(Saved { witnesses, written, scan }) => (Some(witnesses), Some(written), Some(scan)),
            None => (None, None, None),
        };
        // Deleting the newest file must not date the table before its last collection.
        let last_written = last_written.map(|last| last.min(SystemClock.now_millis()));
        let written = self.files.data.iter().map(|file| file.modified_millis).chain(last_written).max().unwrap_or(0);
        let request = &ScanRequest {
            options: request.options.clone(),
            window: request.window.clone(),
            checkpoint,
            last_time_column: request.last_time_column.clone(),
            ..*request
        };
        let columns = Arc::new(Mutex::new(Columns::default()));
        self.sample(&self.first_guess(witnesses), &columns, abandoned)?;
        if request.options.time_column.is_some() && FolderListing::new(&self, &columns, request, written).is_err() {
            // The column that was asked for may be in other files.
            self.sample(&(0..self.files.data.len()).collect::<Vec<_>>(), &columns, abandoned)?;
        }
        loop {
            let listing = Arc::new(FolderListing::new(&self, &columns, request, written)?);
            let found = scan(&listing, request, abandoned);
            if listing.finish() {
                let mut found = found?;
                let witnesses = columns.lock().witnesses();
                if witnesses.is_empty() {
                    return Err(Error::unavailable(format!("no file in {} is finished yet", self.location)));
                }
                let witnesses = witnesses.into_iter().map(|position| self.files.data[position].path.clone()).collect();
                let save =
                    |scan| Ok::<_, stats_core::Error>(Vec::from(CHECKPOINT.seal(&Saved { witnesses, written, scan })));
                found.checkpoint = found.checkpoint.take().map(save).transpose()?;
                return Ok(found);
            }
        }
    }
}
