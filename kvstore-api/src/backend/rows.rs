//! What the store and a backend hand each other: rows, writes, plain values and index entries.

use std::sync::Arc;

use bytes::Bytes;

use crate::{DAY_MILLIS, MAX_AHEAD_MILLIS, Retention, TimedValue};

/// The address of a row of cells, or of a plain value.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Row {
    /// The dataset. The store keeps its own records in the one with the empty name.
    pub dataset: Arc<str>,
    /// The row key; never empty.
    pub key: Bytes,
}

impl Row {
    /// Dataset and key as one unambiguous string of at most 1600 bytes.
    pub fn id(&self) -> Vec<u8> {
        let mut id = Vec::with_capacity(self.dataset.len() + self.key.len() + 5);
        self.append_id(&mut id);
        id
    }

    /// Appends [`Self::id`] to `out`.
    pub fn append_id(&self, out: &mut Vec<u8>) {
        let length = self.dataset.len();
        // The length in decimal digits. This is much quicker than formatting it.
        out.extend(
            [100, 10, 1]
                .into_iter()
                .filter(|unit| length >= *unit || *unit == 1)
                .map(|unit| b'0' + (length / unit % 10) as u8),
        );
        [b":", self.dataset.as_bytes(), b":", &self.key].into_iter().for_each(|part| out.extend_from_slice(part));
    }
}

/// Timestamps from `start` to `end`, both included. Both lie within [`Span::ALL`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    /// The oldest timestamp.
    pub start: i64,
    /// The newest timestamp.
    pub end: i64,
}

impl Span {
    /// Every timestamp that a cell can have: from 1970 to the year 9999.
    pub const ALL: Self = Self { start: 0, end: 253_402_300_799_999 };

    /// Just one timestamp.
    pub fn at(millis: i64) -> Self {
        Self { start: millis, end: millis }
    }

    /// Whether `millis` lies within.
    pub fn contains(&self, millis: i64) -> bool {
        (self.start..=self.end).contains(&millis)
    }
}

/// Asks for the newest cells of a row within a span.
#[derive(Clone, Debug)]
pub struct RowRead {
    /// The row.
    pub row: Row,
    /// The timestamps wanted.
    pub span: Span,
    /// The most cells to return. It fits an `i32`.
    pub limit: usize,
    /// Whether the values are wanted; if not, they may be left empty.
    pub values: bool,
}

/// A change to a row of cells or to an index.
#[derive(Clone, Debug)]
pub enum Write {
    /// Sets cells, which have distinct timestamps, each to expire at [`Retention::expiry`].
    Put(Row, Vec<TimedValue>),
    /// Removes the cells in a span.
    Delete(Row, Span),
    /// Resets the native expiry of a row's cells without undoing a concurrent write.
    Renew(Row),
    /// Sets entries in a dataset's index, each to expire at [`Terms::index_expiry`].
    Index(Arc<str>, Vec<IndexEntry>),
    /// Removes an entry from a dataset's index, unless its stamp has become later than this one.
    Unindex(Arc<str>, IndexEntry),
}

/// The retention and the time under which a write is made, from which a backend computes expiries.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    /// The store's retention.
    pub retention: Retention,
    /// The store's clock.
    pub now: i64,
    /// The time by which expired cells may be reclaimed. It is behind `now` until other readings have confirmed that.
    pub confirmed: i64,
}

impl Terms {
    /// How much longer than a cell an index entry lives. It must outlast every cell that is written soon after its
    /// stamp, and such a cell may be dated up to 31 days ahead.
    pub const INDEX_EXTRA_MILLIS: i64 = MAX_AHEAD_MILLIS + 9 * DAY_MILLIS;

    /// When an index entry may be reclaimed, if ever.
    pub fn index_expiry(&self, entry: &IndexEntry) -> Option<i64> {
        entry.expires().then(|| self.retention.expiry(entry.stamp) + Self::INDEX_EXTRA_MILLIS)
    }
}

/// A plain value as it is stored. It never expires.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plain {
    /// [`Plain::VERSION_BYTES`] bytes that no other write shares.
    pub version: Bytes,
    /// The value and the time of its write.
    pub value: TimedValue,
}

impl Plain {
    /// The length of every version.
    pub const VERSION_BYTES: usize = 64;
}

/// A conditional change to a plain value.
#[derive(Clone, Debug)]
pub struct Swap {
    /// The plain value's address.
    pub row: Row,
    /// The version that must be there, or `None` if there must be no value. This and `new` are never both `None`.
    pub expected: Option<Bytes>,
    /// The value to store, or `None` to delete it.
    pub new: Option<Plain>,
}

/// An entry of the index. It says that a row, a plain value or the chunks of a large plain value may exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexEntry {
    /// What the index is sorted by; at most 1024 bytes.
    pub name: Bytes,
    /// When the entry was last written.
    pub stamp: i64,
}

impl IndexEntry {
    /// Whether the entry stands for a row of cells, and so expires, rather than for a plain value.
    pub fn expires(&self) -> bool {
        !self.name.ends_with(&[0, 0])
    }
}

/// Asks for the first entries of a dataset's index in a range of names.
#[derive(Clone, Debug)]
pub struct IndexScan {
    /// The dataset.
    pub dataset: Arc<str>,
    /// The first name wanted; never empty.
    pub from: Bytes,
    /// The end of the range. It sorts after `from`, and no entry has it as its name.
    pub until: Bytes,
    /// The most entries to return.
    pub limit: usize,
}
