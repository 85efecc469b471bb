//! A subject's check settings, as JSON.
//!
//! Rules and automatic settings are stored as `featwatch.yaml` spells them, which every release must go on reading.

use kvstore_api::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use stats_core::{Envelope, Result};

use super::record::Record;

const SETTINGS: Envelope = Envelope::json("settings", 1);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredSettings {
    /// From configurations that match the subject only through wildcards.
    pub(crate) by_wildcard: StoredLayer,
    /// From configurations that name the subject.
    pub(crate) by_name: StoredLayer,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredLayer {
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
