//! `<table>#FW_PROFILES`, and the cells that hold one column's profile.

use std::collections::{BTreeMap, BTreeSet};

use kvstore_api::Bytes;
use serde::{Deserialize, Serialize};
use stats_sketches::traits::{ColumnTraits, KeyTraits, ListTraits, Slicing};

use crate::envelope::Envelope;
use crate::error::Result;

const PROFILE_LIST: Envelope = Envelope::binary("profile list", 2);
pub(crate) const COLUMN_TRAITS: Envelope = Envelope::checksummed("column traits", 1);
pub(crate) const ROW_TRAITS: Envelope = Envelope::checksummed("row traits", 1);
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
    /// Says which lists, key and slices the period's [`RowTraits`] are of.
    pub(crate) row_recipe: Option<u64>,
}

impl ProfileList {
    pub(crate) fn encode(&self) -> Bytes {
        PROFILE_LIST.seal(self)
    }

    pub(crate) fn decode(stored: &[u8]) -> Result<Self> {
        let body = PROFILE_LIST.open(stored)?;
        if body.version > 1 {
            return body.decode();
        }
        let (files_fingerprint, counts_fingerprint, columns, frequent_values) = body.decode()?;
        Ok(Self { files_fingerprint, counts_fingerprint, columns, frequent_values, row_recipe: None })
    }
}

/// The traits of a period's columns of single values, by field id. Its cell has the files' fingerprint before them.
pub(crate) type TraitsById = BTreeMap<i32, ColumnTraits>;

/// The traits of a period that take whole rows or lists to find. Its cell has the files' fingerprint before them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RowTraits {
    /// By field id.
    pub lists: BTreeMap<i32, ListTraits>,
    /// If the table has a key.
    pub key: Option<KeyTraits>,
    /// One for each column that is named under `slices`.
    pub slicings: Vec<Slicing>,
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
