//! A folder's files as they were listed, and the reading of their columns.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use stats_core::{Error, Result};

use super::columns::{Columns, Recency};
use super::files::Files;
use super::staging::Destination;
use crate::files::{is_damage, reading_data_file};
use crate::parquet::{NO_FOOTER, Naming, ParquetFile};
use crate::storage::{Listed, Storage, path};
use crate::threads::for_each_on_demand;
use crate::work::{Abandoned, file_threads};

/// The number of files that a first guess at the columns is made from, besides the newest.
const SAMPLED_FILES: usize = 8;
/// A file without a footer is taken to be still open for this long after it was last written to.
const WRITING_TIME: Duration = Duration::from_secs(600);

/// A folder of Parquet files. A `position` is that of a file in [`Files::data`].
#[derive(Clone)]
pub(crate) struct Folder {
    pub(crate) location: String,
    pub(super) storage: Arc<Storage>,
    pub(super) files: Files,
    /// The table that the files are meant to join, if they are only staged.
    pub(super) destination: Option<Destination>,
}

impl Folder {
    pub(crate) fn open(storage: Arc<Storage>, location: &str) -> Result<Self> {
        let files = Files::list(&storage, location)?;
        Ok(Self { location: location.to_owned(), storage, files, destination: None })
    }

    /// A table of one `file` in the folder at `location`.
    pub(crate) fn of_file(storage: Arc<Storage>, location: &str, file: Listed) -> Self {
        Self { location: location.to_owned(), storage, files: Files::only(file), destination: None }
    }

    pub(crate) fn is_in_memory(&self) -> bool {
        self.storage.is_in_memory()
    }

    pub(super) fn is_remote(&self) -> bool {
        path::is_remote(&self.location)
    }

    pub(super) fn location_of(&self, position: usize) -> String {
        format!("{}/{}", self.location, self.files.data[position].path)
    }

    pub(super) fn position_of(&self, path: &str) -> Option<usize> {
        self.files.data.binary_search_by(|data| data.path.as_str().cmp(path)).ok()
    }

    pub(super) fn recency(&self, position: usize) -> Recency {
        (self.files.data[position].file.modified_millis, position)
    }

    /// Turns the error of a file that is still being written into `None`. An object store never shows such a file.
    pub(super) fn unless_unfinished(
        &self,
        position: usize,
        opened: Result<ParquetFile>,
    ) -> Result<Option<ParquetFile>> {
        let is_unfinished = || {
            let millis = self.files.data[position].file.modified_millis.max(0) as u64;
            let modified = SystemTime::UNIX_EPOCH + Duration::from_millis(millis);
            let is_recent = modified.elapsed().unwrap_or_default() < WRITING_TIME;
            let first_bytes = || self.storage.object(&self.location_of(position))?.range(0..4);
            is_recent && !self.is_remote() && first_bytes().is_ok_and(|bytes| bytes == b"PAR1"[..])
        };
        match opened {
            Err(error) if error == Error::invalid(NO_FOOTER) && is_unfinished() => Ok(None),
            opened => opened.map(Some),
        }
    }

    /// Adds the columns of the files at `positions` to `seen`. It passes over a damaged file, which the scan reports. But
    /// if no file of the folder can be read, nothing is known of its columns, and that is an error.
    pub(super) fn note_columns(&self, positions: &[usize], seen: &Mutex<Columns>, abandoned: &Abandoned) -> Result<()> {
        let damage = self.note_readable(positions, seen, abandoned)?;
        if !seen.lock().is_empty() {
            Ok(())
        } else if positions.len() < self.files.data.len() {
            self.note_columns(&(0..self.files.data.len()).collect::<Vec<_>>(), seen, abandoned)
        } else {
            Err(damage.unwrap_or_else(|| Error::unavailable(format!("no file in {} is finished yet", self.location))))
        }
    }

    /// Gives the error of one of the damaged files.
    fn note_readable(
        &self,
        positions: &[usize],
        seen: &Mutex<Columns>,
        abandoned: &Abandoned,
    ) -> Result<Option<Error>> {
        let damage = OnceLock::new();
        let naming = Naming::by_name(Vec::new());
        let read = |(): &mut (), position: &usize| {
            abandoned.check()?;
            let location = self.location_of(*position);
            let noted = reading_data_file(&location, || {
                let opened = ParquetFile::open(self.storage.object(&location)?, &naming, 0);
                if let Some(parquet) = self.unless_unfinished(*position, opened)? {
                    seen.lock().note(parquet.schema(), self.recency(*position));
                }
                Ok(())
            });
            match noted {
                Err(error) if is_damage(&error) => _ = damage.set(error),
                other => other?,
            }
            Ok(())
        };
        for_each_on_demand(positions.iter(), file_threads(self.is_remote()), || (), read)?;
        Ok(damage.into_inner())
    }

    /// The newest file, and those of the `witnesses` that are left. Without witnesses, a few files spread over all.
    pub(super) fn files_to_guess_from(&self, witnesses: Option<&[String]>) -> Vec<usize> {
        let all = 0..self.files.data.len();
        let mut positions: Vec<_> = match witnesses {
            Some(paths) => paths.iter().filter_map(|path| self.position_of(path)).collect(),
            None => all.clone().step_by(all.len().div_ceil(SAMPLED_FILES)).collect(),
        };
        let newest = all.max_by_key(|position| self.recency(*position));
        positions.extend(newest.filter(|newest| !positions.contains(newest)));
        positions
    }
}
