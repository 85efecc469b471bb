//! Which findings a run's results open, keep and end.
//!
//! A finding ends only on evidence. A result that is unknown, or a check that could not run, leaves it as it is.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use stats_core::Grain;

use super::decision::Decisions;
use super::finding::Finding;
use crate::result::{CheckResult, Occasion, Outcome, Status, Test};
use crate::subject::Subject;

/// An incident keeps this many findings, and counts the others. They are found again by each run.
const FINDINGS_KEPT: usize = 2000;

/// One run's results for one subject.
pub(crate) struct Observation<'a> {
    pub(crate) subject: &'a Subject,
    pub(crate) results: &'a [CheckResult],
    pub(crate) decisions: &'a Decisions,
    /// If so, a test without a result is no longer wanted.
    pub(crate) has_made_every_check: bool,
    /// Whether the run knows enough to end the findings of a test.
    pub(crate) may_end: &'a dyn Fn(&Test) -> bool,
    pub(crate) at: i64,
}

/// What is wrong now, given what was wrong before.
#[derive(Debug, Default)]
pub(crate) struct Review {
    /// Worst first.
    pub(super) open: Vec<Finding>,
    /// How many are open, those that are not kept included.
    pub(super) count: usize,
    pub(super) ended: Vec<Finding>,
    /// Of all open findings.
    pub(super) columns: BTreeSet<Arc<str>>,
}

/// An open finding, which is only put into words if it is kept.
enum Open<'a> {
    Known(Box<Finding>),
    New(&'a CheckResult),
}

impl Review {
    pub(crate) fn of(before: &[Finding], observation: &Observation<'_>) -> Self {
        let mut by_test = HashMap::<_, (Vec<_>, Vec<_>)>::default();
        before.iter().for_each(|finding| by_test.entry(&finding.test).or_default().0.push(finding));
        for problem in observation.results.iter().filter(|result| result.is_problem()) {
            by_test.entry(&problem.test).or_default();
        }
        if by_test.is_empty() {
            return Self::default();
        }
        for result in observation.results {
            by_test.entry(&result.test).and_modify(|(_, results)| results.push(result));
        }

        let mut review = Self::default();
        let mut open = Vec::new();
        for (findings, results) in by_test.values() {
            review.weigh_test(findings, results, observation, &mut open);
        }
        review.ended.sort_by(|a, b| (&a.test, a.ts).cmp(&(&b.test, b.ts)));
        review.count = open.len();
        review.columns = open.iter().filter_map(|open| open.test().column.clone()).collect();
        for open in keep_some(open) {
            let mut finding = match open {
                Open::Known(finding) => *finding,
                Open::New(problem) => Finding::new(problem, observation.at),
            };
            if !finding.is_rewrite {
                let results = by_test[&finding.test].1.iter();
                let arrived = results.clone().filter(|it| it.is_problem() && it.grounds.occasion == Occasion::Arrived);
                finding.began = arrived.map(|problem| problem.grounds.began).fold(finding.began, i64::min);
                let decided =
                    results.filter(|result| result.status != Status::Unknown && !result.grounds.is_provisional);
                finding.clears_after = decided.map(|result| result.ts).fold(finding.clears_after, i64::max);
            }
            review.open.push(finding);
        }
        review
    }

    /// Decides on the `findings` of one test, and adds those that its `results` bring.
    fn weigh_test<'a>(
        &mut self,
        findings: &[&Finding],
        results: &[&'a CheckResult],
        observation: &Observation<'_>,
        open: &mut Vec<Open<'a>>,
    ) {
        let rewrites: HashSet<_> = findings.iter().filter(|it| it.is_rewrite).map(|finding| finding.ts).collect();
        let problems = results.iter().copied().filter(|result| result.is_problem());
        let (rewritten, recent): (Vec<_>, Vec<_>) =
            problems.partition(|it| it.grounds.occasion == Occasion::Rewritten || rewrites.contains(&it.ts));
        let mut rewritten: HashMap<_, _> = rewritten.into_iter().map(|problem| (problem.ts, problem)).collect();
        let mut latest = recent.into_iter().max_by_key(|problem| (problem.ts, problem.status));

        for finding in findings {
            let is_later = |problem: &mut &CheckResult| problem.ts > finding.ts || finding.test.check.is_about_now();
            let sequel = match rewritten.remove(&finding.ts) {
                None if !finding.is_rewrite => latest.take_if(is_later),
                own => own,
            };
            if let Some(problem) = sequel {
                open.push(Open::Known(finding.continued_by(problem).into()));
                continue;
            }
            // A problem that is no newer than the finding is no news.
            let own = latest.take_if(|_| !finding.is_rewrite).filter(|problem| problem.ts == finding.ts);
            match observation.end_of(finding, results) {
                Some(ended) => self.ended.push(ended),
                None => open
                    .push(Open::Known(own.map_or_else(|| (*finding).clone(), |own| finding.continued_by(own)).into())),
            }
        }
        open.extend(rewritten.into_values().chain(latest).map(Open::New));
    }

