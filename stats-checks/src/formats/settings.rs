//! A subject's check settings, as JSON.
//!
//! Rules and automatic settings are stored as `featwatch.yaml` spells them, which every release must go on reading.

use kvstore_api::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use stats_core::{Envelope, Result};

use super::record::Record;

const SETTINGS: Envelope = Envelope::json("settings", 1);

/// What each configuration has said about one subject, the oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredSettings {
    pub(crate) layers: Vec<StoredLayer>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredLayer {
    /// The names of the configuration's alert channels, which tell one team's configuration from another's.
    pub(crate) team: Vec<String>,
    /// Whether the configuration names the subject, or only matches it through wildcards.
    pub(crate) is_by_name: bool,
    pub(crate) owner: Option<Value>,
    pub(crate) automatic: Option<Value>,
    pub(crate) rules: Option<Value>,
}

impl Record for StoredSettings {
    fn encode(&self) -> Bytes {
        SETTINGS.seal(self)
    }

    fn decode(stored: &[u8]) -> Result<Self> {
        SETTINGS.read(stored)
    }
}
