//! Running CPU-bound work beside the async runtime.

use std::sync::LazyLock;

use tokio::task::JoinHandle;

/// How many jobs run at once. The cap keeps memory bounded on large machines.
pub(crate) fn workers() -> usize {
    static WORKERS: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from).min(6));
    *WORKERS
}

/// Runs `job` on a thread that may block.
pub(crate) async fn run<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> T {
    join(tokio::task::spawn_blocking(job)).await
}

/// Waits for a job, and passes its panic on.
pub(crate) async fn join<T>(job: JoinHandle<T>) -> T {
    match job.await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // Only a runtime that is shutting down cancels a job, and it drops this task as well.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Splits `items`, in order, into groups that weigh at most `limit`, or hold one item.
pub(crate) fn batches<T>(
    items: impl IntoIterator<Item = T>,
    limit: usize,
    weight: impl Fn(&T) -> usize,
) -> Vec<Vec<T>> {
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
