//! A data file of a table, with all that it takes to read its live rows.

use std::fmt;

use roaring::RoaringTreemap;
use stats_core::{Error, ErrorKind, Result, Scalar};

use crate::field::Field;
use crate::parquet::{ParquetFile, Source};
use crate::work::without_panic;

/// Where a data file lies, and the values that its partition gives it.
#[derive(Clone, Debug)]
pub struct StoredFile {
    /// A path or URL.
    pub location: String,
    /// Iceberg's data files may also be in ORC or Avro, which cannot be read.
    pub is_parquet: bool,
    /// The field id and value of each column that it is partitioned by. The file itself may lack these columns. Folders
    /// and Delta tables give every value as text.
    pub partition_values: Vec<(i32, Option<Scalar<'static>>)>,
}

/// The deletes that apply to one data file. Rows are deleted either by their position or by their values.
pub trait Deletes: Send + Sync {
    /// A hash that changes with the deletes, unless the file's identity does. It is stored, so its recipe must never
    /// change.
    fn fingerprint(&self) -> u64;

    /// The number of deleted rows, if the table's metadata gives it.
    fn stated_count(&self) -> Option<u64>;

    /// Reads the positions of the rows that are deleted by their position.
    fn positions(&self) -> Result<RoaringTreemap>;

    /// Whether all the delete files are in a format that can be read.
    fn are_readable(&self) -> bool {
        true
    }

    /// Whether some rows are deleted by their values.
    fn match_values(&self) -> bool {
        false
    }

    /// Adds the positions of the rows that are deleted by their values to `deleted`.
    fn add_matches(&self, _file: &StoredFile, _parquet: &ParquetFile, _deleted: &mut RoaringTreemap) -> Result<()> {
        Ok(())
    }
}

/// A data file that belongs to the table's current version.
pub struct LiveFile {
    /// Where it lies.
    pub stored: StoredFile,
    /// As [`Entry::identity`](super::Entry::identity).
    pub identity: u64,
    /// As [`Entry::sequence_number`](super::Entry::sequence_number).
    pub sequence_number: i64,
    /// As [`Entry::snapshot_id`](super::Entry::snapshot_id).
    pub snapshot_id: Option<i64>,
    /// The number of its rows, deleted ones included, if the table's metadata says.
    pub rows: Option<u64>,
    /// The deletes that apply to it, if any do.
    pub deletes: Option<Box<dyn Deletes>>,
}

/// Runs `read`, naming the data file at `location` in any error. A panic of the decoder becomes such an error too.
pub fn reading_data_file<T>(location: &str, read: impl FnOnce() -> Result<T>) -> Result<T> {
    without_panic(read).map_err(|error| error.context(format_args!("cannot read the data file {location}")))
}

/// Whether an error in reading a file is about that one file: it is missing, damaged or forbidden. Any other error is an
/// outage, which would hit the next file too.
pub fn is_damage(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::PermissionDenied)
}

impl StoredFile {
    /// The value that its partition gives to `field`, where `Some(None)` is null.
    pub fn partition_value(&self, field: &Field) -> Option<Option<&Scalar<'static>>> {
        self.partition_values.iter().find(|(id, _)| *id == field.id).map(|(_, value)| value.as_ref())
    }

    /// Where a column's values come from: from the partition, or else from `parquet`, which must be this file.
    pub fn source(&self, parquet: &ParquetFile, field: &Field) -> Result<Source> {
        match self.partition_value(field) {
            Some(value) => Ok(Source::Constant(value.cloned())),
            None => parquet.source(field),
        }
    }

    /// The [`Self::source`] of each of `fields`.
    pub fn sources<'f>(
        &self,
        parquet: &ParquetFile,
        fields: impl IntoIterator<Item = &'f Field>,
    ) -> Result<Vec<Source>> {
        fields.into_iter().map(|field| self.source(parquet, field)).collect()
    }
}

impl LiveFile {
    /// [`reading_data_file`] for this file.
    pub fn reading<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        reading_data_file(&self.stored.location, read)
    }

    /// Whether it has no delete files in a format that cannot be read.
    pub fn has_readable_deletes(&self) -> bool {
        self.deletes.as_ref().is_none_or(|deletes| deletes.are_readable())
    }

    /// The rows that are deleted by their position. Finding them does not open the data file.
    pub fn deleted_positions(&self) -> Result<RoaringTreemap> {
        let mut deleted = self.deletes.as_ref().map(|deletes| deletes.positions()).transpose()?.unwrap_or_default();
        deleted.remove_range(self.rows.unwrap_or(u64::MAX)..);
        Ok(deleted)
    }

    /// Checks that `parquet` is the file that was listed, and adds the rows deleted by their values to `deleted`.
    pub fn complete_deletes(&self, parquet: &ParquetFile, deleted: &mut RoaringTreemap) -> Result<()> {
        let rows = parquet.rows();
        if let Some(listed) = self.rows.filter(|listed| *listed != rows) {
            return Err(Error::invalid(format!("it has {rows} rows, but the table's metadata says {listed}")));
        }
        deleted.remove_range(rows..);
        self.deletes.as_ref().map_or(Ok(()), |deletes| deletes.add_matches(&self.stored, parquet, deleted))
    }
}

impl fmt::Debug for LiveFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LiveFile").field("stored", &self.stored).field("rows", &self.rows).finish_non_exhaustive()
    }
}
