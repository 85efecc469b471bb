//! What a database must supply. [`Store`](crate::Store) turns any [`Backend`] into a `KVStore`.

mod memory;
mod url;

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
pub use memory::MemoryBackend;
pub use url::{StoreUrl, TlsFiles, UrlOptions};

use crate::{DAY_MILLIS, MAX_AHEAD_MILLIS, Result, Retention, TimedValue};

/// One result per item of a batch, in order; or one error for the whole batch.
pub type Batch<T> = Result<Vec<Result<T>>>;

/// Row operations on one physical table.
///
/// A backend only translates. The store validates requests, splits batches, bounds concurrency, applies deadlines and
/// repeats whatever fails with [`ErrorKind::Unavailable`](crate::ErrorKind::Unavailable), so a backend turns its
/// driver's own retries off. Every read must see every acknowledged write.
///
/// The table holds three separate things: rows of timed cells, plain values, and a sorted index per dataset.
#[async_trait]
pub trait Backend: Debug + Send + Sync {
    /// How much the store may send at once.
    fn limits(&self) -> Limits;

    /// Whether a write can lose to an earlier one from a client whose clock is ahead, as on Cassandra.
    fn orders_writes_by_client_clock(&self) -> bool {
        false
    }

    /// Creates the table unless it exists, and waits until it is usable. Clients may race to do so.
    /// Until then, other operations may fail with [`ErrorKind::NotFound`](crate::ErrorKind::NotFound).
    async fn create(&self, retention: &Retention) -> Result<()>;

    /// Applies a new retention, where the database keeps it per table rather than per cell.
    async fn set_retention(&self, _retention: &Retention) -> Result<()> {
        Ok(())
    }

    /// Reads timed cells, newest first.
    async fn read(&self, reads: &[RowRead]) -> Batch<Vec<TimedValue>>;

    /// Applies writes, in any order. Each is safe to repeat.
    async fn write(&self, writes: &[Write], terms: &Terms) -> Batch<()>;

    /// Reads plain values.
    async fn read_plain(&self, rows: &[Row]) -> Batch<Option<Plain>>;

    /// Atomically sets or removes a plain value if its version is the expected one, and says whether it did.
    async fn swap(&self, swap: &Swap) -> Result<bool>;

    /// Reads index entries in the order of their names. Fewer than the limit means that there are no more.
    async fn scan(&self, scan: &IndexScan) -> Result<Vec<IndexEntry>>;

    /// Names and values that `store info` shows: where the table is, and how durable. No secrets.
    async fn describe(&self) -> Result<Vec<(&'static str, String)>>;
}

/// How much a backend takes at once.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most rows in one read.
    pub read_rows: usize,
    /// The most [`Write`]s in one call.
    pub writes: usize,
    /// The most cells and index entries in one call.
    pub write_cells: usize,
    /// The most value bytes in one call, unless a single value is larger.
    pub write_bytes: usize,
    /// The size of the pieces that a large value is cut into.
    pub chunk_bytes: usize,
    /// The most calls under way at a time.
    pub concurrency: usize,
    /// Whether the backend hides cells past the cell cap itself: it trims rows as it writes, or it applies
    /// [`RowRead::limit`] to the whole row before the span. If not, the store counts newer cells with a second read.
    pub caps_rows: bool,
}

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

/// The conditions under which a write is made.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    /// The store's retention.
    pub retention: Retention,
    /// The store's clock.
    pub now: i64,
}

impl Terms {
    /// How much longer than a cell an index entry lives: it must outlast any cell written soon after its stamp.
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
    /// The version that must be there; `None` if there must be no value. It and `new` are never both `None`.
    pub expected: Option<Bytes>,
    /// What to leave.
    pub new: Option<Plain>,
}

/// Says that a row, or the chunks of a large plain value, may exist.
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
    /// The end of the range: after `from`, and never itself a name.
    pub until: Bytes,
    /// The most entries to return.
    pub limit: usize,
}
