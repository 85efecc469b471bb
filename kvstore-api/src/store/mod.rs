//! Every rule of the store, written once above the backends.

mod copy;
mod delete;
mod driver;
mod get;
mod index;
mod layout;
mod ledger;
mod list;
mod patience;
mod plain;
mod put;
mod retain;
mod settings;
mod spill;
mod swap;
mod walk;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
pub use copy::CopySummary;
use driver::Driver;
use parking_lot::Mutex;
use settings::{REFRESH, Session, Settings, Snapshot};

use crate::backend::{Backend, MemoryBackend, Plain, Terms};
use crate::{
    Clock, DeleteRequest, GetRequest, GetResponse, KVStore, ListPage, ListRequest, PutOutcome, PutRequest, Result,
    Retention, SwapRequest, SystemClock,
};

/// Told the number of rows done since it was last called.
pub type Progress<'a> = &'a (dyn Fn(u64) + Sync);

/// How a client uses a store.
#[derive(Clone, Debug)]
pub struct StoreOptions {
    /// The time by which cells expire.
    pub clock: Arc<dyn Clock>,
    /// How long a step of an operation is retried before it fails. 20 seconds by default.
    pub timeout: Duration,
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self { clock: Arc::new(SystemClock), timeout: Duration::from_secs(20) }
    }
}

/// What [`Store::info`] reports.
#[derive(Clone, Debug)]
pub struct StoreInfo {
    /// The version of the stored format.
    pub format_version: u32,
    /// The retention.
    pub retention: Retention,
    /// Whether a change of retention was started and has not finished.
    pub retention_change_unfinished: bool,
    /// What the backend says about itself.
    pub details: Vec<(&'static str, String)>,
}

/// The [`KVStore`] over any [`Backend`]. Clones share one client.
#[derive(Clone, Debug)]
pub struct Store(Arc<Client>);

#[derive(Debug)]
struct Client {
    driver: Driver,
    clock: Arc<dyn Clock>,
    snapshot: Mutex<Snapshot>,
    refreshing: tokio::sync::Mutex<()>,
}

/// One call to the store, under one reading of the clock and the settings.
struct Operation<'a> {
    driver: &'a Driver,
    clock: &'a dyn Clock,
    session: Arc<Session>,
    terms: Terms,
}

impl Store {
    /// Opens the store in a backend's table, creating it if need be.
    pub async fn open(backend: Arc<dyn Backend>, options: StoreOptions) -> Result<Self> {
        let driver = Driver::new(backend, options.timeout);
        let snapshot = Mutex::new(driver.snapshot(None, options.clock.now_millis()).await?);
        Ok(Self(Arc::new(Client { driver, clock: options.clock, snapshot, refreshing: Default::default() })))
    }

    /// An empty store in memory, for tests.
    pub async fn in_memory(clock: Arc<dyn Clock>) -> Result<Self> {
        Self::open(Arc::new(MemoryBackend::default()), StoreOptions { clock, ..StoreOptions::default() }).await
    }

    /// The store's settings, and what its backend says about itself.
    pub async fn info(&self) -> Result<StoreInfo> {
        let (settings, _) = self.read_settings().await?;
        Ok(StoreInfo {
            format_version: settings.format,
            retention: settings.retention,
            retention_change_unfinished: settings.renewing.is_some(),
            details: self.0.driver.call(|| self.0.driver.backend.describe()).await?,
        })
    }

    async fn read_settings(&self) -> Result<(Settings, Plain)> {
        let last_known = self.0.snapshot.lock().session.retention;
        self.0.driver.settings(last_known, self.now_millis()).await
    }

    async fn begin(&self) -> Result<Operation<'_>> {
        let Client { driver, clock, .. } = &*self.0;
        let mut snapshot = self.0.snapshot.lock().clone();
        if snapshot.is_stale() {
            snapshot = Box::pin(self.refresh()).await?;
        }
        let terms = Terms { retention: snapshot.session.retention, now: clock.now_millis() };
        Ok(Operation { driver, clock: &**clock, session: snapshot.session, terms })
    }

    /// Callers that come together share one read, unless it is slow: they must not queue up behind a dead server.
    async fn refresh(&self) -> Result<Snapshot> {
        let _turn = tokio::time::timeout(REFRESH / 10, self.0.refreshing.lock()).await;
        let mut snapshot = self.0.snapshot.lock().clone();
        if snapshot.is_stale() {
            snapshot = self.0.driver.snapshot(Some(snapshot.session), self.now_millis()).await?;
            *self.0.snapshot.lock() = snapshot.clone();
        }
        Ok(snapshot)
    }
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl KVStore for Store {
    async fn multi_get(&self, requests: Vec<GetRequest>) -> Vec<GetResponse> {
        let answers = match self.begin().await {
            Ok(operation) => operation.get(&requests).await,
            Err(error) => vec![Err(error); requests.len()],
        };
        requests.into_iter().zip(answers).map(|(request, values)| GetResponse { request, values }).collect()
    }

    async fn multi_put(&self, requests: Vec<PutRequest>) -> Vec<Result<PutOutcome>> {
        let mut written: Option<(Arc<Session>, _)> = None;
        // A slow write may have overlapped a change of retention and carry the old expiry; if so, it is made again.
        loop {
            let operation = match self.begin().await {
                Ok(operation) => operation,
                Err(error) => return vec![Err(error); requests.len()],
            };
            if let Some((session, results)) = written
                && (&session.id, session.retention) == (&operation.session.id, operation.session.retention)
            {
                return results;
            }
            let results = operation.put(&requests).await;
            if results.iter().all(Result::is_err) {
                return results;
            }
            written = Some((operation.session, results));
        }
    }

    async fn list(&self, request: ListRequest) -> Result<ListPage> {
        self.begin().await?.list(request).await
    }

    async fn multi_delete(&self, requests: Vec<DeleteRequest>) -> Vec<Result<()>> {
        match self.begin().await {
            Ok(operation) => operation.delete(&requests).await,
            Err(error) => vec![Err(error); requests.len()],
        }
    }

    async fn compare_and_swap(&self, request: SwapRequest) -> Result<bool> {
        self.begin().await?.compare_and_swap(request).await
    }

    async fn datasets(&self) -> Result<Vec<String>> {
        self.begin().await?.datasets().await
    }

    async fn retention(&self) -> Result<Retention> {
        Ok(self.begin().await?.terms.retention)
    }

    fn now_millis(&self) -> i64 {
        self.0.clock.now_millis()
    }
}
