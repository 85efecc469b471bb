//! The trait through which everything else uses a store.

use async_trait::async_trait;
use bytes::Bytes;

use crate::{
    Clock, DeleteRequest, Error, ErrorKind, GetRequest, GetResponse, ListPage, ListRequest, PutOutcome, PutRequest,
    Result, Retention, SwapRequest, SystemClock, TimedValue,
};

/// A store of time series and plain values. Every backend behaves as this contract says.
///
/// # Keys
/// A key is any non-empty bytes within a dataset; the same key in two datasets is two keys. It holds at most one
/// *plain value* and any number of *timed cells*, one per millisecond. The two never affect each other.
///
/// # Retention
/// A timed cell lives for the store's [`Retention`] from its own timestamp, and each UTC month of a key keeps its
/// newest `max_cells`. No operation shows what is past either limit. Plain values do not expire.
///
/// # Batches
/// A batch gives one result per request, in order. It is not atomic: each request succeeds or fails alone.
///
/// # Failures
/// Transient failures are retried until the store's timeout passes without progress. A read that fails is an error,
/// never an empty or partial answer. A write that fails may or may not have been applied. What was acknowledged is
/// visible to every later call, from any client.
#[async_trait]
pub trait KVStore: Send + Sync {
    /// Reads keys. With a bound: the timed cells in that inclusive range, oldest first. With none: the plain value if
    /// there is one, else every live cell.
    async fn multi_get(&self, requests: Vec<GetRequest>) -> Vec<GetResponse>;

    /// Writes values. The last write to a cell wins, also within one batch. A cell that is already past the retention
    /// is reported as [`PutOutcome::Expired`], and one more than 31 days ahead is refused.
    async fn multi_put(&self, requests: Vec<PutRequest>) -> Vec<Result<PutOutcome>>;

    /// Lists the keys that have a plain value or a live cell, in byte order.
    async fn list(&self, request: ListRequest) -> Result<ListPage>;

    /// Deletes keys, or time ranges of them. Deleting what is absent succeeds.
    async fn multi_delete(&self, requests: Vec<DeleteRequest>) -> Vec<Result<()>>;

    /// Atomically replaces a plain value if it equals the expected one, and says whether it did.
    /// After an error the outcome is unknown: read the value to find out.
    async fn compare_and_swap(&self, request: SwapRequest) -> Result<bool>;

    /// The datasets that have at least one key, in byte order.
    async fn datasets(&self) -> Result<Vec<String>>;

    /// The store's current retention, so that a writer can tell beforehand what it would not keep.
    ///
    /// A store that wraps another should forward this. The default is [`Retention::LONGEST`], so that a writer never
    /// holds back what the store would have kept. It then learns of the real limit from [`PutOutcome::Expired`].
    async fn retention(&self) -> Result<Retention> {
        Ok(Retention::LONGEST)
    }

    /// The time by which the store judges expiry.
    fn now_millis(&self) -> i64 {
        SystemClock.now_millis()
    }

    /// The time by which something may be deleted for its age. It lags behind [`Self::now_millis`] until that has been
    /// confirmed, since one clock may be wrong. By default the two are the same.
    async fn confirmed_millis(&self) -> Result<i64> {
        Ok(self.now_millis())
    }
}

/// Single-request forms of the [`KVStore`] operations.
#[async_trait]
pub trait KVStoreExt: KVStore {
    /// Reads one key.
    async fn get(&self, request: GetRequest) -> Result<Vec<TimedValue>> {
        only(self.multi_get(vec![request]).await.into_iter().map(|response| response.values))
    }

    /// Writes one value.
    async fn put(&self, request: PutRequest) -> Result<PutOutcome> {
        only(self.multi_put(vec![request]).await)
    }

    /// Deletes one key, or a time range of it.
    async fn delete(&self, request: DeleteRequest) -> Result<()> {
        only(self.multi_delete(vec![request]).await)
    }

    /// Lists every page from `request` on.
    async fn list_all(&self, mut request: ListRequest) -> Result<Vec<Bytes>> {
        let mut keys = Vec::new();
        loop {
            let page = self.list(request.clone()).await?;
            keys.extend(page.keys);
            request.start_after = page.next;
            if request.start_after.is_none() {
                return Ok(keys);
            }
        }
    }
}

impl<S: KVStore + ?Sized> KVStoreExt for S {}

/// The result of a batch of one.
pub(crate) fn only<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<T> {
    results.into_iter().next().unwrap_or_else(|| Err(Error::new(ErrorKind::Failed, "the store gave no answer")))
}
