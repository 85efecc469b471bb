//! The state of every table and stream, for the overview and the metrics.
//!
//! Reading a large store takes seconds, so the last survey is kept. It is renewed only when someone asks for it or a
//! scheduled run ends, which leaves the store of an idle server alone. Until the first is done, an outline stands in
//! for it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use featwatch::checks::{
    self, Check, CheckResult, Checker, Counts, Finding, Incident, Kind, Status, Subject, SubjectReport,
};
use featwatch::coverage::{Expression, Query, Stream, TimeRange};
use featwatch::kvstore::{DAY_MILLIS, HOUR_MILLIS};
use featwatch::stats::{Grain, Period};
use featwatch::{Error, Result};
use futures::StreamExt;
use tokio::time::{Instant, timeout_at};

use crate::app::{App, off_thread};
use crate::charts::Timeline;

const TREND_PERIODS: i64 = 30;
const READS_IN_FLIGHT: usize = 8;
/// A survey is kept for this many times as long as it took, so that surveys use a small share of the time.
const KEEP_FACTOR: u32 = 10;
const KEEP_AT_LEAST: Duration = Duration::from_secs(1);
const KEEP_AT_MOST: Duration = Duration::from_secs(300);

pub(crate) struct Survey {
    pub(crate) taken_at: i64,
    /// The worst first.
    pub(crate) pipelines: Vec<Pipeline>,
    /// What could not be read or judged.
    pub(crate) errors: Vec<String>,
    /// Whether it has only the names and the recorded incidents, and no table has been read.
    pub(crate) is_outline: bool,
    /// Whether trying again may leave fewer errors.
    met_outage: bool,
}

/// A table or a stream.
pub(crate) struct Pipeline {
    pub(crate) subject: Subject,
    pub(crate) owner: Option<String>,
    pub(crate) status: Status,
    /// The reason for the status, unless that is a pass.
    pub(crate) reason: Option<String>,
    /// The verdicts of each kind of check.
    pub(crate) checks: BTreeMap<Check, Counts>,
    pub(crate) incident: Option<Incident>,
    /// What warns or fails now, worst first, whether or not a run has recorded it.
    pub(crate) findings: Vec<Finding>,
    /// The newest period, with its row count only.
    pub(crate) newest: Option<Period>,
    /// The known null rates in that period.
    pub(crate) null_rates: Vec<(Box<str>, f64)>,
    /// How far each column is in that period from the periods before it.
    pub(crate) drifts: Vec<(Arc<str>, f64)>,
    /// The row counts of the last periods.
    pub(crate) trend: Vec<Option<f64>>,
}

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
            let survey = off_thread(async move || Survey::take(&shared).await).await.flatten();
            let is_whole = survey.as_ref().is_ok_and(|survey| !survey.met_outage);
            let keep = if is_whole { started.elapsed() * KEEP_FACTOR } else { Duration::ZERO };
            app.survey.send_modify(|state| {
                let until = Instant::now() + keep.clamp(KEEP_AT_LEAST, KEEP_AT_MOST);
                let (latest, fresh_until) = (Some(survey.map(Arc::new)), (!state.is_overtaken).then_some(until));
                *state = State { latest, fresh_until, ..State::default() };
            });
        });
    }
}

impl Survey {
    async fn take(app: &App) -> Result<Self> {
        let (taken_at, subjects) = (app.store.now_millis(), checks::subjects(&app.store).await?);
        if subjects.is_empty() {
            return Ok(Self::of(taken_at, Vec::new(), &[]));
        }
        let open = checks::incidents(&*app.store).await?.into_iter().filter(|incident| incident.resolved_at.is_none());
        let open: HashMap<_, _> = open.map(|incident| (incident.subject.clone(), incident)).collect();
        let pipeline = |subject: &Subject, report| Pipeline::new(subject.clone(), report, open.get(subject).cloned());
        if app.survey.borrow().latest.is_none() {
            let unread = subjects.iter().map(|subject| pipeline(subject, None).unread()).collect();
            let outline = Self { is_outline: true, ..Self::of(taken_at, unread, &[]) };
            app.survey.send_modify(|state| state.latest = Some(Ok(Arc::new(outline))));
        }

        let mut judged = HashMap::new();
        let keep = |report: SubjectReport| {
            let subject = report.subject.clone();
            judged.insert(subject.clone(), pipeline(&subject, Some(report)));
        };
        let mut errors = Checker::new(&app.store, &app.config).dry_run(true).run_each(&[], keep).await?.errors;
        let judged = subjects.iter().map(|subject| judged.remove(subject).unwrap_or_else(|| pipeline(subject, None)));
        let mut pipelines: Vec<_> = judged.collect();

        let streams = pipelines.iter_mut().filter(|pipeline| pipeline.subject.kind == Kind::Stream);
        let hours = futures::stream::iter(streams).map(|stream| stream.read_hours(app));
        let outcomes: Vec<_> = hours.buffered(READS_IN_FLIGHT).collect().await;
        errors.extend(outcomes.into_iter().filter_map(Result::err));
        Ok(Self::of(taken_at, pipelines, &errors))
    }

