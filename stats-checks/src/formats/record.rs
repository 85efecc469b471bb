//! What a record is, and where each kind lies.

use kvstore_api::Bytes;
use stats_core::Result;

use crate::subject::{Subject, SubjectKind};

pub(crate) const DATASET: &str = "FEATWATCH_CHECKS";
pub(crate) const SILENCES_KEY: &str = "silences#state";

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

    pub(crate) fn key(self, subject: &Subject) -> String {
        let kind = match subject.kind {
            SubjectKind::Table => "table",
            SubjectKind::Stream => "stream",
        };
        format!("{}{kind}/{}#state", self.prefix(), subject.name)
    }
}
