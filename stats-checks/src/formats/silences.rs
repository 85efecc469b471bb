//! The silences of all subjects.

use kvstore_api::Bytes;
use serde::{Deserialize, Serialize};
use stats_core::{Envelope, Result};

use super::record::Record;
use crate::incident::{Silence, Silences};

const SILENCES: Envelope = Envelope::binary("silences", 1);

impl Record for Silences {
    fn encode(&self) -> Bytes {
        SILENCES.seal(&self.0.iter().cloned().map(StoredSilence).collect::<Vec<_>>())
    }

    fn decode(stored: &[u8]) -> Result<Self> {
        let silences: Vec<StoredSilence> = SILENCES.read(stored)?;
        Ok(Self(silences.into_iter().map(|silence| silence.0).collect()))
    }
}

#[derive(Serialize, Deserialize)]
struct StoredSilence(#[serde(with = "SilenceV1")] Silence);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Silence")]
struct SilenceV1 {
    id: String,
    table: String,
    column: Option<String>,
    until: i64,
    reason: Option<String>,
}
