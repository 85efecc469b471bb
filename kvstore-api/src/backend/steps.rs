//! Calls that take several requests, such as the pages of a query.
//!
//! The store repeats a failed call from its start, and gives up one that takes too long. Under a limit on its rate, a
//! long call would then never end. So such a call sends each request as a [`step`].

use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{Error, Result};

tokio::task_local! {
    pub(crate) static CALL: Arc<Mutex<CallProgress>>;
}

/// What the steps of one call have come to.
#[derive(Clone, Debug, Default)]
pub(crate) struct CallProgress {
    pub(crate) last_success: Option<Instant>,
    pub(crate) last_throttling: Option<(Instant, Error)>,
    /// Set by the store when the call's time is up.
    pub(crate) is_over: bool,
}

/// A step that is waiting for its turn ends within this time once the call is over.
pub(crate) const WIND_DOWN: Duration = Duration::from_millis(600);

const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(10))
    .with_max_delay(Duration::from_millis(250))
    .with_jitter()
    .without_max_times();

/// Sends one request of a call, and again for as long as it is [throttled](Error::throttled). Each one that gets
/// through gives the call more time. The store ends the call once nothing has got through for its timeout.
pub async fn step<T, F: Future<Output = Result<T>>>(request: impl FnMut() -> F) -> Result<T> {
    // Outside the store, nothing would ever end the waiting.
    let Ok(call) = CALL.try_with(Arc::clone) else { return request.retry(PAUSES.with_max_times(0)).await };
    let note = |error: &Error, _| call.lock().last_throttling = Some((Instant::now(), error.clone()));
    let may_wait = |error: &Error| error.is_throttled() && !call.lock().is_over;
    let answer = request.retry(PAUSES).when(may_wait).notify(note).await?;
    call.lock().last_success = Some(Instant::now());
    Ok(answer)
}