    fn of(taken_at: i64, mut pipelines: Vec<Pipeline>, errors: &[Error]) -> Self {
        pipelines.sort_by_key(|pipeline| std::cmp::Reverse((pipeline.status, pipeline.problems())));
        let (met_outage, errors) = (errors.iter().any(Error::is_transient), errors.iter().map(Error::to_string));
        Self { taken_at, pipelines, errors: errors.collect(), is_outline: false, met_outage }
    }
}

impl Pipeline {
    fn new(subject: Subject, report: Option<SubjectReport>, incident: Option<Incident>) -> Self {
        let parts = report.map(|one| (one.owner, one.results, one.newest, one.recent));
        let (owner, results, newest, mut recent) = parts.unwrap_or_default();
        let mut by_check = BTreeMap::<_, Vec<_>>::new();
        results.iter().for_each(|result| by_check.entry(result.test.check).or_default().push(result));
        let checks = by_check.into_iter().map(|(check, results)| (check, Counts::of(results))).collect();

        // One new column does not make a table unknown, and a table too young for most checks is not healthy yet.
        let counts = Counts::of(&results);
        let is_telling = |status| status >= Status::Warn || status == Status::Unknown && counts.unknown >= counts.pass;
        let worst = results.iter().rev().filter(|result| is_telling(result.status)).max_by_key(|result| result.status);
        let worst = worst.map(|result| (result.status, &result.test, result.message().to_string()));
        // A finding about an older period stays open although no check judges that period again.
        let finding = incident.iter().flat_map(|incident| incident.findings.first());
        let finding = finding.map(|finding| (finding.status, &finding.test, finding.message.clone()));
        let (status, reason) = match finding.chain(worst).max_by_key(|(status, ..)| *status) {
            Some((status, test, message)) => {
                (status, Some(test.column.iter().fold(message, |message, column| format!("{column}: {message}"))))
            }
            None if results.is_empty() => (Status::Unknown, Some("No check could be made.".to_owned())),
            None => (Status::Pass, None),
        };
        let mut findings: Vec<_> = results.iter().filter(|result| result.is_problem()).map(as_finding).collect();
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.status));
        let is_drift = |result: &&CheckResult| {
            let is_newest = newest.as_ref().is_some_and(|(_, period)| period.start == result.ts);
            is_newest && result.test.check == Check::Drift && result.test.rule.is_none()
        };
        let drifts = results.iter().filter(is_drift).filter_map(|drift| drift.test.column.clone().zip(drift.observed));
        let drifts = drifts.collect();
        let null_rates = newest.iter().flat_map(|(columns, period)| {
            (0..)
                .zip(columns)
                .filter_map(|(index, column)| Some((column.name.as_str().into(), period.null_rate(index)?)))
        });
        let null_rates = null_rates.collect();
        let (trend, newest) = (trend(&recent), recent.pop());
        Self { subject, owner, status, reason, checks, incident, findings, newest, null_rates, drifts, trend }
    }

    /// Only an incident says anything about a pipeline whose turn has not come.
    fn unread(self) -> Self {
        if self.incident.is_some() { self } else { Self { reason: Some("Not read yet.".to_owned()), ..self } }
    }

    /// How many checks warn or fail.
    pub(crate) fn problems(&self) -> usize {
        self.findings.len().max(self.incident.as_ref().map_or(0, |incident| incident.finding_count))
    }

    pub(crate) fn is_late(&self) -> bool {
        self.checks.get(&Check::Freshness).is_some_and(|counts| counts.warn + counts.fail > 0)
    }

    async fn read_hours(&mut self, app: &App) -> Result<()> {
        let hours = last_hours(app, &self.subject.name).await?;
        (self.newest, self.trend) = (hours.last().cloned(), trend(&hours));
        Ok(())
    }
}

/// The row counts of a stretch of time that ends with the last of `periods`.
fn trend(periods: &[Period]) -> Vec<Option<f64>> {
    let Some(newest) = periods.last() else { return Vec::new() };
    let step = if newest.grain == Grain::Snapshot { DAY_MILLIS } else { newest.end() - newest.start };
    let periods = &periods[periods.partition_point(|period| newest.start - period.start >= TREND_PERIODS * step)..];
    Timeline::of(periods, None).values(|index| Some(periods[index].rows? as f64))
}

fn as_finding(result: &CheckResult) -> Finding {
    let CheckResult { ts, grain, status, .. } = *result;
    Finding { test: result.test.clone(), ts, grain, status, message: result.message().to_string(), clears_after: ts }
}

/// A stream's newest hours, with their records as rows.
async fn last_hours(app: &App, name: &str) -> featwatch::Result<Vec<Period>> {
    let stream = Stream::new(app.store.clone(), name)?;
    let last = stream.last_hour(app.store.now_millis()).await?;
    // Every row carries its hour's total, so any one feature will do.
    let (Some(last), Some(feature)) = (last, stream.features().await?.pop()) else { return Ok(Vec::new()) };
    let range = TimeRange { from: Some(last - (TREND_PERIODS - 1) * HOUR_MILLIS), to: Some(last) };
    let mut hours = BTreeMap::new();
    for row in stream.query(&Query { range, ..Query::new(vec![Expression::feature(&feature)]) }).await? {
        *hours.entry(row.hour).or_default() += row.total.all();
    }
    Ok(hours
        .into_iter()
        .map(|(hour, rows)| Period { rows: Some(rows), ..Period::empty(hour, Grain::Hour, 0) })
        .collect())
}
