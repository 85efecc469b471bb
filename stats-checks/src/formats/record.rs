//! What a record is, and where each kind lies.

use kvstore_api::Bytes;
use stats_core::Result;
use xxhash_rust::xxh3::xxh3_64;

use crate::subject::{Subject, SubjectKind};

pub(crate) const DATASET: &str = "FEATWATCH_CHECKS";
pub(crate) const SILENCES_KEY: &str = "silences#state";
pub(crate) const CHANNELS_KEY: &str = "channels#state";

/// A value that can be stored. Where none is, the default stands in.
pub(crate) trait Record: Clone + Default + PartialEq {
    fn encode(&self) -> Bytes;

    fn decode(stored: &[u8]) -> Result<Self>;
}

/// The records that each subject has.
#[derive(Clone, Copy)]
pub(crate) enum StateKind {
    Incidents,
    Settings,
    Progress,
    Figures,
}

impl StateKind {
    /// What the keys of all subjects' records of this kind start with.
    pub(crate) fn prefix(self) -> &'static str {
        match self {
            Self::Incidents => "alerts/",
            Self::Settings => "settings/",
            Self::Progress => "progress/",
            Self::Figures => "figures/",
        }
    }

    /// The key of one experiment's record. It has a hash of the name, in which any character may stand.
    pub(crate) fn experiment_key(self, stream: &Subject, experiment: &str) -> String {
        format!("{}{:016x}#state", self.experiments_prefix(stream), xxh3_64(experiment.as_bytes()))
    }

    /// What the keys of the records of all experiments of a stream start with.
    pub(crate) fn experiments_prefix(self, stream: &Subject) -> String {
        format!("{}experiment/{:016x}/", self.prefix(), xxh3_64(stream.name.as_bytes()))
    }

    pub(crate) fn key(self, subject: &Subject) -> String {
        let kind = match subject.kind {
            SubjectKind::Table => "table",
            SubjectKind::Stream => "stream",
        };
        format!("{}{kind}/{}#state", self.prefix(), subject.name)
    }
}