    /// Makes `results` agree with the findings, so that a run and its retry give the same answer. It takes out the
    /// problems that a newer period has ended or taken over, and adds the findings that the run could not judge.
    pub(crate) fn amend(&self, subject: &Subject, results: &mut Vec<CheckResult>) {
        if self.open.is_empty() && self.ended.is_empty() {
            return;
        }
        let key = |finding: &Finding| (finding.test.clone(), finding.ts);
        let open: HashSet<_> = self.open.iter().map(key).collect();
        let ended: HashMap<_, _> = self.ended.iter().filter(|finding| !finding.is_rewrite).map(key).collect();
        let is_old_news = |problem: &CheckResult| match problem.grounds.occasion {
            Occasion::Rewritten => false,
            Occasion::Recheck => true,
            Occasion::Newest | Occasion::Arrived => ended.get(&problem.test).is_some_and(|ts| problem.ts <= *ts),
        };
        results.retain(|it| !it.is_problem() || !is_old_news(it) || open.contains(&(it.test.clone(), it.ts)));
        let problems = results.iter().filter(|result| result.is_problem());
        let shown: HashSet<_> = problems.map(|problem| (&problem.test, problem.ts)).collect();
        let unseen = self.open.iter().filter(|finding| !shown.contains(&(&finding.test, finding.ts)));
        let restated: Vec<_> = unseen.map(|finding| finding.restated(&subject.name)).collect();
        results.extend(restated);
    }
}

impl Observation<'_> {
    /// The finding as ended, if `results`, which are those of its test, or a person's decision end it.
    fn end_of(&self, finding: &Finding, results: &[&CheckResult]) -> Option<Finding> {
        if let Some(excuse) = self.decisions.excuse(&finding.restated(&self.subject.name))
            && !results.iter().any(|result| result.ts == finding.ts && result.is_problem())
        {
            return Some(finding.ended(Outcome::Accepted, excuse));
        }
        if !(self.may_end)(&finding.test) {
            return None;
        } else if results.is_empty() {
            let ended = || finding.ended(Outcome::NoLongerChecked, "The check is no longer made.");
            return self.has_made_every_check.then(ended);
        }
        // The newest snapshot is always judged. If all results are older than the finding, it was rolled back.
        let is_undone = finding.grain == Grain::Snapshot && results.iter().all(|result| result.ts < finding.ts);
        let outcome = |pass: &CheckResult| {
            if finding.test.check.is_about_now() || is_undone {
                Some(Outcome::Repaired)
            } else if pass.ts == finding.ts {
                let is_unchanged = pass.observed.is_some() && pass.observed == finding.evidence.observed;
                Some(if is_unchanged { Outcome::NoLongerChecked } else { Outcome::Repaired })
            } else {
                let is_later = pass.ts > finding.clears_after && !pass.grounds.is_provisional;
                (is_later && !finding.is_rewrite).then_some(Outcome::Recovered)
            }
        };
        let mut passes = results.iter().filter(|result| result.status == Status::Pass);
        let (pass, outcome) = passes.find_map(|pass| Some((pass, outcome(pass)?)))?;
        Some(finding.ended(pass.grounds.outcome.unwrap_or(outcome), pass.message()))
    }
}

impl Open<'_> {
    fn test(&self) -> &Test {
        match self {
            Self::Known(finding) => &finding.test,
            Self::New(problem) => &problem.test,
        }
    }

    fn status_and_period(&self) -> (Status, i64) {
        match self {
            Self::Known(finding) => (finding.status, finding.ts),
            Self::New(problem) => (problem.status, problem.ts),
        }
    }
}

/// The findings to keep, worst first. Each check, rule and experiment keeps as many as the others, and at least one. So
/// an incident cannot end while one of them lacks evidence. Known findings go before new ones, so the choice is stable.
fn keep_some(mut open: Vec<Open<'_>>) -> Vec<Open<'_>> {
    let by_name = |a: &Open, b: &Open| (a.test(), a.status_and_period().1).cmp(&(b.test(), b.status_and_period().1));
    if open.len() > FINDINGS_KEPT {
        open.sort_by(|a, b| matches!(a, Open::New(_)).cmp(&matches!(b, Open::New(_))).then_with(|| by_name(a, b)));
        let mut group_sizes = HashMap::<_, usize>::default();
        let rank = |open: &Open<'_>| {
            let size = group_sizes.entry(Test { column: None, slice: None, ..open.test().clone() }).or_default();
            *size += 1;
            *size
        };
        let ranks: Vec<_> = open.iter().map(rank).collect();
        let mut ranked: Vec<_> = ranks.into_iter().zip(open).collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.truncate(FINDINGS_KEPT.max(group_sizes.len()));
        open = ranked.into_iter().map(|(_, open)| open).collect();
    }
    open.sort_by(|a, b| {
        Reverse(a.status_and_period().0).cmp(&Reverse(b.status_and_period().0)).then_with(|| by_name(a, b))
    });
    open
}
