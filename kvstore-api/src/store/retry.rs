//! Repeating what fails transiently, with pauses, until a deadline.

use std::borrow::Cow;
use std::sync::OnceLock;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::{Error, Result};

/// A step that is throttled waits for other calls for at most this many timeouts.
const LONGEST_WAIT: u32 = 30;

/// The time that one step has left for its attempts, and the growing pauses between them.
pub(super) struct RetryBudget {
    timeout: Duration,
    deadline: Mutex<Instant>,
    /// When the step began, or last got something through itself.
    last_progress: Mutex<Instant>,
    pauses: Mutex<ExponentialBackoff>,
    /// The first transient failure. It explains more than the timeout of a last attempt that the deadline cut short.
    pub(super) first_failure: OnceLock<Error>,
}

impl RetryBudget {
    pub(super) fn new(timeout: Duration) -> Self {
        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(5))
            .with_max_delay(timeout / 20)
            .with_jitter()
            .without_max_times();
        Self {
            timeout,
            last_progress: Instant::now().into(),
            deadline: (Instant::now() + timeout).into(),
            pauses: pauses.build().into(),
            first_failure: OnceLock::new(),
        }
    }

    pub(super) fn deadline(&self) -> Instant {
        *self.deadline.lock()
    }

    pub(super) fn extend(&self, by: Duration) {
        *self.deadline.lock() += by;
    }

    /// The timeout starts again at `others`, when another call last got through.
    pub(super) fn wait_for_others(&self, others: Instant) {
        let latest = *self.last_progress.lock() + self.timeout * LONGEST_WAIT;
        let mut deadline = self.deadline.lock();
        *deadline = latest.min(others + self.timeout).max(*deadline);
    }

    /// The timeout starts again, as a part of the step has got through.
    fn renew(&self) {
        *self.last_progress.lock() = Instant::now();
        self.wait_for_others(Instant::now());
    }

    pub(super) fn record_failure(&self, error: &Error) {
        if error.is_transient() {
            self.first_failure.get_or_init(|| {
                // Once for each step, however many attempts it takes.
                tracing::warn!(%error, "a call to the store failed; it is repeated if that is safe and time remains");
                error.clone()
            });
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

    /// Attempts all `items`, then again those whose failure `may_repeat` allows. Time runs only while none gets through.
    pub(super) async fn retry_each<'a, I: Clone, T, F: Future<Output = Vec<Result<T>>>>(
        &self,
        items: &'a [I],
        may_repeat: fn(&Error) -> bool,
        attempt: impl Fn(Cow<'a, [I]>) -> F,
    ) -> Vec<Result<T>> {
        let mut results = attempt(items.into()).await;
        let mut left = items.len();
        loop {
            let failed: Vec<_> = (0..items.len()).filter(|at| results[*at].as_ref().is_err_and(may_repeat)).collect();
            if !failed.is_empty() && std::mem::replace(&mut left, failed.len()) > failed.len() {
                self.renew();
            }
            if failed.is_empty() || !self.wait().await {
                return results;
            }
            let again = attempt(failed.iter().map(|at| items[*at].clone()).collect()).await;
            failed.into_iter().zip(again).for_each(|(at, result)| results[at] = result);
        }
    }
}
