//! A store whose calls take their turns at random, and whose client dies after some of them.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use kvstore_api::{
    DeleteRequest, GetRequest, GetResponse, KVStore, ListPage, ListRequest, PutOutcome, PutRequest, Result, Retention,
    SwapRequest, async_trait,
};
use tokio::sync::Notify;

pub(crate) struct MortalStore {
    store: Arc<dyn KVStore>,
    calls_left: AtomicUsize,
    random: Mutex<Rng>,
    died: Notify,
}

impl MortalStore {
    pub(crate) fn new(store: Arc<dyn KVStore>, calls: usize, seed: u64) -> Arc<Self> {
        Arc::new(Self { store, calls_left: calls.into(), random: Rng::with_seed(seed).into(), died: Notify::new() })
    }

    /// Completes at the first call too many. That call never returns.
    pub(crate) async fn death(&self) {
        self.died.notified().await;
    }

    async fn turn(&self) -> &dyn KVStore {
        let waits = self.random.lock().unwrap().usize(..6);
        for _ in 0..waits {
            tokio::task::yield_now().await;
        }
        if self.calls_left.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |left| left.checked_sub(1)).is_err() {
            self.died.notify_one();
            std::future::pending::<()>().await;
        }
        &*self.store
    }
}

#[async_trait]
impl KVStore for MortalStore {
    async fn multi_put(&self, requests: Vec<PutRequest>) -> Vec<Result<PutOutcome>> {
        self.turn().await.multi_put(requests).await
    }

    async fn multi_get(&self, requests: Vec<GetRequest>) -> Vec<GetResponse> {
        self.turn().await.multi_get(requests).await
    }

    async fn multi_delete(&self, requests: Vec<DeleteRequest>) -> Vec<Result<()>> {
        self.turn().await.multi_delete(requests).await
    }

    async fn compare_and_swap(&self, request: SwapRequest) -> Result<bool> {
        self.turn().await.compare_and_swap(request).await
    }

    async fn list(&self, request: ListRequest) -> Result<ListPage> {
        self.turn().await.list(request).await
    }

    async fn datasets(&self) -> Result<Vec<String>> {
        self.turn().await.datasets().await
    }

    async fn retention(&self) -> Result<Retention> {
        self.store.retention().await
    }

    fn now_millis(&self) -> i64 {
        self.store.now_millis()
    }
}
