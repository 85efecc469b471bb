//! Whether each table and stream is healthy right now, for overviews and metrics.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures::StreamExt;
use stats_checks::{
    Check, CheckResult, Finding, Incident, Status, StatusCounts, Subject, SubjectKind, SubjectReport, subjects,
};
use stats_core::time::{DAY, HOUR};
use stats_core::{Column, Error, Grain, Period, Result};
use stats_coverage::{Expression, Query, TimeRange};

use crate::check::CheckOptions;
use crate::service::Service;

const TREND_PERIODS: i64 = 30;
const READS_IN_FLIGHT: usize = 8;

/// The health of everything in a store.
#[derive(Debug)]
pub struct Health {
    /// When the store was read.
    pub taken_at: i64,
    /// The worst first.
    pub subjects: Vec<SubjectHealth>,
    /// What could not be read or judged.
    pub errors: Vec<Error>,
    /// Whether it has only the names and the recorded incidents.
    pub is_outline: bool,
}

/// The health of one table or stream.
#[derive(Debug)]
pub struct SubjectHealth {
    /// The table or stream.
    pub subject: Subject,
    /// Who answers for it.
    pub owner: Option<String>,
    /// The worst of its results and its open incident.
    pub status: Status,
    /// The reason for the status, unless that is a pass.
    pub reason: Option<String>,
    /// The verdicts of each kind of check.
    pub checks: BTreeMap<Check, StatusCounts>,
    /// Its open incident.
    pub incident: Option<Incident>,
    /// What warns or fails now, worst first, whether or not a run has recorded it.
    pub findings: Vec<Finding>,
    /// The newest period, with its row count only.
    pub newest: Option<Period>,
    /// The known null rates in that period.
    pub null_rates: Vec<(Box<str>, f64)>,
    /// How far each column is in that period from the periods before it.
    pub drifts: Vec<(Arc<str>, f64)>,
    /// The row counts of the last periods. `None` is an unknown count or a gap.
    pub trend: Vec<Option<f64>>,
}

impl Service {
    /// Judges every table and stream as a dry run of the checks does. That takes seconds for thousands of tables.
    pub async fn health(&self) -> Result<Health> {
        let taken_at = self.store.now_millis();
        let subjects = subjects(&self.store).await?;
        let mut open = self.open_incidents().await?;
        let mut judged = HashMap::new();
        let mut run = self.checker(&CheckOptions { dry_run: true, ..CheckOptions::default() }).start().await?;
        let keep = |report: SubjectReport| {
            let incident = open.remove(&report.subject);
            judged.insert(report.subject.clone(), SubjectHealth::judged(report, incident, taken_at));
        };
        run.check_each(&subjects, keep).await;
        if !subjects.is_empty() {
            run.compare_with_store(&subjects).await;
        }
        let mut errors = run.finish().await.errors;

        let health = |subject: Subject| {
            let unjudged =
                || SubjectHealth::unjudged(subject.clone(), open.remove(&subject), "No check could be made.");
            judged.remove(&subject).unwrap_or_else(unjudged)
        };
        let mut all: Vec<_> = subjects.into_iter().map(health).collect();
        let streams = all.iter_mut().filter(|health| health.subject.kind == SubjectKind::Stream);
        let reads: Vec<_> = streams.map(|stream| self.add_last_hours(stream)).collect();
        let outcomes: Vec<_> = futures::stream::iter(reads).buffered(READS_IN_FLIGHT).collect().await;
        errors.extend(outcomes.into_iter().filter_map(Result::err));
        Ok(Health { taken_at, subjects: worst_first(all), errors, is_outline: false })
    }

    /// What is known without reading any statistics: the names, and the open incidents.
    pub async fn health_outline(&self) -> Result<Health> {
        let taken_at = self.store.now_millis();
        let mut open = self.open_incidents().await?;
        let unread = |subject: Subject| {
            let incident = open.remove(&subject);
            SubjectHealth::unjudged(subject, incident, "Not read yet.")
        };
        let all = subjects(&self.store).await?.into_iter().map(unread).collect();
        Ok(Health { taken_at, subjects: worst_first(all), errors: Vec::new(), is_outline: true })
    }

    async fn open_incidents(&self) -> Result<HashMap<Subject, Incident>> {
        Ok(self.incidents(false).await?.into_iter().map(|incident| (incident.subject.clone(), incident)).collect())
    }

    /// Gives a stream its newest hours, with their records as rows.
    async fn add_last_hours(&self, health: &mut SubjectHealth) -> Result<()> {
        let stream = self.stream(&health.subject.name)?;
        let Some(last) = stream.last_hour(self.store.now_millis()).await? else { return Ok(()) };
        // Every row carries its hour's total, so any one feature will do.
        let Some(feature) = stream.features().await?.pop() else { return Ok(()) };
        let range = TimeRange { from: Some(last - (TREND_PERIODS - 1) * HOUR), to: Some(last) };
        let mut records = BTreeMap::new();
        for row in stream.query(&Query { range, ..Query::new(vec![Expression::feature(&feature)]) }).await? {
            *records.entry(row.hour).or_default() += row.total.all();
        }
        let period = |(hour, rows)| Period { rows: Some(rows), ..Period::empty(hour, Grain::Hour, 0) };
        let mut hours: Vec<_> = records.into_iter().map(period).collect();
        health.trend = trend(&hours);
        health.newest = hours.pop();
        Ok(())
    }
}

