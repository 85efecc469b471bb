//! Runs work that keeps a core busy beside the async runtime, so that the runtime's own threads stay responsive.
//!
//! A job given to [`run`] must end by itself, because the runtime waits for it when it shuts down. Reading a source may
//! hang, so that runs on the threads of `stats_lake::work` instead.

use std::num::NonZero;
use std::sync::LazyLock;

use tokio::task::JoinHandle;

/// Each job holds its input and its output, so this cap bounds the memory on a large machine.
const MAX_WORKERS: usize = 6;

/// How many cores this process may use.
pub fn cores() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));
    *CORES
}

/// How many jobs one caller should have running at once.
pub fn workers() -> usize {
    cores().min(MAX_WORKERS)
}

/// Runs `job` on a thread that may block, and waits for its result.
pub async fn run<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> T {
    join(tokio::task::spawn_blocking(job)).await
}

/// Waits for a job, and passes its panic on.
pub async fn join<T>(job: JoinHandle<T>) -> T {
    match job.await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // Only a runtime that is shutting down cancels a job, and it drops this task as well.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Cuts `items`, in order, into jobs that weigh at most `limit` each. An item that weighs more is a job of its own.
pub fn batches<T>(items: impl IntoIterator<Item = T>, limit: usize, weight: impl Fn(&T) -> usize) -> Vec<Vec<T>> {
    let mut groups: Vec<Vec<T>> = Vec::new();
    let mut filled = 0;
    for item in items {
        let weight = weight(&item);
        filled += weight;
        match groups.last_mut() {
            Some(group) if filled <= limit => group.push(item),
            _ => {
                groups.push(vec![item]);
                filled = weight;
            }
        }
    }
    groups
}
