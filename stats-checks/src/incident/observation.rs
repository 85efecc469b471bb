//! Which findings a run's results open, keep and clear.

use std::collections::BTreeMap;

use foldhash::HashMap;
use stats_core::Grain;

use super::model::Finding;
use crate::result::{CheckResult, Status, Test};
use crate::subject::Subject;

/// One run's results for one subject.
pub(crate) struct Observation<'a> {
    pub(crate) subject: &'a Subject,
    pub(crate) owner: Option<&'a str>,
    pub(crate) results: &'a [CheckResult],
    /// Whether the subject's rules are known. If not, a rule without a result may still exist.
    pub(crate) knows_rules: bool,
    /// When the run began to read the statistics.
    pub(crate) at: i64,
}

impl Observation<'_> {
    /// What is wrong now, given what was wrong before.
    pub(super) fn findings(&self, before: &[Finding]) -> Vec<Finding> {
        let mut findings: BTreeMap<&Test, Finding> =
            before.iter().map(|finding| (&finding.test, finding.clone())).collect();
        let mut by_test: HashMap<&Test, Vec<&CheckResult>> = HashMap::default();
        self.results.iter().for_each(|result| by_test.entry(&result.test).or_default().push(result));
        findings.retain(|test, finding| {
            let Some(results) = by_test.get(test) else { return test.rule.is_some() && !self.knows_rules };
            let clears = |result: &&CheckResult| {
                result.ts == finding.ts || result.ts > finding.clears_after && !result.is_provisional
            };
            // The newest snapshot is always judged. If all results are older than the finding, its snapshot was rolled
            // back.
            let is_undone = finding.grain == Grain::Snapshot && results.iter().all(|result| result.ts < finding.ts);
            !results.iter().any(|result| result.status == Status::Pass && (is_undone || clears(result)))
        });
        for (test, results) in by_test {
            let Some(problem) =
                results.iter().filter(|result| result.is_problem()).max_by_key(|result| (result.ts, result.status))
            else {
                continue;
            };
            let decided = results.iter().filter(|result| result.status != Status::Unknown && !result.is_provisional);
            if findings.get(test).is_none_or(|known| known.ts <= problem.ts) {
                let clears_after = decided.map(|result| result.ts).fold(problem.ts, i64::max);
                findings.insert(test, Finding { clears_after, ..Finding::from(*problem) });
            }
        }
        let mut findings: Vec<_> = findings.into_values().collect();
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.status));
        findings
    }
}
