//! `<table>#FW_PROGRESS`: where the next collection can go on.

use serde::{Deserialize, Serialize};

use crate::envelope::Envelope;

pub(crate) const PROGRESS: Envelope = Envelope::binary("progress", 1);

/// A scan's checkpoint, and the stored cells that it relies on.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedProgress {
    /// Each period's start, with the fingerprint of its cells if they were stored.
    pub(crate) periods: Vec<(i64, Option<u64>)>,
    pub(crate) checkpoint: Vec<u8>,
}
