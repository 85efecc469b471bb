//! One problem of a table or stream, from the run that finds it until it ends.

use std::sync::Arc;

use serde::Serialize;
use stats_core::Grain;

use crate::result::{CheckResult, Expected, Occasion, Outcome, Status, Test};

/// What one test finds wrong: in the newest periods, or in one older period that was rewritten.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// The test.
    pub test: Test,
    /// The start of the latest period that has the problem.
    pub ts: i64,
    /// The length of the period.
    pub grain: Grain,
    /// `warn` or `fail`.
    pub status: Status,
    /// The observed value and the expected range, in a sentence.
    pub message: String,
    /// The start of the first period that had the problem.
    pub began: i64,
    /// When a check first found it.
    pub found_at: i64,
    /// Whether it is about an older period that was rewritten. No newer period ends such a finding.
    pub is_rewrite: bool,
    /// Any other finding ends when its own period passes, or one after this. A newer period that was already fine when
    /// the problem was found says nothing about it.
    pub clears_after: i64,
    /// How it ended, once it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ending: Option<Ending>,
    #[serde(skip)]
    pub(crate) evidence: Evidence,
    /// Whether a message about it has been queued.
    #[serde(skip)]
    pub(crate) is_announced: bool,
}

/// How a finding ended.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Ending {
    /// In a word.
    pub outcome: Outcome,
    /// In a sentence.
    pub message: String,
}

/// The figures behind a finding.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Evidence {
    pub(crate) observed: Option<f64>,
    pub(crate) expected: Expected,
    pub(crate) rows: Option<u64>,
}

impl Finding {
    /// The finding of a result that is a problem.
    pub fn new(result: &CheckResult, found_at: i64) -> Self {
        let CheckResult { ts, grain, status, observed, expected, grounds, .. } = *result;
        let is_rewrite = grounds.occasion == Occasion::Rewritten;
        Self {
            test: result.test.clone(),
            ts,
            grain,
            status,
            message: result.message().to_string(),
            began: if is_rewrite { ts } else { grounds.began },
            found_at,
            is_rewrite,
            clears_after: ts,
            ending: None,
            evidence: Evidence { observed, expected, rows: grounds.rows },
            is_announced: false,
        }
    }

    /// The same finding, as a later `problem` shows it. It is news again if it has become worse.
    pub(super) fn continued_by(&self, problem: &CheckResult) -> Self {
        let mut next = Self::new(problem, self.found_at);
        next.is_rewrite |= self.is_rewrite;
        if !next.is_rewrite {
            next.began = next.began.min(self.began);
            next.clears_after = next.clears_after.max(self.clears_after);
        }
        if next.evidence.expected.value.is_none() && self.evidence.expected.value.is_some() {
            next.evidence.expected = self.evidence.expected;
        }
        let was_measured = self.evidence.observed.is_some();
        let is_worse = next.status > self.status || was_measured && next.has_lost_most() && !self.has_lost_most();
        next.is_announced = self.is_announced && !is_worse;
        next
    }

    pub(super) fn ended(&self, outcome: Outcome, message: impl ToString) -> Self {
        Self { ending: Some(Ending { outcome, message: message.to_string() }), ..self.clone() }
    }

    /// Whether it has ended because the data is as it was before.
    pub fn has_recovered(&self) -> bool {
        self.ending.as_ref().is_some_and(|ending| ending.outcome.is_recovery())
    }

    /// The finding as a result, for a run that has no evidence on it.
    pub(crate) fn restated(&self, table: &Arc<str>) -> CheckResult {
        let Evidence { observed, expected, .. } = self.evidence;
        let mut result = CheckResult::about_now(Arc::clone(table), self.test.clone(), self.ts, self.grain, self.status);
        result.grounds.began = self.began;
        CheckResult { observed, expected, note: Some(self.message.clone().into()), ..result }
    }

    fn has_lost_most(&self) -> bool {
        let figures = self.evidence.observed.zip(self.evidence.expected.value);
        figures.is_some_and(|(observed, usual)| self.test.check.watch().has_lost_most(observed, usual))
    }
}
