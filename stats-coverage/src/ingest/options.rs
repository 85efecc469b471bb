//! The options of an ingest, and its report.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use stats_core::wording::counted;
use stats_core::{Error, Result, names};

use super::Spellings;
use crate::Overlap;

/// The experiment of records that name none.
pub const NO_EXPERIMENT: &str = "(none)";

/// The fields of a record that are not features. Letter case does not matter, and a nested field has a dotted name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fields {
    /// A date with or without a time of day, or a count since 1970. Every record needs it. By default `ts`.
    pub time: String,
    /// One experiment or a list of them; optional in a record. By default `experiment`.
    pub experiment: String,
    /// Optional in a record. By default `label`.
    pub label: String,
    /// A list of the names of features that are present; optional in a record. By default `features`.
    pub feature_list: String,
}

impl Default for Fields {
    fn default() -> Self {
        Self {
            time: "ts".into(),
            experiment: "experiment".into(),
            label: "label".into(),
            feature_list: "features".into(),
        }
    }
}

/// What a field of a record is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FieldRole {
    Feature,
    Time,
    Experiment,
    Label,
    /// It is an ordinary feature where it holds anything but a list of strings.
    FeatureList,
}

impl Fields {
    fn roles(&self) -> [(&str, FieldRole); 4] {
        [
            (&self.time, FieldRole::Time),
            (&self.experiment, FieldRole::Experiment),
            (&self.label, FieldRole::Label),
            (&self.feature_list, FieldRole::FeatureList),
        ]
    }

    pub(super) fn role_of(&self, name: &str) -> FieldRole {
        let name = names::fold(name);
        self.roles()
            .into_iter()
            .find(|(field, _)| names::fold(field) == name)
            .map_or(FieldRole::Feature, |(_, role)| role)
    }

    pub(super) fn check(&self) -> Result<()> {
        match self.roles().into_iter().find(|(field, role)| self.role_of(field) != *role) {
            Some((field, _)) => Err(Error::invalid(format!("the field {field:?} is given two meanings"))),
            None => Ok(()),
        }
    }
}

/// Receives messages for the person running an ingest.
pub type Notify = Arc<dyn Fn(&str) + Send + Sync>;

/// How to ingest.
#[derive(Clone)]
pub struct IngestOptions {
    /// The names of the special fields.
    pub fields: Fields,
    /// How their values, and missing ones, are spelled.
    pub spellings: Spellings,
    /// Store a file's good records even if others are malformed.
    pub skip_bad: bool,
    /// Count a new or changed file in full, even if it looks like one that was ingested before.
    pub as_new: bool,
    /// What to do where new files may be a rerun of earlier ones, or may be further records. It is remembered for
    /// these sources. Without a choice, such files are refused.
    pub overlap: Option<Overlap>,
    /// Where malformed records are appended as JSON Lines, each once. It is created at the first one.
    pub rejects: Option<PathBuf>,
    /// From now on, drop the stream's segments this long after their hour. `None` leaves the setting as it is.
    pub keep_millis: Option<i64>,
    /// How often an endless source is published. By default 5 seconds.
    pub publish_every: Duration,
    /// The records held in memory before they are written as segments. By default 192 MiB.
    pub buffer_bytes: usize,
    /// Told of the first malformed records, of lines that wait, and the like.
    pub notify: Notify,
}

impl Default for IngestOptions {
    fn default() -> Self {
        Self {
            fields: Fields::default(),
            spellings: Spellings::default(),
            skip_bad: false,
            as_new: false,
            overlap: None,
            rejects: None,
            keep_millis: None,
            publish_every: Duration::from_secs(5),
            buffer_bytes: 192 << 20,
            notify: Arc::new(|_| {}),
        }
    }
}

impl fmt::Debug for IngestOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IngestOptions").field("fields", &self.fields).finish_non_exhaustive()
    }
}

/// What an ingest has published.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct IngestReport {
    /// Records added to the stream, beyond those that took the place of others.
    pub records: u64,
    /// Records that took the place of others, because their file or hour was rewritten.
    pub replaced: u64,
    /// Records taken out of the stream, beyond those whose place others took.
    pub removed: u64,
    /// Records skipped as malformed.
    pub malformed: u64,
    /// Records skipped as older than the store's retention.
    pub outside_retention: u64,
    /// Files that had something new.
    pub files: u64,
    /// Files that had nothing new.
    pub files_unchanged: u64,
    /// Files whose records were left out, because other files have the same ones.
    pub copies: u64,
    /// Last lines that are still being written.
    pub lines_waiting: u64,
}

impl IngestReport {
    /// A few sentences about an ingest into `stream`.
    pub fn summary(&self, stream: &str) -> String {
        let others = [
            (self.replaced, format!("Replaced {}.", counted(self.replaced, "record"))),
            (self.removed, format!("Removed {} that the source no longer has.", counted(self.removed, "record"))),
            (self.files_unchanged, format!("{} had nothing new.", counted(self.files_unchanged, "file"))),
            (self.malformed, format!("Skipped {}.", counted(self.malformed, "malformed record"))),
            (
                self.outside_retention,
                format!("Skipped {} older than the retention.", counted(self.outside_retention, "record")),
            ),
        ];
        let added = format!("Added {} to {stream}.", counted(self.records, "record"));
        others.into_iter().filter(|(count, _)| *count > 0).fold(added, |text, (_, more)| format!("{text} {more}"))
    }

    pub(super) fn add_records(&mut self, other: Self) {
        self.records += other.records;
        self.malformed += other.malformed;
        self.outside_retention += other.outside_retention;
    }
}
