//! What a case works with: a fresh store, its clock, and short ways to ask it things.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use chrono::{Datelike, Months, TimeZone, Utc};
use futures::future::BoxFuture;
use kvstore_api::backend::Backend;
use kvstore_api::{
    Bytes, DeleteRequest, Error, ErrorKind, GetRequest, HOUR_MILLIS, KVStore, KVStoreExt, ListRequest, ManualClock,
    PutOutcome, PutRequest, Retention, Store, StoreOptions, SwapRequest, TimedValue,
};

pub(crate) const DATASET: &str = "data";
pub(crate) const KEY: &str = "table#metric";
/// An emulator on a busy machine can be slow.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(90);

type Connect = Arc<dyn Fn(String) -> BoxFuture<'static, Arc<dyn Backend>> + Send + Sync>;

/// A table name that no other test uses.
pub fn fresh_table() -> String {
    format!("test_{:016x}", fastrand::u64(..))
}

/// Moves a store's clock on while a writer keeps using it, so that the store confirms the new time.
pub async fn pass_time(store: &dyn KVStore, clock: &ManualClock, mut millis: i64) {
    while millis > 0 {
        let step = if millis > 2 * HOUR_MILLIS { millis / 2 } else { millis };
        clock.advance(step);
        millis -= step;
        assert_eq!(store.multi_put(Vec::new()).await, []);
    }
}

pub(crate) struct Harness {
    store: Store,
    connect: Connect,
    table: String,
    pub(crate) clock: Arc<ManualClock>,
    /// The clock at the start: noon on the 15th of next month. Being ahead of the servers' clocks, it keeps their
    /// native expiry out of the cases.
    pub(crate) now: i64,
    /// The first millisecond of that month.
    pub(crate) month: i64,
}

impl Deref for Harness {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.store
    }
}

impl Harness {
    pub(crate) async fn new(connect: Connect) -> Self {
        let next = Utc::now() + Months::new(1);
        let at =
            |day, hour| Utc.with_ymd_and_hms(next.year(), next.month(), day, hour, 0, 0).unwrap().timestamp_millis();
        let table = fresh_table();
        let clock = Arc::new(ManualClock::at(at(15, 12)));
        let store = open(&connect, &table, &clock).await;
        Self { store, connect, table, clock, now: at(15, 12), month: at(1, 0) }
    }

    /// Another client of the same table.
    pub(crate) async fn client(&self) -> Self {
        self.in_table(self.table.clone()).await
    }

    /// A client of another table in the same database, on the same clock.
    pub(crate) async fn in_table(&self, table: String) -> Self {
        let store = open(&self.connect, &table, &self.clock).await;
        Self { store, connect: self.connect.clone(), table, clock: self.clock.clone(), ..*self }
    }

    /// A client of the same table, whose clock is ahead of this one's by `millis`.
    pub(crate) async fn ahead_by(&self, millis: i64) -> Self {
        let clock = Arc::new(ManualClock::at(self.now_millis() + millis));
        let store = open(&self.connect, &self.table, &clock).await;
        Self { store, connect: self.connect.clone(), table: self.table.clone(), clock, ..*self }
    }

    /// A table that does not exist yet.
    pub(crate) async fn new_backend(&self) -> Arc<dyn Backend> {
        (self.connect)(fresh_table()).await
    }

    /// The table, beneath the store's rules.
    pub(crate) async fn backend(&self) -> Arc<dyn Backend> {
        (self.connect)(self.table.clone()).await
    }

    /// Puts values that must all be stored.
    pub(crate) async fn store_all(&self, requests: impl IntoIterator<Item = PutRequest>) {
        let requests: Vec<_> = requests.into_iter().collect();
        let expected = vec![Ok(PutOutcome::Stored); requests.len()];
        assert_eq!(self.multi_put(requests).await, expected);
    }

    /// Puts cells under [`KEY`], each holding its own timestamp.
    pub(crate) async fn fill(&self, timestamps: impl IntoIterator<Item = i64>) {
        self.store_all(timestamps.into_iter().map(|millis| cell(KEY, millis, millis.to_string())).collect::<Vec<_>>())
            .await;
    }

    /// The timestamps that a read of [`KEY`] gives, having checked that each cell holds what [`Self::fill`] put.
    pub(crate) async fn times(&self, start: impl Into<Option<i64>>, end: impl Into<Option<i64>>) -> Vec<i64> {
        let cells = self.get(whole(KEY).between(start, end)).await.unwrap();
        cells.iter().for_each(|cell| assert_eq!(cell.bytes, cell.millis.to_string()));
        cells.into_iter().map(|cell| cell.millis).collect()
    }

    pub(crate) async fn values(&self, request: GetRequest) -> Vec<Bytes> {
        self.get(request).await.unwrap().into_iter().map(|value| value.bytes).collect()
    }

    pub(crate) async fn keys(&self, prefix: impl Into<Bytes>) -> Vec<Bytes> {
        self.list_all(ListRequest::new(DATASET, prefix)).await.unwrap()
    }

    pub(crate) async fn erase(&self, start: impl Into<Option<i64>>, end: impl Into<Option<i64>>) {
        self.delete(DeleteRequest::new(DATASET, KEY).between(start, end)).await.unwrap();
    }

    pub(crate) async fn swap(&self, expected: Option<Bytes>, new: Option<Bytes>) -> bool {
        self.compare_and_swap(SwapRequest::new(DATASET, KEY, expected, new)).await.unwrap()
    }

    pub(crate) async fn retain(&self, ttl_millis: i64, max_cells: usize) {
        self.set_retention(Retention { ttl_millis, max_cells }, &|_| {}).await.unwrap();
    }
}

async fn open(connect: &Connect, table: &str, clock: &Arc<ManualClock>) -> Store {
    let options = StoreOptions { clock: clock.clone(), timeout: TIMEOUT, ..StoreOptions::default() };
    Store::open(connect(table.to_owned()).await, options).await.unwrap()
}

pub(crate) fn plain(key: impl Into<Bytes>, value: impl Into<Bytes>) -> PutRequest {
    PutRequest::new(DATASET, key, value)
}

pub(crate) fn cell(key: impl Into<Bytes>, millis: i64, value: impl Into<Bytes>) -> PutRequest {
    plain(key, value).at(millis)
}

pub(crate) fn whole(key: impl Into<Bytes>) -> GetRequest {
    GetRequest::new(DATASET, key)
}

/// Asks for every timed cell, passing over any plain value.
pub(crate) fn timed(key: impl Into<Bytes>) -> GetRequest {
    whole(key).between(0, None)
}

pub(crate) fn value(millis: i64, bytes: impl Into<Bytes>) -> TimedValue {
    TimedValue { bytes: bytes.into(), millis }
}

pub(crate) fn some(text: &'static str) -> Option<Bytes> {
    Some(text.into())
}

/// Bytes that neither repeat nor compress.
pub(crate) fn noise(length: usize, seed: u64) -> Bytes {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes.into()
}

#[track_caller]
pub(crate) fn assert_refused<T: std::fmt::Debug>(result: Result<T, Error>, cause: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains(cause), "{error:?}");
}
