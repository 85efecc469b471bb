//! The trait that a database implements.

use std::fmt::Debug;

use async_trait::async_trait;

use super::rows::{IndexEntry, IndexScan, Plain, Row, RowRead, Swap, Terms, Write};
use crate::{Result, Retention, TimedValue};

/// One result per item of a batch, in order; or one error for the whole batch.
pub type Batch<T> = Result<Vec<Result<T>>>;

/// Row operations on one physical table.
///
/// A backend only translates. The store validates requests, splits batches, bounds concurrency, applies deadlines and
/// repeats whatever fails with [`ErrorKind::Unavailable`](crate::ErrorKind::Unavailable), so a backend turns its
/// driver's own retries off. Every read must see every acknowledged write. A call that takes several requests sends
/// each as a [`step`](super::step).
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
    ///
    /// If the table exists and this is denied permission, the store takes the table to be ready. So a table that is
    /// known to be unfinished gives an error of another kind.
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

    /// Wipes what has been deleted or overwritten from the database's files. A server does so by itself, in its own time.
    async fn erase_deleted(&self) -> Result<()> {
        Ok(())
    }

    /// What an operator should put right, such as expiry that is off. Each is a sentence, without secrets.
    async fn problems(&self, _retention: &Retention) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// The server's clock in epoch milliseconds, if it has one that can be asked.
    async fn server_millis(&self) -> Result<Option<i64>> {
        Ok(None)
    }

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
