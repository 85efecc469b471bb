//! Column profiles in the store. Each of these metrics has one cell for each period, so the cell cap never drops one:
//!
//! | Metric | Holds |
//! |---|---|
//! | `FW_PROFILES` | An [`Entry`]: which columns are profiled, and from which rows |
//! | `FW_PROFILE_COLUMN_<id>` | One column's profile, without frequent values |
//! | `FW_PROFILE_VALUES_<id>` | The same with them, apart so that one delete removes them from every period |
//!
//! A profile is current while its stamp is that of its period's entry, and the entry's seal is that of the period.

mod reader;
mod writer;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use kvstore_api::{Bytes, DeleteRequest, GetRequest, GetResponse, KVStore, KVStoreExt, TimedValue};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

pub use self::reader::{ColumnProfiles, ProfileIndex};
pub use self::writer::{EncodedProfile, PeriodProfiles, ProfileWriter};
use crate::cells::Stored;
use crate::envelope::Envelope;
use crate::error::{Error, Result, all_succeeded};
use crate::keys::{Keys, Metric};

const ENTRIES: &str = "FW_PROFILES";
const COLUMN_PREFIX: &str = "FW_PROFILE_COLUMN_";
const VALUES_PREFIX: &str = "FW_PROFILE_VALUES_";
const SEALED: [Metric; 2] = [Metric::NullCounts, Metric::Note];
const ENTRY: Envelope = Envelope::binary("profile index", 1);
const CELL_FORMAT: u8 = 1;

/// The metric of one column's profiles.
#[derive(Clone, Copy)]
struct ColumnMetric {
    id: i32,
    frequent_values: bool,
}

impl fmt::Display for ColumnMetric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.frequent_values { VALUES_PREFIX } else { COLUMN_PREFIX }, self.id)
    }
}

/// What is profiled in one period.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Entry {
    /// The writer's fingerprint of the period's rows.
    stamp: u64,
    /// A fingerprint of the period's counts and note. It breaks when any writer changes, drops or regrains the period.
    seal: u64,
    columns: BTreeSet<i32>,
    /// Those of them that have frequent values.
    frequent_values: BTreeSet<i32>,
}

impl Entry {
    fn has(&self, metric: ColumnMetric) -> bool {
        let listed = if metric.frequent_values { &self.frequent_values } else { &self.columns };
        listed.contains(&metric.id)
    }

    fn encode(&self) -> Result<Vec<u8>> {
        Ok(ENTRY.seal(self).into())
    }

    fn decode(cell: &TimedValue) -> Result<Self> {
        ENTRY.read(&cell.bytes)
    }
}

/// A profile's cell.
fn stamped(stamp: u64, profile: &[u8]) -> Vec<u8> {
    [&[CELL_FORMAT][..], &stamp.to_le_bytes(), profile].concat()
}

/// The stamp and the profile in a cell.
fn unstamped(cell: &Bytes) -> Result<(u64, Bytes)> {
    match cell.split_first_chunk::<9>() {
        Some(([CELL_FORMAT, stamp @ ..], profile)) => Ok((u64::from_le_bytes(*stamp), cell.slice_ref(profile))),
        _ => Err(Error::corrupt("a profile is damaged, or in the format of a later featwatch")),
    }
}

fn seal_requests(keys: Keys, from: Option<i64>, to: Option<i64>) -> [GetRequest; 2] {
    SEALED.map(|metric| Stored::request(keys, metric, from, to))
}

/// The seal of each stored period that is still in the table, from the answers to one table's [`seal_requests`].
fn seals(responses: impl Iterator<Item = GetResponse>) -> Result<BTreeMap<i64, u64>> {
    let mut seals = BTreeMap::new();
    for (start, cells) in Stored::gather(&SEALED, responses)?.periods {
        let dropped = cells.decode_note()?.is_some_and(|note| note.dropped);
        if let Some(counts) = cells.counts.filter(|_| !dropped) {
            seals.insert(start, xxh3_64_with_seed(&counts, xxh3_64(&cells.note.unwrap_or_default())));
        }
    }
    Ok(seals)
}

/// Deletes every profile of a table, the entries first.
pub(crate) async fn delete_all(store: &dyn KVStore, keys: Keys<'_>) -> Result<()> {
    store.delete(keys.delete(ENTRIES)).await?;
    for prefix in [VALUES_PREFIX, COLUMN_PREFIX] {
        delete_keys(store, keys, store.list_all(keys.list(prefix)).await?).await?;
    }
    Ok(())
}

async fn delete_keys(store: &dyn KVStore, keys: Keys<'_>, unwanted: Vec<Bytes>) -> Result<()> {
    let deletes = unwanted.into_iter().map(|key| DeleteRequest::new(keys.dataset(), key)).collect();
    all_succeeded(store.multi_delete(deletes).await).map(drop)
}
