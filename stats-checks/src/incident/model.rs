//! An incident, as people and channels see it.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;
use stats_core::wording::counted;

use super::finding::Finding;
use crate::named_enum::named_enum;
use crate::result::Status;
use crate::subject::Subject;

/// How many findings and how many columns a message carries.
const FINDINGS_SENT: usize = 20;
const COLUMNS_SENT: usize = 100;
const PERIODS_NAMED: usize = 31;

named_enum! {
    /// What happened to an incident.
    Event {
        /// A healthy subject has a problem.
        Opened = "opened",
        /// An incident that had only warnings has a failure.
        Escalated = "escalated",
        /// It has a new finding, or one that has become much worse.
        Updated = "updated",
        /// Its last finding has ended. The findings say how.
        Resolved = "resolved",
        /// Its cause was found after the first message had gone out.
        Explained = "explained",
    }
}

/// A stretch of time in which a table or stream has problems, however many columns they touch.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Incident {
    /// The same in every message about it.
    pub id: String,
    /// The table or stream.
    pub subject: Subject,
    /// Who answers for it.
    pub owner: Option<String>,
    /// The worst that it has been.
    pub status: Status,
    /// When a check first found a problem.
    pub opened_at: i64,
    /// When its last finding ended.
    pub resolved_at: Option<i64>,
    /// What is wrong, worst first. Once it is resolved, what was wrong.
    pub findings: Vec<Finding>,
    /// How many findings there are, those left out included.
    pub finding_count: usize,
    /// While it is open, the findings that have ended.
    pub ended_findings: Vec<Finding>,
    /// Every column, feature or metric that it has had a finding about.
    pub columns: BTreeSet<Arc<str>>,
    /// How many those are, those left out included.
    pub column_count: usize,
    /// Once it is resolved, the starts of the periods that had its problems and were not repaired.
    pub still_bad: Vec<i64>,
    /// Where the fault lies that opened it, in a few sentences. It is empty unless the schedule has found out.
    pub cause: Vec<String>,
    /// If its alerts are held back, the reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub silenced: Option<Silenced>,
}

/// Why an incident's alerts are held back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Silenced {
    /// The id of a silence that covers it.
    pub silence: String,
    /// When that ends.
    pub until: i64,
    /// Why it was set.
    pub reason: Option<String>,
}

impl Incident {
    /// For a resolved incident, a sentence on why all is not simply as it was before, if that is so.
    pub fn caveat(&self) -> Option<String> {
        let endings = self.findings.iter().filter_map(|finding| finding.ending.as_ref());
        let other = endings.filter(|ending| !ending.outcome.is_recovery()).min_by_key(|ending| ending.outcome);
        other.map(|ending| ending.message.clone()).or_else(|| self.still_bad_sentence())
    }

    pub(crate) fn still_bad_sentence(&self) -> Option<String> {
        let grain = self.findings.first()?.grain;
        let mut labels = self.still_bad.iter().map(|start| grain.label(*start));
        let named = match self.still_bad.len() {
            0 => return None,
            count if count <= PERIODS_NAMED => labels.collect::<Vec<_>>().join(", "),
            count => format!("{} from {} to {}", counted(count, "period"), labels.next()?, labels.next_back()?),
        };
        Some(format!("Still bad: {named}."))
    }

    /// A copy that is small enough for a message. The findings that nobody has heard of come first.
    pub(crate) fn abridged(&self) -> Self {
        let (known, news): (Vec<_>, Vec<_>) = self.findings.iter().partition(|finding| finding.is_announced);
        let findings = if self.resolved_at.is_some() { self.findings.iter().collect() } else { [news, known].concat() };
        Self {
            id: self.id.clone(),
            subject: self.subject.clone(),
            owner: self.owner.clone(),
            findings: findings.into_iter().take(FINDINGS_SENT).cloned().collect(),
            ended_findings: Vec::new(),
            columns: self.columns.iter().take(COLUMNS_SENT).cloned().collect(),
            still_bad: self.still_bad.clone(),
            cause: self.cause.clone(),
            silenced: self.silenced.clone(),
            ..*self
        }
    }

    /// About how many bytes it takes in the store.
    pub(super) fn weight(&self) -> usize {
        /// The numbers of a finding, and its names if they are short.
        const FINDING: usize = 200;
        let finding = |finding: &Finding| {
            let names = [&finding.test.column, &finding.test.experiment, &finding.test.rule, &finding.test.slice];
            FINDING + finding.message.len() + names.into_iter().flatten().map(|name| name.len()).sum::<usize>()
        };
        let findings: usize = self.findings.iter().chain(&self.ended_findings).map(finding).sum();
        let texts = self.columns.iter().map(|name| name.len()).chain(self.cause.iter().map(String::len));
        findings + texts.map(|length| length + 2).sum::<usize>() + 8 * self.still_bad.len()
    }
}
