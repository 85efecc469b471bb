//! A database that takes only so many items a second, and turns the others away.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use kvstore_api::backend::{Backend, Batch, IndexEntry, IndexScan, Limits, Plain, Row, RowRead, Swap, Terms, Write};
use kvstore_api::{
    Error, KVStore, KVStoreExt, ListRequest, PutOutcome, Result, Retention, Store, StoreOptions, SwapRequest,
    TimedValue, async_trait,
};

use crate::harness::{DATASET, Harness, cell, value, whole};

#[derive(Debug)]
struct Throttled {
    backend: Arc<dyn Backend>,
    allowance: Mutex<Allowance>,
}

#[derive(Debug)]
struct Allowance {
    per_second: f64,
    left: f64,
    at: Instant,
}

impl Throttled {
    /// A client of the harness's table, which is limited once it is open.
    async fn store(h: &Harness, per_second: f64, timeout: Duration) -> Store {
        let allowance = Mutex::new(Allowance { per_second, left: 1.0, at: Instant::now() });
        let backend = Arc::new(Self { backend: h.backend().await, allowance });
        // The connection is made beforehand, as that may take longer than the timeout.
        while backend.backend.describe().await.is_err_and(|error| error.is_transient()) {}
        Store::open(backend, StoreOptions { clock: h.clock.clone(), timeout, ..StoreOptions::default() }).await.unwrap()
    }

    /// How many of `wanted` items get through now.
    fn admit(&self, wanted: usize) -> usize {
        let mut allowance = self.allowance.lock().unwrap();
        let earned =
            std::mem::replace(&mut allowance.at, Instant::now()).elapsed().as_secs_f64() * allowance.per_second;
        allowance.left = (allowance.left + earned).min(allowance.per_second.max(1.0));
        let admitted = wanted.min(allowance.left as usize);
        allowance.left -= admitted as f64;
        admitted
    }

    /// Sends the first items of a batch, and refuses the others.
    async fn in_part<'a, I, T, F>(&self, items: &'a [I], send: impl FnOnce(&'a [I]) -> F) -> Batch<T>
    where
        F: Future<Output = Batch<T>>,
    {
        let admitted = self.admit(items.len());
        let mut results = if admitted > 0 { send(&items[..admitted]).await? } else { Vec::new() };
        results.resize_with(items.len(), refuse);
        Ok(results)
    }
}

fn refuse<T>() -> Result<T> {
    Err(Error::throttled("the rate is too high"))
}

#[async_trait]
impl Backend for Throttled {
    fn limits(&self) -> Limits {
        self.backend.limits()
    }

    async fn create(&self, retention: &Retention) -> Result<()> {
        self.backend.create(retention).await
    }

    async fn read(&self, reads: &[RowRead]) -> Batch<Vec<TimedValue>> {
        self.in_part(reads, |reads| self.backend.read(reads)).await
    }

    async fn write(&self, writes: &[Write], terms: &Terms) -> Batch<()> {
        self.in_part(writes, |writes| self.backend.write(writes, terms)).await
    }

    async fn read_plain(&self, rows: &[Row]) -> Batch<Option<Plain>> {
        self.in_part(rows, |rows| self.backend.read_plain(rows)).await
    }

    async fn swap(&self, swap: &Swap) -> Result<bool> {
        if self.admit(1) == 1 { self.backend.swap(swap).await } else { refuse() }
    }

    async fn scan(&self, scan: &IndexScan) -> Result<Vec<IndexEntry>> {
        if self.admit(1) == 1 { self.backend.scan(scan).await } else { refuse() }
    }

    async fn describe(&self) -> Result<Vec<(&'static str, String)>> {
        self.backend.describe().await
    }
}

pub(crate) async fn work_that_outlasts_the_timeout_under_a_rate_limit_is_done(h: Harness) {
    const TIMEOUT: Duration = Duration::from_secs(5);
    let store = Throttled::store(&h, 100.0, TIMEOUT).await;
    let key = |nth: usize| format!("t{nth:03}#m");
    let started = Instant::now();
    let puts = store.multi_put((0..550).map(|nth| cell(key(nth), h.now, key(nth))).collect());
    let swap = store.compare_and_swap(SwapRequest::new(DATASET, "swapped", None, Some("x".into())));
    let (puts, swap) = tokio::join!(puts, swap);
    assert_eq!(puts.into_iter().find(|outcome| *outcome != Ok(PutOutcome::Stored)), None);
    assert_eq!(swap, Ok(true));
    assert!(started.elapsed() > TIMEOUT);

    let gets = (0..100).map(|nth| whole(key(nth)).between(h.now, None)).collect();
    for (nth, response) in store.multi_get(gets).await.into_iter().enumerate() {
        assert_eq!(response.values, Ok(vec![value(h.now, key(nth))]));
    }
    assert_eq!(store.list_all(ListRequest::new(DATASET, "t50")).await.unwrap().len(), 10);
    assert_eq!(h.keys("").await.len(), 551);
}

pub(crate) async fn a_store_that_lets_nothing_through_fails_in_time(h: Harness) {
    let store = Throttled::store(&h, 0.0, Duration::from_secs(2)).await;
    let started = Instant::now();
    let outcomes = store.multi_put((0..300).map(|nth| cell(format!("t{nth}#m"), h.now, "x")).collect()).await;
    assert!(outcomes.into_iter().all(|outcome| outcome.unwrap_err().to_string().contains("the rate is too high")));
    assert!(started.elapsed() < Duration::from_secs(10), "{:?}", started.elapsed());
}
