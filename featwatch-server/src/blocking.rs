//! Keeps heavy work off the threads that serve connections.

use featwatch::{Error, ErrorKind, Result};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

/// Runs `work` on a thread of its own, where it may decode and draw for long without yielding.
///
/// Dropping the returned future stops the work at its next await. A panic in the work becomes an error.
pub(crate) async fn off_thread<T: Send + 'static>(work: impl AsyncFnOnce() -> T + Send + 'static) -> Result<T> {
    let runtime = Handle::current();
    // Nothing is ever sent. The receiver wakes when this future is dropped, and the sender with it.
    let (_sender, dropped) = oneshot::channel::<()>();
    let job = tokio::task::spawn_blocking(move || {
        runtime.block_on(async {
            tokio::select! {
                biased;
                _ = dropped => None,
                value = work() => Some(value),
            }
        })
    });
    job.await.ok().flatten().ok_or_else(|| Error::new(ErrorKind::Failed, "featwatch failed; its log has the cause"))
}
