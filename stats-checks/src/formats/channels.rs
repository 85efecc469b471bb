//! The alert channels that runs have had, as JSON. It holds no URL and no token.

use kvstore_api::Bytes;
use serde::{Deserialize, Serialize};
use stats_core::{Envelope, Result};

use super::record::Record;

const CHANNELS: Envelope = Envelope::json("channels", 1);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct KnownChannels {
    /// Oldest first.
    pub(crate) channels: Vec<KnownChannel>,
}

/// One route to one channel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct KnownChannel {
    pub(crate) name: String,
    pub(crate) url_hash: u64,
    pub(crate) tables: Vec<String>,
    pub(crate) owners: Vec<String>,
    /// It has asked to be left alone until this time.
    pub(crate) not_before: Option<i64>,
}

impl Record for KnownChannels {
    fn encode(&self) -> Bytes {
        CHANNELS.seal(self)
    }

    fn decode(stored: &[u8]) -> Result<Self> {
        CHANNELS.read(stored)
    }
}
