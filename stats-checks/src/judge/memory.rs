//! What open findings and people's decisions mean for a new result.

use foldhash::HashMap;
use stats_core::time::HOUR;

use crate::detector::{Detector, Measure, Prior};
use crate::incident::{Decisions, Evidence, Finding};
use crate::result::{Check, CheckResult, Occasion, Outcome, Status, Test};

/// A period with this many rows can show that a figure other than a rate has recovered.
const ENOUGH_ROWS: u64 = 100;

#[derive(Clone, Default)]
pub(crate) struct Memory {
    findings: HashMap<Test, Vec<Finding>>,
    decisions: Decisions,
}

impl Memory {
    pub(crate) fn new(open: &[Finding], decisions: Decisions) -> Self {
        let mut findings = HashMap::<_, Vec<_>>::default();
        open.iter().for_each(|finding| findings.entry(finding.test.clone()).or_default().push(finding.clone()));
        Self { findings, decisions }
    }

    pub(super) fn has_findings(&self) -> bool {
        !self.findings.is_empty()
    }

    /// The open findings of a test.
    pub(crate) fn findings(&self, test: &Test) -> &[Finding] {
        if self.findings.is_empty() { &[] } else { self.findings.get(test).map_or(&[], Vec::as_slice) }
    }

    /// The open finding of a test that a newer period can end.
    pub(super) fn ongoing(&self, test: &Test) -> Option<&Finding> {
        self.findings(test).iter().find(|finding| !finding.is_rewrite)
    }

    /// The open findings on the periods of a table, or of one experiment.
    pub(super) fn on_periods<'a>(&'a self, experiment: Option<&'a str>) -> impl Iterator<Item = &'a Finding> {
        let is_ours = move |finding: &&Finding| finding.test.experiment.as_deref() == experiment;
        self.findings.values().flatten().filter(is_ours).filter(|finding| !finding.test.check.is_about_now())
    }

    pub(super) fn is_accepted(&self, problem: &CheckResult) -> bool {
        self.decisions.excuse(problem).is_some()
    }

    pub(super) fn prior(&self, test: &Test) -> Prior {
        let failed_range = |finding: &Finding| Some((finding.began, finding.evidence.expected.band()?));
        let levels = self.decisions.on(test).filter(|decision| decision.is_new_normal);
        let share_left = |Evidence { observed, expected, .. }| {
            observed.zip(expected.value).map_or(0.0, |(observed, usual)| test.check.watch().share_left(observed, usual))
        };
        Prior {
            open: self.findings(test).iter().filter_map(failed_range).min_by_key(|(began, _)| *began),
            accepted: levels.map(|decision| (decision.last, share_left(decision.evidence))).collect(),
        }
    }

    /// The result as it stands in the light of what is remembered. `None` if it was not asked for.
    pub(crate) fn weigh(&self, result: CheckResult) -> Option<CheckResult> {
        let findings = self.findings(&result.test);
        if result.grounds.occasion == Occasion::Recheck && findings.iter().all(|finding| finding.ts != result.ts) {
            return None;
        }
        if let Some(excuse) = Some(&result).filter(|it| it.is_problem()).and_then(|it| self.decisions.excuse(it)) {
            return Some(result.ending(Outcome::Accepted, excuse));
        }
        let is_too_weak = |finding: &Finding| !finding.is_rewrite && is_weaker_evidence(&result, finding);
        Some(match result.status == Status::Pass && findings.iter().any(is_too_weak) {
            true => result.overruled(Status::Unknown, "The period has too few rows to show that the problem is over."),
            false => result,
        })
    }
}

/// Whether a pass in a later period has far fewer rows than the failure had, and too few to speak for themselves.
fn is_weaker_evidence(pass: &CheckResult, finding: &Finding) -> bool {
    let check = pass.test.check;
    let Some(rows) = pass.grounds.rows else { return false };
    let has_fewer = pass.ts > finding.ts && finding.evidence.rows.is_none_or(|failed| 2 * rows < failed);
    if !has_fewer || check.is_about_now() || matches!(check, Check::RowCount | Check::MissingPartition) {
        return false;
    }
    match pass.observed.zip(finding.evidence.observed).filter(|_| check.watch().measure() == Measure::Rate) {
        Some((rate, failed)) => {
            let by_chance = Detector::new(Measure::Rate, HOUR).sampling_margin(failed * (1.0 - failed), rows as f64);
            (rate - failed).abs() <= by_chance
        }
        None => finding.evidence.rows.is_some() && rows < ENOUGH_ROWS,
    }
}
