//! Reading is blocking work on plain threads: as many as there are cores, or many more to hide a network's latency.

use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;

use parking_lot::{Condvar, Mutex};
use stats_core::{Error, ErrorKind, Result};

pub fn cores() -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    *CORES.get_or_init(|| thread::available_parallelism().map_or(1, NonZero::get))
}

/// How many data files to read at once.
pub fn file_threads(is_remote: bool) -> usize {
    if is_remote { 128 } else { cores() }
}

/// Tells a job that nobody is waiting for it any more.
#[derive(Clone, Debug, Default)]
pub struct Abandoned(Arc<AtomicBool>);

impl Abandoned {
    pub fn check(&self) -> Result<()> {
        if self.0.load(Ordering::Relaxed) { Err(cancelled()) } else { Ok(()) }
    }
}

struct AbandonOnDrop(Abandoned);

impl Drop for AbandonOnDrop {
    fn drop(&mut self) {
        self.0.0.store(true, Ordering::Relaxed);
    }
}

/// Runs `job` on a thread of its own. Unlike one from Tokio's blocking pool, it cannot hold up the runtime's shutdown
/// by being stuck in a read.
pub async fn detached<T: Send + 'static>(job: impl FnOnce(&Abandoned) -> Result<T> + Send + 'static) -> Result<T> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let guard = AbandonOnDrop(Abandoned::default());
    let abandoned = guard.0.clone();
    thread::Builder::new().spawn(move || drop(sender.send(job(&abandoned)))).map_err(no_thread)?;
    receiver.await.map_err(|_| Error::new(ErrorKind::Failed, "the thread that read the table panicked"))?
}

/// Hands `items` to up to `threads` workers, each with a state of its own, and stops at the first error.
pub fn for_each<T, S>(
    items: impl Iterator<Item = T> + Send,
    threads: usize,
    start: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, T) -> Result<()> + Sync,
) -> Result<()> {
    let threads = threads.min(items.size_hint().1.unwrap_or(usize::MAX));
    let (items, failure) = (Mutex::new(items), OnceLock::new());
    let next = || if failure.get().is_none() { items.lock().next() } else { None };
    let worker = || {
        let mut state = None;
        while let Some(item) = next() {
            if let Err(error) = work(state.get_or_insert_with(&start), item) {
                failure.get_or_init(|| error);
            }
        }
    };
    thread::scope(|scope| {
        // Where the system grants fewer threads, those that started do all the work.
        (1..threads).take_while(|_| thread::Builder::new().spawn_scoped(scope, worker).is_ok()).for_each(drop);
        worker();
    });
    failure.into_inner().map_or(Ok(()), Err)
}

/// A limit on the bytes that many threads hold together.
pub struct Budget {
    limit: u64,
    used: Mutex<u64>,
    freed: Condvar,
}

/// Bytes of a [`Budget`], given back when this is dropped.
pub struct Reservation<'a>(&'a Budget, u64);

impl Budget {
    pub const fn new(limit: u64) -> Self {
        Self { limit, used: Mutex::new(0), freed: Condvar::new() }
    }

    /// Waits until `bytes` are free or, if they are more than the limit, all are. The caller must hold no others.
    pub fn reserve(&self, bytes: u64) -> Reservation<'_> {
        let bytes = bytes.min(self.limit);
        let mut used = self.used.lock();
        self.freed.wait_while(&mut used, |used| *used + bytes > self.limit);
        *used += bytes;
        Reservation(self, bytes)
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        *self.0.used.lock() -= self.1;
        self.0.freed.notify_all();
    }
}

/// For the Parquet decoder, which panics on some damaged files.
pub fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Error::invalid("it is damaged")))
}

pub fn cancelled() -> Error {
    Error::unavailable("the scan was cancelled")
}

fn no_thread(error: std::io::Error) -> Error {
    Error::new(ErrorKind::Failed, format!("cannot start a thread: {error}"))
}
