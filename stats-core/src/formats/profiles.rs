//! `<table>#FW_PROFILES`, and the cells that hold one column's profile.

use std::collections::BTreeSet;

use kvstore_api::Bytes;
use serde::{Deserialize, Serialize};

use crate::envelope::Envelope;
use crate::error::Result;

pub(crate) const PROFILE_LIST: Envelope = Envelope::binary("profile list", 1);
const PROFILE_CELL: Envelope = Envelope::binary("profile", 1);

/// Which columns have a profile in one period.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ProfileList {
    /// The fingerprint of the files that the profiles were made from.
    pub(crate) files_fingerprint: u64,
    /// The fingerprint of the period's counts at that time.
    pub(crate) counts_fingerprint: u64,
    pub(crate) columns: BTreeSet<i32>,
    /// The columns whose profile has frequent values.
    pub(crate) frequent_values: BTreeSet<i32>,
}

/// The cell of an encoded profile that was made from the files with this fingerprint.
pub(crate) fn encode_cell(files_fingerprint: u64, profile: &[u8]) -> Bytes {
    PROFILE_CELL.seal_bytes(&[&files_fingerprint.to_le_bytes(), profile])
}

/// The two arguments of [`encode_cell`].
pub(crate) fn decode_cell(cell: &Bytes) -> Result<(u64, Bytes)> {
    let parts = PROFILE_CELL.open(cell)?.bytes.split_first_chunk();
    let (fingerprint, profile) = parts.ok_or_else(|| PROFILE_CELL.damaged("it is too short"))?;
    Ok((u64::from_le_bytes(*fingerprint), cell.slice_ref(profile)))
}
