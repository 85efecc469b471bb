//! Repeating what fails transiently, with pauses, until a deadline.

use std::borrow::Cow;
use std::sync::OnceLock;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::{Error, Result};

pub(super) struct Patience {
    deadline: Mutex<Instant>,
    pauses: Mutex<ExponentialBackoff>,
    /// The first failure, which says more than the timeout of a last attempt that the deadline cuts short.
    pub(super) cause: OnceLock<Error>,
}

impl Patience {
    pub(super) fn new(timeout: Duration) -> Self {
        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(5))
            .with_max_delay(timeout / 20)
            .with_jitter()
            .without_max_times();
        Self { deadline: (Instant::now() + timeout).into(), pauses: pauses.build().into(), cause: OnceLock::new() }
    }

    pub(super) fn deadline(&self) -> Instant {
        *self.deadline.lock()
    }

    pub(super) fn extend(&self, by: Duration) {
        *self.deadline.lock() += by;
    }

    pub(super) fn note(&self, error: &Error) {
        if error.is_transient() {
            self.cause.get_or_init(|| error.clone());
        }
    }

    /// Pauses before another attempt, and says whether there is time for one.
    pub(super) async fn wait(&self) -> bool {
        let pause = self.pauses.lock().next().unwrap_or_default();
        let worthwhile = Instant::now() + pause < self.deadline();
        if worthwhile {
            sleep(pause).await;
        }
        worthwhile
    }

    /// Makes an attempt again while it fails transiently.
    pub(super) async fn retry<T, F: Future<Output = Result<T>>>(&self, attempt: impl Fn() -> F) -> Result<T> {
        loop {
            match attempt().await {
                Err(error) if error.is_transient() && self.wait().await => {}
                result => return result,
            }
        }
    }

    /// Attempts all `items`, then again those that failed transiently.
    pub(super) async fn retry_each<'a, I: Clone, T, F: Future<Output = Vec<Result<T>>>>(
        &self,
        items: &'a [I],
        attempt: impl Fn(Cow<'a, [I]>) -> F,
    ) -> Vec<Result<T>> {
        let mut results = attempt(items.into()).await;
        loop {
            let failed: Vec<_> =
                (0..items.len()).filter(|at| results[*at].as_ref().is_err_and(Error::is_transient)).collect();
            if failed.is_empty() || !self.wait().await {
                return results;
            }
            let again = attempt(failed.iter().map(|at| items[*at].clone()).collect()).await;
            failed.into_iter().zip(again).for_each(|(at, result)| results[at] = result);
        }
    }
}
