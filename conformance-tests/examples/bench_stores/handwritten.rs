//! The yardstick: a driver used directly. It is handed its rows ready-made and keeps no index, deadline or retry.

use anyhow::Result;
use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt, stream};
use kvstore_api::backend::Span;
use kvstore_api::{TimedValue, async_trait};

pub(crate) const DATASET: &str = "handwritten";
pub(crate) const TTL_MILLIS: i64 = 90 * kvstore_api::DAY_MILLIS;

/// A row key and its cells.
pub(crate) type Cells = (Vec<u8>, Vec<TimedValue>);

#[async_trait]
pub(crate) trait Handwritten: Sync {
    async fn put(&self, rows: &[Cells]) -> Result<()>;
    async fn get(&self, rows: &[Cells], span: Span) -> Result<Vec<TimedValue>>;
    /// Deletes rows that have one cell each.
    async fn delete(&self, rows: &[Cells]) -> Result<()>;
}

/// A row's key with its dataset in front, for the databases that have no columns.
pub(crate) fn id(row: &[u8]) -> Vec<u8> {
    [b"11:handwritten:", row].concat()
}

/// Cuts rows into batches of about 4 MiB and at most `cells` cells.
pub(crate) fn batches(rows: &[Cells], cells: usize) -> std::slice::Chunks<'_, Cells> {
    let widest = rows.iter().map(|(_, row)| row.len()).max().unwrap_or(1);
    let size = rows.first().map_or(1, |(_, row)| row[0].bytes.len());
    rows.chunks((cells.min((4 << 20) / size) / widest).max(1))
}

pub(crate) async fn concurrently<T>(limit: usize, calls: Vec<BoxFuture<'_, Result<T>>>) -> Result<Vec<T>> {
    stream::iter(calls).buffer_unordered(limit).try_collect().await
}
