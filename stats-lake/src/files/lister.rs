//! What every format must answer about the parts and files of a table.

use std::fmt;

use stats_core::{Result, Scalar};

use super::entry::Partition;
use super::live_file::StoredFile;
use super::outline::Outline;
use crate::field::Field;
use crate::parquet::ParquetFile;

/// The smallest piece of a listing that can be read by itself: an Iceberg manifest, or in other formats one file.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    /// A hash that stays the same for as long as the part lists the same files. It is stored, so its recipe must never
    /// change.
    pub identity: u64,
    /// Whether it lists delete files rather than data files.
    pub has_deletes: bool,
    /// None of its files has a lower sequence number.
    pub min_sequence_number: i64,
    /// None of its files has a higher sequence number.
    pub max_sequence_number: i64,
}

/// What came of opening a data file.
pub enum Opened {
    /// Its footer has been read.
    Parquet(ParquetFile),
    /// It belongs to the table, but its rows cannot be read.
    Unreadable(Unreadable),
}

/// Why the rows of a data file cannot be read, although nothing is damaged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unreadable {
    /// It, or one of its delete files, is not in Parquet.
    OtherFormat,
    /// The table's columns cannot be recognised in it.
    UnknownColumns,
    /// It is still being written.
    Unfinished,
}

/// One format's side of a [`Listing`](crate::Listing), whose methods of the same names describe these.
pub(crate) trait Lister: Send + Sync {
    fn outline(&self) -> &Outline;

    fn part_count(&self) -> usize;

    fn part(&self, position: usize) -> Part;

    fn with_partition(&self, _position: usize, _visit: &mut dyn FnMut(&dyn Partition)) {}

    fn sample_values(&self, field: &Field, enough: usize) -> Result<Vec<Scalar<'static>>>;

    fn open(&self, file: &StoredFile) -> Result<Opened> {
        self.outline().open_parquet(&file.location).map(Opened::Parquet)
    }
}

impl fmt::Debug for Opened {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Parquet(_) => f.write_str("Parquet(..)"),
            Self::Unreadable(reason) => f.debug_tuple("Unreadable").field(reason).finish(),
        }
    }
}
