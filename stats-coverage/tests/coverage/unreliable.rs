//! A connection to a store that dies, or stalls, at a chosen call.

use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use futures::future::BoxFuture;
use kvstore_api::{
    DeleteRequest, Error, GetRequest, GetResponse, KVStore, ListPage, ListRequest, PutOutcome, PutRequest, Result,
    Retention, Store, SwapRequest, async_trait,
};

#[derive(Default)]
enum Fault {
    #[default]
    None,
    /// The call is applied but its answer is lost, and no later call arrives.
    Death,
    /// Only that call fails, after being applied.
    LostAnswer,
    /// This runs to its end before the call goes on.
    Stall(BoxFuture<'static, ()>),
}

pub(crate) struct Unreliable {
    store: Arc<Store>,
    calls_left: AtomicI64,
    fault: Mutex<Fault>,
}

impl Unreliable {
    pub(crate) fn new(store: Arc<Store>) -> Self {
        Self { store, calls_left: AtomicI64::new(i64::MAX), fault: Mutex::default() }
    }

    fn plan(&self, call: i64, fault: Fault) {
        self.calls_left.store(call, SeqCst);
        *self.fault.lock().unwrap() = fault;
    }

    pub(crate) fn die_at(&self, call: i64) {
        self.plan(call, Fault::Death);
    }

    pub(crate) fn lose_answer_at(&self, call: i64) {
        self.plan(call, Fault::LostAnswer);
    }

    pub(crate) fn stall_at(&self, call: i64, meanwhile: impl Future<Output = ()> + Send + 'static) {
        self.plan(call, Fault::Stall(Box::pin(meanwhile)));
    }

    /// Whether the chosen call has come.
    pub(crate) fn has_struck(&self) -> bool {
        self.calls_left.load(SeqCst) < 0
    }

    async fn call<T>(&self, call: impl Future<Output = T>) -> Result<T> {
        let left = self.calls_left.fetch_sub(1, SeqCst);
        let cut = Error::unavailable("the connection was cut");
        if left < 0 && matches!(*self.fault.lock().unwrap(), Fault::Death) {
            return Err(cut);
        }
        if left != 0 {
            return Ok(call.await);
        }
        let stall = match &mut *self.fault.lock().unwrap() {
            Fault::Stall(meanwhile) => Some(std::mem::replace(meanwhile, Box::pin(async {}))),
            _ => None,
        };
        match stall {
            Some(meanwhile) => {
                meanwhile.await;
                Ok(call.await)
            }
            None => {
                call.await;
                Err(cut)
            }
        }
    }
}

#[async_trait]
impl KVStore for Unreliable {
    async fn multi_get(&self, requests: Vec<GetRequest>) -> Vec<GetResponse> {
        let failed = |error: Error| {
            requests.iter().cloned().map(move |request| GetResponse { request, values: Err(error.clone()) })
        };
        self.call(self.store.multi_get(requests.clone())).await.unwrap_or_else(|error| failed(error).collect())
    }

    async fn multi_put(&self, requests: Vec<PutRequest>) -> Vec<Result<PutOutcome>> {
        let count = requests.len();
        self.call(self.store.multi_put(requests)).await.unwrap_or_else(|error| vec![Err(error); count])
    }

    async fn list(&self, request: ListRequest) -> Result<ListPage> {
        self.call(self.store.list(request)).await?
    }

    async fn multi_delete(&self, requests: Vec<DeleteRequest>) -> Vec<Result<()>> {
        let count = requests.len();
        self.call(self.store.multi_delete(requests)).await.unwrap_or_else(|error| vec![Err(error); count])
    }

    async fn compare_and_swap(&self, request: SwapRequest) -> Result<bool> {
        self.call(self.store.compare_and_swap(request)).await?
    }

    async fn datasets(&self) -> Result<Vec<String>> {
        self.call(self.store.datasets()).await?
    }

    async fn retention(&self) -> Result<Retention> {
        self.store.retention().await
    }

    fn now_millis(&self) -> i64 {
        self.store.now_millis()
    }
}
