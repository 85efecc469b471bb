//! Keeps the health of the whole store at hand for the overview and the metrics.
//!
//! A *survey* is one reading of every table's and stream's [`Health`]. It takes seconds for a large store, so the last
//! one is kept. A new one starts only when someone asks or a scheduled run ends, so an idle server leaves its store
//! alone. Until the first survey is done, an *outline* stands in for it, which has only the names and the open
//! incidents.

use std::sync::Arc;
use std::time::Duration;

use featwatch::health::Health;
use featwatch::{Error, Result, Service};
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::blocking::off_thread;

/// A survey is kept for this many times as long as it took, so that surveys use a small share of the server's time.
const KEEP_FACTOR: u32 = 10;
const KEEP_AT_LEAST: Duration = Duration::from_secs(1);
const KEEP_AT_MOST: Duration = Duration::from_secs(300);

/// Takes surveys, one at a time, and keeps the last. Its clones share that state.
#[derive(Clone)]
pub(crate) struct Surveyor {
    service: Service,
    state: watch::Sender<SurveyState>,
}

#[derive(Default)]
struct SurveyState {
    latest: Option<Result<Arc<Health>>>,
    /// Until then, no new survey starts.
    fresh_until: Option<Instant>,
    /// When the survey that is under way started.
    running_since: Option<Instant>,
    /// Whether the store has changed since the running survey started. That survey is then out of date when it ends.
    has_store_changed: bool,
}

/// The least that a caller can use.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Detail {
    Outline,
    Full,
}

/// The answer of [`Surveyor::latest`].
pub(crate) struct Survey {
    pub(crate) health: Arc<Health>,
    /// Whether a newer survey is under way.
    pub(crate) is_stale: bool,
}

impl Surveyor {
    pub(crate) fn new(service: Service) -> Self {
        Self { service, state: watch::Sender::default() }
    }

    /// The newest survey, after starting one if that is due.
    ///
    /// It waits for a running survey until that has run for `max_wait`. It waits longer only if there is nothing yet
    /// with as much detail as the caller needs.
    pub(crate) async fn latest(&self, max_wait: Duration, needed: Detail) -> Result<Survey> {
        self.refresh_if_due();
        let mut state = self.state.subscribe();
        let deadline = state.borrow().running_since.unwrap_or_else(Instant::now) + max_wait;
        let _ = timeout_at(deadline, state.wait_for(|state| state.running_since.is_none())).await;
        let is_enough = |latest: &Result<Arc<Health>>| {
            needed == Detail::Outline || !latest.as_ref().is_ok_and(|health| health.is_outline)
        };
        let _ = state.wait_for(|state| state.latest.as_ref().is_some_and(is_enough)).await;
        let state = state.borrow();
        let health = state.latest.clone().unwrap_or_else(|| Err(Error::unavailable("the server is stopping")))?;
        Ok(Survey { health, is_stale: state.running_since.is_some() })
    }

    /// The last survey, however old, if it succeeded. It starts none.
    pub(crate) fn last(&self) -> Option<Arc<Health>> {
        self.state.borrow().latest.clone()?.ok()
    }

    /// Notes that the store has changed, which makes a new survey due.
    pub(crate) fn expire(&self) {
        self.state.send_modify(|state| {
            state.fresh_until = None;
            state.has_store_changed = true;
        });
    }

    /// Starts a survey in the background, unless one is running or the last is still fresh.
    pub(crate) fn refresh_if_due(&self) {
        let now = Instant::now();
        let is_due = self.state.send_if_modified(|state| {
            let is_due = state.running_since.is_none() && state.fresh_until.is_none_or(|until| until <= now);
            if is_due {
                state.running_since = Some(now);
                state.has_store_changed = false;
            }
            is_due
        });
        if is_due {
            tokio::spawn(self.clone().refresh(now));
        }
    }

    async fn refresh(self, started: Instant) {
        let surveyor = self.clone();
        let health = off_thread(async move || surveyor.read_health().await).await.flatten();
        let took = started.elapsed();
        tracing::debug!(?took, "surveyed the store");
        // After an outage the next survey comes soon, so that the pages heal with the store.
        let is_complete = health.as_ref().is_ok_and(|health| !health.errors.iter().any(Error::is_transient));
        let keep = if is_complete { (took * KEEP_FACTOR).clamp(KEEP_AT_LEAST, KEEP_AT_MOST) } else { KEEP_AT_LEAST };
        self.state.send_modify(|state| {
            let fresh_until = (!state.has_store_changed).then(|| Instant::now() + keep);
            *state = SurveyState { latest: Some(health.map(Arc::new)), fresh_until, ..SurveyState::default() };
        });
    }

    /// Reads the health of the store. The first time, it publishes an outline beforehand.
    async fn read_health(&self) -> Result<Health> {
        if self.state.borrow().latest.is_none() {
            let outline = self.service.health_outline().await?;
            if !outline.subjects.is_empty() {
                self.state.send_modify(|state| state.latest = Some(Ok(Arc::new(outline))));
            }
        }
        self.service.health().await
    }
}
