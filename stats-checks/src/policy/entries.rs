//! What a configuration says about checks, and which of its entries apply to a name.

use serde::Serialize;
use serde::de::DeserializeOwned;
use stats_core::Patterns;
use stats_core::patterns::is_pattern;

use super::channel::{Channel, Lineage};
use super::rule::{CoverageRule, Rule};
use super::settings::CheckSettings;
use crate::incident::Decisions;
use crate::subject::{Subject, SubjectKind};

/// What one run's configuration says about checks and alerts. The default says nothing, so that each subject is checked
/// by its stored settings.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// Settings for tables.
    pub tables: Entries<Rule>,
    /// Settings for coverage streams.
    pub streams: Entries<CoverageRule>,
    /// Where incidents are sent.
    pub channels: Vec<Channel>,
    /// Where OpenLineage events are sent.
    pub lineage: Option<Lineage>,
    /// The address of the dashboard, which alerts link to.
    pub dashboard_url: Option<String>,
    /// For a backtest of one table, as [`Self::of_table`] reads it. A check reads each subject's from the store.
    pub accepted: AcceptedFindings,
}

/// What people have accepted of one subject.
#[derive(Clone, Debug, Default)]
pub struct AcceptedFindings(pub(crate) Decisions);

/// Entries for one kind of subject, in the order of the configuration.
#[derive(Clone, Debug)]
pub struct Entries<R> {
    entries: Vec<Entry<R>>,
    names: Patterns,
}

/// Settings for the subjects whose names match.
#[derive(Clone, Debug)]
pub struct Entry<R> {
    /// `*` and `?` are wildcards.
    pub name: String,
    /// Its line in the configuration, for messages.
    pub line: u64,
    /// What it mentions.
    pub settings: CheckSettings<R>,
}

/// What a configuration says about one subject.
pub(crate) struct Mention<R> {
    /// All the entries that match, together.
    pub(crate) settings: CheckSettings<R>,
    /// Whether one of them has the subject's name without wildcards.
    pub(crate) is_by_name: bool,
}

/// A rule of a table or of a stream.
pub(crate) trait SubjectRule: Clone + Serialize + DeserializeOwned {
    const KIND: SubjectKind;

    fn entries(policy: &Policy) -> &Entries<Self>;
}

impl SubjectRule for Rule {
    const KIND: SubjectKind = SubjectKind::Table;

    fn entries(policy: &Policy) -> &Entries<Self> {
        &policy.tables
    }
}

impl SubjectRule for CoverageRule {
    const KIND: SubjectKind = SubjectKind::Stream;

    fn entries(policy: &Policy) -> &Entries<Self> {
        &policy.streams
    }
}

impl Policy {
    /// The subjects that are named without wildcards, each with its line.
    pub(crate) fn named(&self) -> impl Iterator<Item = (Subject, u64)> {
        self.tables.named(SubjectKind::Table).chain(self.streams.named(SubjectKind::Stream))
    }
}

impl AsRef<Self> for Policy {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl<R> Default for Entries<R> {
    fn default() -> Self {
        Self { entries: Vec::new(), names: Patterns::default() }
    }
}

impl<R> FromIterator<Entry<R>> for Entries<R> {
    fn from_iter<I: IntoIterator<Item = Entry<R>>>(entries: I) -> Self {
        let entries: Vec<_> = entries.into_iter().collect();
        Self { names: Patterns::of(entries.iter().map(|entry| &entry.name)), entries }
    }
}

impl<R: Clone> Entries<R> {
    /// The positions of the entries that match a name, in order.
    pub fn positions(&self, name: &str) -> Vec<usize> {
        self.names.positions(name)
    }

    pub(crate) fn mention(&self, name: &str) -> Mention<R> {
        let mut mention = Mention { settings: CheckSettings::default(), is_by_name: false };
        for position in self.positions(name) {
            let entry = &self.entries[position];
            mention.settings.add(&entry.settings);
            mention.is_by_name |= entry.name == name;
        }
        mention
    }

    fn named(&self, kind: SubjectKind) -> impl Iterator<Item = (Subject, u64)> {
        let by_name = self.entries.iter().filter(|entry| !is_pattern(&entry.name));
        by_name.map(move |entry| (Subject::new(kind, &entry.name), entry.line))
    }
}
