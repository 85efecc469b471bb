//! The open stores, the runtime that their calls run on, and the replies that Java has yet to take.

use std::any::Any;
use std::collections::{BTreeMap, VecDeque};
use std::num::NonZero;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, LazyLock};
use std::thread::available_parallelism;
use std::time::Duration;

use featwatch::{Error, ErrorKind, StoreApi};
use futures::FutureExt;
use parking_lot::{Condvar, Mutex};
use tokio::runtime::{Builder, Runtime};

use crate::operations::{self, Connection};
use crate::wire::{Message, Writer};

/// These threads only wait for the network; scans and parsing have their own. Half of the cores get one, as waking an
/// idle one costs a call more than it gains.
const MAX_WORKERS: usize = 8;

/// It is never dropped, so every call that was started gets its reply.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let workers = (available_parallelism().map_or(1, NonZero::get) / 2).clamp(1, MAX_WORKERS);
    let runtime = Builder::new_multi_thread().worker_threads(workers).thread_name("featwatch-io").enable_all().build();
    runtime.expect("the system grants featwatch its threads")
});

/// Java holds numbers instead of pointers, so no race with `close` can touch freed memory.
static STORES: Mutex<BTreeMap<i64, Arc<Connection>>> = Mutex::new(BTreeMap::new());
static NEXT_STORE: AtomicI64 = AtomicI64::new(1);

/// The longest that a Java thread waits here, where neither an interrupt nor the JVM's exit reaches it.
const LONGEST_WAIT: Duration = Duration::from_millis(10);

/// The calls without a reply yet, each with the thread that has claimed it, if any.
static UNDER_WAY: Mutex<BTreeMap<i64, Option<Sender<Message>>>> = Mutex::new(BTreeMap::new());
/// Those that nobody has claimed.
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
    UNDER_WAY.lock().insert(call, None);
    RUNTIME.spawn(async move {
        let outcome = AssertUnwindSafe(operations::run(&connection, request)).catch_unwind().await;
        let reply = outcome.unwrap_or_else(|panic| Err(panicked(&*panic))).unwrap_or_else(Writer::failure);
        deliver(call, reply.finish());
    });
    true
}

fn deliver(call: i64, reply: Message) {
    let claim = UNDER_WAY.lock().remove(&call).flatten();
    match claim {
        Some(claimant) => claimant.send(reply).expect("a claimant listens until it has withdrawn its claim"),
        None => {
            REPLIES.lock().push_back((call, reply));
            REPLIED.notify_one();
        }
    }
}

/// The next reply that nobody has claimed, if one comes soon.
pub(crate) fn take() -> Option<(i64, Message)> {
    let mut replies = REPLIES.lock();
    REPLIED.wait_while_for(&mut replies, |replies| replies.is_empty(), LONGEST_WAIT);
    replies.pop_front()
}

/// The reply to `call`, if it comes soon. Otherwise it goes, or has gone, to [`take`] or another claimant.
pub(crate) fn claim(call: i64) -> Option<(i64, Message)> {
    let (sender, receiver) = channel();
    *UNDER_WAY.lock().get_mut(&call).filter(|claim| claim.is_none())? = Some(sender);
    let reply = receiver.recv_timeout(LONGEST_WAIT).or_else(|_| {
        // This drops the sender, unless `deliver` has it already.
        UNDER_WAY.lock().entry(call).and_modify(|claim| *claim = None);
        receiver.recv()
    });
    Some((call, reply.ok()?))
}

fn panicked(panic: &(dyn Any + Send)) -> Error {
    let message = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
    Error::new(ErrorKind::Failed, format!("featwatch panicked: {}", message.unwrap_or("no message")))
}
