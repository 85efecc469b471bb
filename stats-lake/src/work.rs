//! The threads that read sources.
//!
//! Reading is blocking work, and a read from a network may hang. So it runs on plain threads, which nothing has to wait
//! for: [`detached`] starts one from async code, and [`threads`](crate::threads) spreads its work over more. Work that
//! only computes goes to [`stats_core::cpu`] instead.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use stats_core::cpu::cores;
use stats_core::{Error, ErrorKind, Result};

/// Threads that read over a network mostly wait, so it takes far more of them than there are cores.
const REMOTE_FILE_THREADS: usize = 128;

/// How many data files to read at once.
pub fn file_threads(is_remote: bool) -> usize {
    if is_remote { REMOTE_FILE_THREADS } else { cores() }
}

/// Tells a job that nobody is waiting for it any more.
#[derive(Clone, Debug, Default)]
pub struct Abandoned(Arc<AtomicBool>);

impl Abandoned {
    /// Fails once the job has been abandoned. A long job calls this between its steps.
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

/// Runs `job` on a thread of its own. Unlike a thread from Tokio's blocking pool, it cannot hold up the runtime's
/// shutdown by being stuck in a read. Dropping the future marks the job as [`Abandoned`].
pub async fn detached<T: Send + 'static>(job: impl FnOnce(&Abandoned) -> Result<T> + Send + 'static) -> Result<T> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let guard = AbandonOnDrop(Abandoned::default());
    let abandoned = guard.0.clone();
    thread::Builder::new().spawn(move || drop(sender.send(job(&abandoned)))).map_err(no_thread)?;
    receiver.await.map_err(|_| Error::new(ErrorKind::Failed, "the thread that read the source panicked"))?
}

/// Turns a panic of `work` into an error, because the `parquet` and Arrow crates panic on some damaged files.
///
/// It is no excuse for featwatch's own code to panic. The fuzzer sees every panic before it is caught here.
pub fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Error::invalid("it is damaged")))
}

/// The error with which an abandoned job ends. Nobody is left to read it.
pub fn cancelled() -> Error {
    Error::unavailable("the scan was cancelled")
}

fn no_thread(error: std::io::Error) -> Error {
    Error::new(ErrorKind::Failed, format!("cannot start a thread: {error}"))
}
