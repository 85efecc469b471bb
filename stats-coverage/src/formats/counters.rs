//! How many records have each feature, in the order of the features' ids.

use kvstore_api::Bytes;
use stats_core::{Envelope, Result};

use super::common::CountsV1;
use crate::counts::Counters;

pub(crate) const ENVELOPE: Envelope = Envelope::checksummed("feature counters", 1);

type CountersV1 = Vec<(u32, CountsV1)>;

pub(crate) fn encode(counters: Counters) -> Bytes {
    let stored: CountersV1 = counters.0.into_iter().map(|(feature, counts)| (feature, counts.into())).collect();
    ENVELOPE.seal(&stored)
}

pub(crate) fn decode(bytes: &[u8]) -> Result<Counters> {
    let stored: CountersV1 = ENVELOPE.read(bytes)?;
    Ok(Counters(stored.into_iter().map(|(feature, counts)| (feature, counts.into())).collect()))
}
