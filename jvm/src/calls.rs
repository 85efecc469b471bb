//! The open stores, the runtime that their calls run on, and the replies that Java has yet to take.

use std::any::Any;
use std::collections::{BTreeMap, VecDeque};
use std::num::NonZero;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread::available_parallelism;

use featwatch::StoreApi;
use featwatch::kvstore::{Error, ErrorKind};
use futures::FutureExt;
use parking_lot::{Condvar, Mutex};
use tokio::runtime::{Builder, Runtime};

use crate::operations::{self, Connection};
use crate::wire::{Message, Writer};

/// These threads only wait for the network; scans and parsing have their own.
const MAX_WORKERS: usize = 8;

/// It is never dropped, so every call that was started gets its reply.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let workers = available_parallelism().map_or(1, NonZero::get).min(MAX_WORKERS);
    let runtime = Builder::new_multi_thread().worker_threads(workers).thread_name("featwatch-io").enable_all().build();
    runtime.expect("the system grants featwatch its threads")
});

/// Java holds numbers instead of pointers, so no race with `close` can touch freed memory.
static STORES: Mutex<BTreeMap<i64, Arc<Connection>>> = Mutex::new(BTreeMap::new());
static NEXT_STORE: AtomicI64 = AtomicI64::new(1);

static REPLIES: Mutex<VecDeque<(i64, Message)>> = Mutex::new(VecDeque::new());
static REPLIED: Condvar = Condvar::new();

pub(crate) fn open(url: String, stats_dataset: String) -> i64 {
    let store = NEXT_STORE.fetch_add(1, Ordering::Relaxed);
    STORES.lock().insert(store, Arc::new(Connection { api: StoreApi::new(url), stats_dataset }));
    store
}

pub(crate) fn close(store: i64) {
    // Drivers may need a runtime to hang up.
    let _runtime = RUNTIME.enter();
    let connection = STORES.lock().remove(&store);
    drop(connection);
}

pub(crate) fn submit(store: i64, call: i64, request: Message) -> bool {
    let Some(connection) = STORES.lock().get(&store).cloned() else { return false };
    RUNTIME.spawn(async move {
        let outcome = AssertUnwindSafe(operations::run(&connection, request)).catch_unwind().await;
        let reply = outcome.unwrap_or_else(|panic| Err(panicked(&*panic))).unwrap_or_else(Writer::failure);
        REPLIES.lock().push_back((call, reply.finish()));
        REPLIED.notify_one();
    });
    true
}

pub(crate) fn take() -> (i64, Message) {
    let mut replies = REPLIES.lock();
    loop {
        match replies.pop_front() {
            Some(reply) => return reply,
            None => REPLIED.wait(&mut replies),
        }
    }
}

fn panicked(panic: &(dyn Any + Send)) -> Error {
    let message = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
    Error::new(ErrorKind::Failed, format!("featwatch panicked: {}", message.unwrap_or("no message")))
}
