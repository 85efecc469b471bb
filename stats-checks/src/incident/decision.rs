//! What people have accepted.

use std::collections::BTreeMap;

use stats_core::time::WEEK;

use super::finding::Evidence;
use crate::detector::LevelShift;
use crate::result::{Check, CheckResult, Test};

/// Beyond this many decisions at once, one stands for all columns. Beyond twice as many in all, the oldest go.
const MOST_DECISIONS: usize = 5000;

/// A person's word that what one test found is no fault.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Decision {
    /// The first and the last of the periods that were accepted.
    pub(crate) first: i64,
    pub(crate) last: i64,
    /// Whether the periods that follow at the same level are accepted too.
    pub(crate) is_new_normal: bool,
    /// What was accepted. A figure that is worse than this is a problem again.
    pub(crate) evidence: Evidence,
    pub(crate) reason: String,
}

/// The decisions on one subject. A test without a column may stand for that test of every column.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Decisions(pub(crate) BTreeMap<Test, Vec<Decision>>);

impl Decision {
    fn covers(&self, problem: &CheckResult) -> bool {
        let is_same_change = match problem.test.check {
            // Drift is measured against the week before, which by then holds only the new distribution.
            Check::Drift => problem.ts - self.last <= WEEK,
            _ => problem.grounds.began <= self.last,
        };
        let is_in_time = problem.ts <= self.last || self.is_new_normal && is_same_change;
        problem.ts >= self.first && is_in_time && (problem.test.check.is_about_now() || !self.is_exceeded_by(problem))
    }

    fn is_exceeded_by(&self, problem: &CheckResult) -> bool {
        let Some((accepted, observed)) = self.evidence.observed.zip(problem.observed) else { return false };
        let (low, high) = match self.evidence.expected.value.zip(problem.expected.band()) {
            Some((usual, band)) => {
                let shift = LevelShift::between(problem.test.check.watch().measure(), usual, accepted);
                (shift.apply(band.low).min(accepted), shift.apply(band.high).max(accepted))
            }
            None => (accepted, accepted),
        };
        problem.expected.is_below(observed) && observed < low || problem.expected.is_above(observed) && observed > high
    }
}

impl Decisions {
    /// Accepts `problems`. If `is_new_normal`, that takes in the periods since each began, and those that stay alike.
    pub(crate) fn add(&mut self, problems: &[CheckResult], is_new_normal: bool, reason: &str) {
        for problem in problems {
            let mut test = problem.test.clone();
            let mut evidence = Evidence { observed: problem.observed, expected: problem.expected, rows: None };
            if problems.len() > MOST_DECISIONS {
                test.column = None;
                evidence = Evidence::default();
            }
            let first = if is_new_normal { problem.grounds.began } else { problem.ts };
            let decision = Decision { first, last: problem.ts, is_new_normal, evidence, reason: reason.to_owned() };
            let earlier = self.0.entry(test).or_default();
            if !earlier.contains(&decision) {
                earlier.push(decision);
            }
        }
        let mut lasts: Vec<_> = self.0.values().flatten().map(|decision| decision.last).collect();
        lasts.sort_unstable();
        if let Some(excess) = lasts.len().checked_sub(2 * MOST_DECISIONS) {
            self.forget_before(lasts[excess]);
        }
    }

    pub(crate) fn forget_before(&mut self, ts: i64) {
        self.0.values_mut().for_each(|decisions| decisions.retain(|decision| decision.last >= ts));
        self.0.retain(|_, decisions| !decisions.is_empty());
    }

    /// The decisions on a test, the latest first.
    pub(crate) fn on(&self, test: &Test) -> impl Iterator<Item = &Decision> {
        let for_all_columns = test.column.as_ref().filter(|_| !self.0.is_empty());
        let for_all_columns = for_all_columns.and_then(|_| self.0.get(&Test { column: None, ..test.clone() }));
        for_all_columns.into_iter().chain(self.0.get(test)).flatten().rev()
    }

    /// If a person has accepted `problem`, a sentence that says so.
    pub(crate) fn excuse(&self, problem: &CheckResult) -> Option<String> {
        let decision = self.on(&problem.test).find(|decision| decision.covers(problem))?;
        Some(format!("Accepted: {}", decision.reason))
    }
}