fn worst_first(mut all: Vec<SubjectHealth>) -> Vec<SubjectHealth> {
    all.sort_by_key(|health| Reverse((health.status, health.problems())));
    all
}

impl SubjectHealth {
    /// A subject of which only an open incident says anything. Without one, `reason` says why it is unknown.
    fn unjudged(subject: Subject, incident: Option<Incident>, reason: &str) -> Self {
        let recorded = incident.as_ref().and_then(|incident| incident.findings.first());
        Self {
            subject,
            owner: None,
            status: recorded.map_or(Status::Unknown, |finding| finding.status),
            reason: Some(recorded.map_or_else(|| reason.to_owned(), explain)),
            checks: BTreeMap::new(),
            incident,
            findings: Vec::new(),
            newest: None,
            null_rates: Vec::new(),
            drifts: Vec::new(),
            trend: Vec::new(),
        }
    }

    fn judged(report: SubjectReport, incident: Option<Incident>, now: i64) -> Self {
        let SubjectReport { subject, owner, results, newest, mut recent, .. } = report;
        let (status, reason) = verdict(&results, incident.as_ref(), now);
        let mut by_check = BTreeMap::<_, Vec<_>>::new();
        results.iter().for_each(|result| by_check.entry(result.test.check).or_default().push(result));
        let checks = by_check.into_iter().map(|(check, results)| (check, StatusCounts::of(results))).collect();
        let mut findings: Vec<_> =
            results.iter().filter(|result| result.is_problem()).map(|problem| Finding::new(problem, now)).collect();
        findings.sort_by_key(|finding| Reverse(finding.status));
        Self {
            subject,
            owner,
            status,
            reason,
            checks,
            incident,
            findings,
            null_rates: newest.as_ref().map(|(columns, period)| null_rates(columns, period)).unwrap_or_default(),
            drifts: newest.map(|(_, period)| drifts(&results, period.start)).unwrap_or_default(),
            trend: trend(&recent),
            newest: recent.pop(),
        }
    }

    /// How many checks warn or fail.
    pub fn problems(&self) -> usize {
        self.findings.len().max(self.incident.as_ref().map_or(0, |incident| incident.finding_count))
    }

    /// Whether its next period is overdue.
    pub fn is_late(&self) -> bool {
        self.checks.get(&Check::Freshness).is_some_and(|counts| counts.warn + counts.fail > 0)
    }
}

/// A subject's status, and the reason unless that is a pass.
fn verdict(results: &[CheckResult], incident: Option<&Incident>, now: i64) -> (Status, Option<String>) {
    // One new column does not make a table unknown. But a table too young for most checks is not healthy yet, and
    // neither is one whose source or rules could not be judged.
    let counts = StatusCounts::of(results);
    let is_essential = |result: &CheckResult| {
        result.test.rule.is_some() && result.observed.is_none()
            || matches!(result.test.check, Check::Source | Check::Statistics)
    };
    let is_telling = |result: &&CheckResult| {
        result.is_problem()
            || result.status == Status::Unknown && (counts.unknown >= counts.pass || is_essential(result))
    };
    let worst = results.iter().rev().filter(is_telling).max_by_key(|result| result.status);
    // An incident counts until a run has recorded its end.
    let recorded = incident.and_then(|incident| incident.findings.first().cloned());
    match recorded.into_iter().chain(worst.map(|worst| Finding::new(worst, now))).max_by_key(|finding| finding.status) {
        Some(finding) => (finding.status, Some(explain(&finding))),
        None if results.is_empty() => (Status::Unknown, Some("No check could be made.".to_owned())),
        None => (Status::Pass, None),
    }
}

fn explain(finding: &Finding) -> String {
    match &finding.test.column {
        Some(column) => format!("{column}: {}", finding.message),
        None => finding.message.clone(),
    }
}

fn null_rates(columns: &[Column], period: &Period) -> Vec<(Box<str>, f64)> {
    let rate = |(index, column): (usize, &Column)| Some((column.name.as_str().into(), period.null_rate(index)?));
    columns.iter().enumerate().filter_map(rate).collect()
}

/// What the automatic drift check measured in the period that starts at `start`.
fn drifts(results: &[CheckResult], start: i64) -> Vec<(Arc<str>, f64)> {
    let is_automatic_drift = |result: &&CheckResult| result.test.check == Check::Drift && result.test.rule.is_none();
    let found = results.iter().filter(is_automatic_drift).filter(|result| result.ts == start);
    found.filter_map(|result| result.test.column.clone().zip(result.observed)).collect()
}

/// The row counts of a stretch of time that ends with the last of `periods`.
fn trend(periods: &[Period]) -> Vec<Option<f64>> {
    let Some(newest) = periods.last() else { return Vec::new() };
    let step = if newest.grain == Grain::Snapshot { DAY } else { newest.end() - newest.start };
    let periods = &periods[periods.partition_point(|period| newest.start - period.start >= TREND_PERIODS * step)..];
    let mut counts = Vec::new();
    for (index, period) in periods.iter().enumerate() {
        counts.push(period.rows.map(|rows| rows as f64));
        // A snapshot holds until the next one, so no gap follows it.
        if period.grain != Grain::Snapshot && periods.get(index + 1).is_some_and(|next| period.end() < next.start) {
            counts.push(None);
        }
    }
    counts
}
