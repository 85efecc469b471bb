//! A data file of the table, with all it takes to read its live rows.

use std::ops::RangeInclusive;

use roaring::RoaringTreemap;
use stats_core::{Error, Result, Scalar};
use stats_lake::field::Field;
use stats_lake::parquet::{ParquetFile, Source};
use stats_lake::work::without_panic;

use super::Entry;

/// Where a data file lies, and what it does not say itself.
pub(crate) struct StoredFile {
    pub(crate) location: String,
    pub(crate) is_parquet: bool,
    /// The columns that it is partitioned by, with their values.
    pub(crate) constants: Vec<(i32, Option<Scalar<'static>>)>,
}

/// The deletes that apply to one data file.
pub(crate) trait Deletes: Send + Sync {
    /// Changes whenever they do.
    fn fingerprint(&self) -> u64;

    /// The number of deleted rows, if the table's metadata gives it.
    fn stated_count(&self) -> Option<u64>;

    /// The rows that are deleted by their position.
    fn positions(&self) -> Result<RoaringTreemap>;

    fn are_readable(&self) -> bool {
        true
    }

    /// Whether some rows are deleted by their values.
    fn match_values(&self) -> bool {
        false
    }

    /// Adds those rows to `deleted`.
    fn add_matches(&self, _file: &StoredFile, _parquet: &ParquetFile, _deleted: &mut RoaringTreemap) -> Result<()> {
        Ok(())
    }
}

pub(crate) struct LiveFile {
    pub(crate) stored: StoredFile,
    pub(crate) sequence_number: i64,
    /// Before deletes, if the table's metadata says.
    pub(super) rows: Option<u64>,
    pub(super) place: Place,
    pub(super) deletes: Option<Box<dyn Deletes>>,
}

/// What is known of a file's time before it is opened.
#[derive(Clone, Debug)]
pub(super) enum Place {
    /// The start of its period.
    At(i64),
    /// Its rows must tell, and lie within these times.
    Within(RangeInclusive<i64>),
    /// It is in no period. Its time is spelled like this.
    Undated(String),
}

impl Place {
    pub(super) fn times(&self) -> RangeInclusive<i64> {
        match self {
            Self::At(start) => *start..=*start,
            Self::Within(times) => times.clone(),
            Self::Undated(_) => super::NO_PERIODS,
        }
    }
}

impl StoredFile {
    pub(crate) fn source(&self, parquet: &ParquetFile, field: &Field) -> Result<Source> {
        match self.constants.iter().find(|(id, _)| *id == field.id) {
            Some((_, value)) => Ok(Source::Constant(value.clone())),
            None => parquet.source(field),
        }
    }

    pub(crate) fn sources<'f>(
        &self,
        parquet: &ParquetFile,
        fields: impl IntoIterator<Item = &'f Field>,
    ) -> Result<Vec<Source>> {
        fields.into_iter().map(|field| self.source(parquet, field)).collect()
    }
}

impl LiveFile {
    pub(super) fn new(entry: &impl Entry, place: Place, deletes: Option<Box<dyn Deletes>>) -> Self {
        Self { stored: entry.file(), sequence_number: entry.sequence_number(), rows: entry.rows(), place, deletes }
    }

    /// The start of its period; `None` if only its rows can tell.
    pub(crate) fn period(&self) -> Option<i64> {
        if let Place::At(start) = self.place { Some(start) } else { None }
    }

    /// The period starts that it may have rows in.
    pub(crate) fn times(&self) -> RangeInclusive<i64> {
        self.place.times()
    }

    /// Names the file in any error of `read`, and makes one of a decoder's panic.
    pub(crate) fn reading<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        Self::reading_at(&self.stored.location, read)
    }

    /// As [`Self::reading`], for any data file.
    pub(crate) fn reading_at<T>(location: &str, read: impl FnOnce() -> Result<T>) -> Result<T> {
        without_panic(read).map_err(|error| error.context(format_args!("cannot read the data file {location}")))
    }

    pub(super) fn has_readable_deletes(&self) -> bool {
        self.deletes.as_ref().is_none_or(|deletes| deletes.are_readable())
    }

    pub(super) fn deleted_positions(&self) -> Result<RoaringTreemap> {
        let mut deleted = self.deletes.as_ref().map(|deletes| deletes.positions()).transpose()?.unwrap_or_default();
        deleted.remove_range(self.rows.unwrap_or(u64::MAX)..);
        Ok(deleted)
    }

    /// Checks that `parquet` is the file that was listed, and adds the rows deleted by their values to `deleted`.
    pub(super) fn complete_deletes(&self, parquet: &ParquetFile, deleted: &mut RoaringTreemap) -> Result<()> {
        let rows = parquet.rows();
        if let Some(listed) = self.rows.filter(|listed| *listed != rows) {
            return Err(Error::invalid(format!("it has {rows} rows, but the table's metadata says {listed}")));
        }
        deleted.remove_range(rows..);
        self.deletes.as_ref().map_or(Ok(()), |deletes| deletes.add_matches(&self.stored, parquet, deleted))
    }
}
