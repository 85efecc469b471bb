//! [`Store`]: opening it, keeping its settings fresh, and the `KVStore` methods.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::driver::Driver;
use super::operation::Operation;
use super::session::{CachedSession, REFRESH, TableSession};
use super::settings::StoreSettings;
use crate::backend::{Backend, MemoryBackend, Plain, Terms};
use crate::{
    Clock, DeleteRequest, GetRequest, GetResponse, KVStore, ListPage, ListRequest, PutOutcome, PutRequest, Result,
    Retention, SwapRequest, SystemClock,
};

/// A callback that is given the number of rows done since its last call.
pub type Progress<'a> = &'a (dyn Fn(u64) + Sync);

/// How a client uses a store.
#[derive(Clone, Debug)]
pub struct StoreOptions {
    /// The time by which cells expire.
    pub clock: Arc<dyn Clock>,
    /// How long a step of an operation is retried before it fails. 20 seconds by default.
    pub timeout: Duration,
    /// The retention that the store gets if it does not exist yet. One that exists keeps its own.
    pub initial_retention: Retention,
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self { clock: Arc::new(SystemClock), timeout: Duration::from_secs(20), initial_retention: Retention::default() }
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
    /// What an operator should put right, each as a sentence.
    pub problems: Vec<String>,
}

/// The [`KVStore`] over any [`Backend`]. Clones share one client.
#[derive(Clone, Debug)]
pub struct Store(Arc<SharedClient>);

#[derive(Debug)]
struct SharedClient {
    driver: Driver,
    clock: Arc<dyn Clock>,
    cached: Mutex<CachedSession>,
    refreshing: tokio::sync::Mutex<()>,
    /// The clock when this client last tried to note it in the settings.
    last_reading: Mutex<Option<i64>>,
}

impl Store {
    /// Opens the store in a backend's table, creating it if need be.
    pub async fn open(backend: Arc<dyn Backend>, options: StoreOptions) -> Result<Self> {
        let driver = Driver::new(backend, options.timeout);
        options.initial_retention.check()?;
        let cached = driver.read_session(None, options.initial_retention, options.clock.now_millis()).await?.into();
        let (refreshing, last_reading) = Default::default();
        Ok(Self(Arc::new(SharedClient { driver, clock: options.clock, cached, refreshing, last_reading })))
    }

    /// An empty store in memory, for tests.
    pub async fn in_memory(clock: Arc<dyn Clock>) -> Result<Self> {
        Self::open(Arc::new(MemoryBackend::default()), StoreOptions { clock, ..StoreOptions::default() }).await
    }

    /// The store's settings, what its backend says about itself, and what is wrong with it.
    pub async fn info(&self) -> Result<StoreInfo> {
        let (settings, _) = self.read_settings().await?;
        Ok(StoreInfo {
            format_version: settings.format,
            retention: settings.retention,
            retention_change_unfinished: settings.renewing.is_some(),
            details: self.0.driver.call(|| self.0.driver.backend.describe()).await?,
            problems: self.begin().await?.diagnose(&settings).await?,
        })
    }

    /// Wipes what has been deleted or overwritten from an embedded store's file, by writing the file anew. It takes as
    /// long as that needs. Other backends leave it to their servers.
    pub async fn erase_deleted(&self) -> Result<()> {
        self.0.driver.backend.erase_deleted().await
    }

    pub(super) fn driver(&self) -> &Driver {
        &self.0.driver
    }

    /// The settings as they are stored now, and their record.
    pub(super) async fn read_settings(&self) -> Result<(StoreSettings, Plain)> {
        let last_known = self.0.cached.lock().session.retention;
        self.0.driver.settings(last_known, self.now_millis()).await
    }

    pub(super) async fn begin(&self) -> Result<Operation<'_>> {
        let SharedClient { driver, clock, .. } = &*self.0;
        let mut cached = self.0.cached.lock().clone();
        if cached.is_stale() {
            cached = Box::pin(self.refresh()).await?;
        }
        let now = clock.now_millis();
        let terms = Terms { retention: cached.session.retention, now, confirmed: cached.time.for_deleting(now) };
        Ok(Operation { driver, clock: &**clock, session: cached.session, terms })
    }

    /// As [`Self::begin`]. Now and then it first notes the clock in the settings, which confirms earlier readings.
    async fn begin_writing(&self) -> Result<Operation<'_>> {
        let operation = self.begin().await?;
        let now = operation.terms.now;
        if self.0.cached.lock().time.after_reading(now).is_none() {
            return Ok(operation);
        }
        let is_due = |last: Option<i64>| last.is_none_or(|last| now.abs_diff(last) >= 60_000);
        if is_due(*self.0.last_reading.lock()) {
            *self.0.last_reading.lock() = Some(now);
            Box::pin(self.note_clock(now)).await?;
        }
        self.begin().await
    }

    async fn note_clock(&self, now: i64) -> Result<()> {
        let (settings, record) = self.read_settings().await?;
        let Some(time) = settings.time.after_reading(now) else { return Ok(()) };
        // If another client is first, its reading serves as well.
        if self.0.driver.save(Some(&record), &StoreSettings { time, ..settings }, now).await? {
            self.0.cached.lock().time = time;
        }
        Ok(())
    }

    /// Reads the settings again. Callers that arrive together share one read. They wait for it only briefly, so that
    /// they do not queue up behind a dead server.
    async fn refresh(&self) -> Result<CachedSession> {
        let _turn = tokio::time::timeout(REFRESH / 10, self.0.refreshing.lock()).await;
        let mut cached = self.0.cached.lock().clone();
        if cached.is_stale() {
            let last_known = cached.session.retention;
            cached = self.0.driver.read_session(Some(cached.session), last_known, self.now_millis()).await?;
            *self.0.cached.lock() = cached.clone();
        }
        Ok(cached)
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
        let mut written: Option<(Arc<TableSession>, _)> = None;
        // A slow write may overlap a change of retention, and then its cells have the old expiry. So the settings are
        // checked again afterwards, and the write is repeated if they have changed.
        loop {
            let operation = match self.begin_writing().await {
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
        self.begin_writing().await?.compare_and_swap(request).await
    }

    async fn datasets(&self) -> Result<Vec<String>> {
        self.begin().await?.datasets().await
    }

    async fn retention(&self) -> Result<Retention> {
        Ok(self.begin().await?.terms.retention)
    }

    async fn confirmed_millis(&self) -> Result<i64> {
        Ok(self.begin().await?.terms.confirmed)
    }

    fn now_millis(&self) -> i64 {
        self.0.clock.now_millis()
    }
}
