//! One data file as a table's metadata lists it, and the receiver of such entries.

use stats_core::{Result, Scalar, ValueRange};

use super::live_file::{Deletes, LiveFile, StoredFile};
use crate::field::Field;
use crate::figures::Figures;
use crate::moment::Moment;

/// The partition that a file lies in. Files that were written under an earlier partitioning answer according to that.
pub trait Partition {
    /// The value that a column has in all of the file's rows, where `Some(None)` is null. It is `None` if the file is
    /// not partitioned by that column's own values. Folders and Delta tables give every value as text.
    fn value(&self, field_id: i32) -> Option<Option<Scalar<'_>>>;

    /// The hour, day, month or year of a column's times, if the file is partitioned by one of those.
    fn time(&self, _field_id: i32) -> Option<PartitionTime<'_>> {
        None
    }
}

/// The value of a partition key that is the hour, day, month or year of a column.
#[derive(Clone, Debug)]
pub enum PartitionTime<'a> {
    /// The start and length of that stretch of time.
    At(Moment),
    /// This value, which is null or stands for no time.
    Unreadable(Option<Scalar<'a>>),
}

/// One live data file, borrowed from the listing that is being read.
pub trait Entry {
    /// The partition that it lies in.
    fn partition(&self) -> &impl Partition;

    /// A hash that stays the same for as long as it is the same file. It is stored, so its recipe must never change.
    fn identity(&self) -> u64;

    /// Tends to be higher for a file that was added later, but that is not certain.
    fn sequence_number(&self) -> i64;

    /// The Iceberg snapshot that added it.
    fn snapshot_id(&self) -> Option<i64> {
        None
    }

    /// Where it lies.
    fn stored(&self) -> StoredFile;

    /// What the table says about its rows.
    fn metadata(&self) -> &impl FileMetadata;

    /// The same file, borrowing nothing. `deletes` are those that [`FileMetadata::deletes`] gave.
    fn to_live_file(&self, deletes: Option<Box<dyn Deletes>>) -> LiveFile {
        LiveFile {
            stored: self.stored(),
            identity: self.identity(),
            sequence_number: self.sequence_number(),
            snapshot_id: self.snapshot_id(),
            rows: self.metadata().rows(),
            deletes,
        }
    }
}

/// What a table's metadata says about the rows of one data file. Each method's default says that nothing is known.
///
/// All figures include the rows that have been deleted. A `column` is a position in
/// [`Outline::fields`](super::Outline::fields).
pub trait FileMetadata {
    /// The number of rows.
    fn rows(&self) -> Option<u64> {
        None
    }

    /// The deletes that apply to the file, if any do.
    fn deletes(&self) -> Option<Box<dyn Deletes>> {
        None
    }

    /// The null count and range of a column, as far as they can be trusted.
    fn figures(&self, _column: usize, _rows: u64) -> Figures {
        Figures::UNKNOWN
    }

    /// Whether the metadata has counts of the column that cannot be right.
    fn is_distrusted(&self, _column: usize) -> bool {
        false
    }

    /// A lower and an upper bound of a column, provided that it is known to have no nulls.
    fn bounds(&self, _field: &Field) -> Option<[Scalar<'_>; 2]> {
        None
    }

    /// A faster way than [`Self::figures`] to take in all columns. A column whose null count and bounds are there is
    /// merged into its place in `nulls` and `ranges`. Any other is passed to `other`, with those two places.
    fn merge_complete(
        &self,
        _rows: u64,
        nulls: &mut [Option<u64>],
        ranges: &mut [ValueRange],
        mut other: impl FnMut(usize, &mut Option<u64>, &mut ValueRange),
    ) {
        for (column, (nulls, range)) in nulls.iter_mut().zip(ranges).enumerate() {
            other(column, nulls, range);
        }
    }
}

/// Receives the entries of a listing, from many threads.
pub trait Sink: Sync {
    /// The receiver for one thread, of which there are up to `threads`.
    fn worker(&self, threads: usize) -> impl Worker;
}

/// One thread's end of a [`Sink`].
pub trait Worker {
    /// Receives an entry, with the tag that the caller gave to its part. An error ends the listing.
    fn take(&mut self, tag: usize, entry: &impl Entry) -> Result<()>;
}
