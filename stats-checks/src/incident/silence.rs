//! Holding back alerts for a while.

use serde::Serialize;
use stats_core::patterns::matches;

use super::finding::Finding;
use super::model::{Incident, Silenced};

/// Holds back the alerts of the findings that it covers. Results and exit codes are not affected, and a finding that is
/// still open when the silence ends is announced then.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Silence {
    /// What [`Silences::remove`] takes.
    pub id: String,
    /// The tables and streams; `*` and `?` are wildcards.
    pub table: String,
    /// The columns, likewise; `None` for all findings.
    pub column: Option<String>,
    /// When it ends, in epoch milliseconds.
    pub until: i64,
    /// Why it was set.
    pub reason: Option<String>,
}

/// The silences that are in force.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Silences(pub Vec<Silence>);

impl Silence {
    /// A silence with a new id.
    pub fn new(table: String, column: Option<String>, until: i64, reason: Option<String>) -> Self {
        Self { id: format!("{:08x}", uuid::Uuid::new_v4().as_fields().0), table, column, until, reason }
    }

    /// Whether it applies to the table or stream of this name.
    pub fn matches(&self, name: &str) -> bool {
        matches(&self.table, name)
    }
}

impl Silences {
    /// Whether they cover every finding of an incident.
    pub fn cover(&self, incident: &Incident) -> bool {
        self.holding_back(incident).is_some()
    }

    /// If they cover every finding of an open incident, the silence of its worst one.
    pub(crate) fn holding_back(&self, incident: &Incident) -> Option<Silenced> {
        let covering = self.of(&incident.subject.name);
        let silence = covering(incident.findings.first().filter(|_| incident.resolved_at.is_none())?)?;
        let silenced =
            || Silenced { silence: silence.id.clone(), until: silence.until, reason: silence.reason.clone() };
        incident.findings.iter().all(|finding| covering(finding).is_some()).then(silenced)
    }

    /// Gives the silence that covers a finding of the subject with this name, if any does.
    pub(super) fn of<'s>(&'s self, name: &str) -> impl Fn(&Finding) -> Option<&'s Silence> + use<'s> {
        let relevant: Vec<_> = self.0.iter().filter(|silence| silence.matches(name)).collect();
        move |finding| {
            let covers = |pattern: &String| finding.test.column.as_ref().is_some_and(|column| matches(pattern, column));
            relevant.iter().copied().find(|silence| silence.column.as_ref().is_none_or(covers))
        }
    }

    /// Leaves out those that have ended.
    pub(crate) fn prune(&mut self, now: i64) {
        self.0.retain(|silence| silence.until > now);
    }
}
