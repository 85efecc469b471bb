//! An incident, as people and channels see it.

use serde::Serialize;
use stats_core::Grain;

use crate::named_enum::named_enum;
use crate::result::{CheckResult, Status, Test};
use crate::subject::Subject;

/// How many findings a message or a past incident keeps.
const FINDINGS_KEPT: usize = 20;

named_enum! {
    /// What happened to an incident.
    Event {
        /// A healthy subject has a problem.
        Opened = "opened",
        /// An incident that had only warnings has a failure.
        Escalated = "escalated",
        /// Its last problem has gone.
        Resolved = "resolved",
    }
}

/// A stretch of time in which a table or stream has problems, however many columns they touch.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Incident {
    /// The same in every message about it.
    pub id: String,
    /// The table or stream.
    pub subject: Subject,
    /// Its owner when the incident opened.
    pub owner: Option<String>,
    /// The worst that it has been.
    pub status: Status,
    /// When a check first found a problem.
    pub opened_at: i64,
    /// When a check first found none.
    pub resolved_at: Option<i64>,
    /// What is wrong, worst first; once resolved, the first of what was last wrong.
    pub findings: Vec<Finding>,
    /// How many findings there are, those left out included.
    pub finding_count: usize,
}

/// The latest problem that one test found.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// The test.
    pub test: Test,
    /// The start of the period.
    pub ts: i64,
    /// The length of the period.
    pub grain: Grain,
    /// `warn` or `fail`.
    pub status: Status,
    /// The observed value and the expected range, in a sentence.
    pub message: String,
    /// It clears when its own period passes, or one after this. A newer period that was already fine when the problem
    /// was found says nothing about it.
    pub clears_after: i64,
}

impl From<&CheckResult> for Finding {
    fn from(result: &CheckResult) -> Self {
        let CheckResult { ts, grain, status, .. } = *result;
        Self { test: result.test.clone(), ts, grain, status, message: result.message().to_string(), clears_after: ts }
    }
}

impl Incident {
    pub(super) fn abridged(&self) -> Self {
        let mut copy = self.clone();
        copy.findings.truncate(FINDINGS_KEPT);
        copy
    }
}
