//! The yardstick: a driver used directly. It is handed its rows ready-made and keeps no index, deadline or retry.

use anyhow::Result;
use featwatch::kvstore::backend::Span;
use featwatch::kvstore::{TimedValue, async_trait};
use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt, stream};

/// The physical table, which the store and the hand-written code share.
pub(super) const TABLE: &str = "bench";
pub(super) const DATASET: &str = "handwritten";
pub(super) const TTL_MILLIS: i64 = 90 * featwatch::kvstore::DAY_MILLIS;

/// A row key and its cells.
pub(super) type Row = (Vec<u8>, Vec<TimedValue>);

/// What the store does, written directly against one driver.
#[async_trait]
pub(super) trait Handwritten: Sync {
    async fn put(&self, rows: &[Row]) -> Result<()>;
    async fn get(&self, rows: &[Row], span: Span) -> Result<Vec<TimedValue>>;
    /// Deletes rows that have one cell each.
    async fn delete(&self, rows: &[Row]) -> Result<()>;
}

/// A row's key with its dataset in front, for the databases that have no columns.
pub(super) fn qualified_key(row: &[u8]) -> Vec<u8> {
    [b"11:handwritten:", row].concat()
}

/// Cuts rows into batches of about 4 MiB and at most `cells` cells.
pub(super) fn batches(rows: &[Row], cells: usize) -> std::slice::Chunks<'_, Row> {
    let widest = rows.iter().map(|(_, row)| row.len()).max().unwrap_or(1);
    let size = rows.first().map_or(1, |(_, row)| row[0].bytes.len());
    rows.chunks((cells.min((4 << 20) / size) / widest).max(1))
}

/// Makes the calls, at most `limit` at a time.
pub(super) async fn concurrently<T>(limit: usize, calls: Vec<BoxFuture<'_, Result<T>>>) -> Result<Vec<T>> {
    stream::iter(calls).buffer_unordered(limit).try_collect().await
}

/// As [`concurrently`], for reads. It returns the cells of all of them.
pub(super) async fn read_concurrently(
    limit: usize,
    reads: Vec<BoxFuture<'_, Result<Vec<TimedValue>>>>,
) -> Result<Vec<TimedValue>> {
    Ok(concurrently(limit, reads).await?.into_iter().flatten().collect())
}
