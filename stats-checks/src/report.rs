//! What one run found.

use std::ops::AddAssign;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use stats_core::{Column, Error, Period};

use crate::incident::{Event, Finding, Incident};
use crate::result::{CheckResult, Status};
use crate::subject::Subject;

/// What one run found. It serializes as the output of `check --json`.
#[derive(Debug, Default)]
pub struct Report {
    /// When the run began, in epoch milliseconds.
    pub checked_at: i64,
    /// The tables, then the streams, by name.
    pub subjects: Vec<SubjectReport>,
    /// Of all results.
    pub counts: StatusCounts,
    /// The subjects that could not be read or recorded, and the alerts that could not be sent.
    pub errors: Vec<Error>,
    /// What a user should know about the settings that applied.
    pub notes: Vec<String>,
}

/// What one run found of one table or stream.
#[derive(Debug)]
pub struct SubjectReport {
    /// The table or stream.
    pub subject: Subject,
    /// Its configured owner.
    pub owner: Option<String>,
    /// Each test's verdict on each period that was judged. Every open finding is among them.
    pub results: Vec<CheckResult>,
    /// What this run did to its incident, if anything.
    pub event: Option<(Event, Incident)>,
    /// Its open incident, with the first of its findings.
    pub incident: Option<Incident>,
    /// The path or URL of a table's files, if that is known.
    pub location: Option<String>,
    /// A table's columns and its newest period.
    pub newest: Option<(Vec<Column>, Period)>,
    /// A table's last 30 periods up to that one, with their row counts only.
    pub recent: Vec<Period>,
}

/// How many results have each status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct StatusCounts {
    /// See [`Status::Pass`].
    pub pass: usize,
    /// See [`Status::Unknown`].
    pub unknown: usize,
    /// See [`Status::Warn`].
    pub warn: usize,
    /// See [`Status::Fail`].
    pub fail: usize,
}

impl StatusCounts {
    /// Counts these results.
    pub fn of<'a>(results: impl IntoIterator<Item = &'a CheckResult>) -> Self {
        let mut counts = Self::default();
        counts.add(results);
        counts
    }

    pub(crate) fn add<'a>(&mut self, results: impl IntoIterator<Item = &'a CheckResult>) {
        for result in results {
            *match result.status {
                Status::Pass => &mut self.pass,
                Status::Unknown => &mut self.unknown,
                Status::Warn => &mut self.warn,
                Status::Fail => &mut self.fail,
            } += 1;
        }
    }
}

impl AddAssign for StatusCounts {
    fn add_assign(&mut self, other: Self) {
        self.pass += other.pass;
        self.unknown += other.unknown;
        self.warn += other.warn;
        self.fail += other.fail;
    }
}

impl Report {
    /// The results of all subjects.
    pub fn results(&self) -> impl Iterator<Item = &CheckResult> + Clone {
        self.subjects.iter().flat_map(|subject| &subject.results)
    }

    /// The warnings and failures as findings, the failures first.
    pub fn findings(&self) -> Vec<Finding> {
        let problems = self.results().filter(|result| result.is_problem());
        let mut findings: Vec<_> = problems.map(|result| Finding::new(result, self.checked_at)).collect();
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.status));
        findings
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let events = self.subjects.iter().filter_map(|subject| subject.event.as_ref());
        let events: Vec<_> =
            events.map(|(event, incident)| serde_json::json!({"event": event, "incident": incident})).collect();
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("checked_at", &self.checked_at)?;
        map.serialize_entry("counts", &self.counts)?;
        map.serialize_entry("events", &events)?;
        let incidents: Vec<_> = self.subjects.iter().filter_map(|subject| subject.incident.as_ref()).collect();
        map.serialize_entry("incidents", &incidents)?;
        map.serialize_entry("errors", &self.errors)?;
        map.serialize_entry("results", &self.results().collect::<Vec<_>>())?;
        map.end()
    }
}
