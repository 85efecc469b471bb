//! The state of every table and stream, for the overview and the metrics.
//!
//! Reading a large store takes seconds, so the last survey is kept. It is renewed only when someone asks for it or a
//! scheduled run ends, which leaves the store of an idle server alone. Until the first is done, an outline stands in
//! for it.

use std::sync::Arc;
use std::time::Duration;

pub(crate) use featwatch::health::{Health as Survey, SubjectHealth as Pipeline};
use featwatch::{Error, Result};
use tokio::time::{Instant, timeout_at};

use crate::app::{App, off_thread};

/// A survey is kept for this many times as long as it took, so that surveys use a small share of the time.
const KEEP_FACTOR: u32 = 10;
const KEEP_AT_LEAST: Duration = Duration::from_secs(1);
const KEEP_AT_MOST: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(crate) struct State {
    latest: Option<Result<Arc<Survey>>>,
    fresh_until: Option<Instant>,
    running_since: Option<Instant>,
    /// Whether the store changed under the running survey.
    is_overtaken: bool,
}

/// The least that a caller can use.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Need {
    Outline,
    Survey,
}

/// The last survey, and whether a newer one is under way. That one is waited for until it has run for `patience`.
pub(crate) async fn latest(app: &Arc<App>, patience: Duration, need: Need) -> Result<(Arc<Survey>, bool)> {
    refresh_if_due(app);
    let mut state = app.survey.subscribe();
    let deadline = state.borrow().running_since.unwrap_or_else(Instant::now) + patience;
    let _ = timeout_at(deadline, state.wait_for(|state| state.running_since.is_none())).await;
    let will_do =
        |latest: &Result<Arc<Survey>>| need == Need::Outline || !latest.as_ref().is_ok_and(|one| one.is_outline);
    let _ = state.wait_for(|state| state.latest.as_ref().is_some_and(will_do)).await;
    let state = state.borrow();
    let survey = state.latest.clone().unwrap_or_else(|| Err(Error::unavailable("the server is stopping")))?;
    Ok((survey, state.running_since.is_some()))
}

/// The last survey, however old, if it succeeded.
pub(crate) fn last(app: &App) -> Option<Arc<Survey>> {
    app.survey.borrow().latest.clone()?.ok()
}

pub(crate) fn expire(app: &App) {
    app.survey.send_modify(|state| (state.fresh_until, state.is_overtaken) = (None, true));
}

pub(crate) fn refresh_if_due(app: &Arc<App>) {
    let started = Instant::now();
    let is_due = app.survey.send_if_modified(|state| {
        let is_due = state.running_since.is_none() && state.fresh_until.is_none_or(|until| until <= started);
        if is_due {
            (state.running_since, state.is_overtaken) = (Some(started), false);
        }
        is_due
    });
    if is_due {
        let (app, shared) = (app.clone(), app.clone());
        tokio::spawn(async move {
            let survey = off_thread(async move || take(&shared).await).await.flatten();
            let is_whole = survey.as_ref().is_ok_and(|survey| !survey.errors.iter().any(Error::is_transient));
            let keep = if is_whole { started.elapsed() * KEEP_FACTOR } else { Duration::ZERO };
            app.survey.send_modify(|state| {
                let until = Instant::now() + keep.clamp(KEEP_AT_LEAST, KEEP_AT_MOST);
                let (latest, fresh_until) = (Some(survey.map(Arc::new)), (!state.is_overtaken).then_some(until));
                *state = State { latest, fresh_until, ..State::default() };
            });
        });
    }
}

async fn take(app: &App) -> Result<Survey> {
    if app.survey.borrow().latest.is_none() {
        let outline = app.service.health_outline().await?;
        if !outline.subjects.is_empty() {
            app.survey.send_modify(|state| state.latest = Some(Ok(Arc::new(outline))));
        }
    }
    app.service.health().await
}
