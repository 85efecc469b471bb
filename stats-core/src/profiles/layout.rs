//! The keys of a table's profiles, and the fingerprints that tie them to its counts.

use std::collections::BTreeMap;

use kvstore_api::{GetRequest, GetResponse, KVStore, KVStoreExt};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::cells::Stored;
use crate::error::Result;
use crate::formats::profiles::ProfileList;
use crate::keys::{Keys, Metric};

pub(crate) const LISTS: &str = "FW_PROFILES";
const COLUMN_PREFIX: &str = "FW_PROFILE_COLUMN_";
pub(super) const VALUES_PREFIX: &str = "FW_PROFILE_VALUES_";
pub(super) const TRAITS: &str = "FW_PROFILE_TRAITS";
pub(super) const ROWS: &str = "FW_PROFILE_ROWS";
const COUNTS: [Metric; 2] = [Metric::NullCounts, Metric::Note];

/// The metric of one column's profiles.
#[derive(Clone, Copy)]
pub(super) struct ColumnMetric {
    pub(super) id: i32,
    pub(super) frequent_values: bool,
}

impl ColumnMetric {
    pub(super) fn name(self) -> String {
        format!("{}{}", if self.frequent_values { VALUES_PREFIX } else { COLUMN_PREFIX }, self.id)
    }

    pub(super) fn is_in(self, list: &ProfileList) -> bool {
        let listed = if self.frequent_values { &list.frequent_values } else { &list.columns };
        listed.contains(&self.id)
    }
}

/// The metrics that hold the profiles of a table's columns.
pub(crate) async fn column_metrics(store: &dyn KVStore, keys: Keys<'_>) -> Result<Vec<String>> {
    let before_metric = keys.name("").len();
    let found = store.list_all(keys.list("FW_PROFILE_")).await?;
    Ok(found.iter().map(|key| String::from_utf8_lossy(&key[before_metric..]).into_owned()).collect())
}

pub(super) fn counts_requests(keys: Keys, from: Option<i64>, to: Option<i64>) -> [GetRequest; 2] {
    COUNTS.map(|metric| Stored::request(keys, metric, from, to))
}

/// A fingerprint of each period that is still in the table, from the answers to one table's [`counts_requests`].
pub(super) fn counts_fingerprints(responses: impl Iterator<Item = GetResponse>) -> Result<BTreeMap<i64, u64>> {
    let mut fingerprints = BTreeMap::new();
    for (start, cells) in Stored::gather(&COUNTS, responses)?.periods {
        let note = cells.decode_note()?;
        if let Some(mut counts) = cells.counts.filter(|_| note.is_none_or(|note| !note.dropped)) {
            // A note with a hash of the counts speaks for them, whatever another writer has put into their cell.
            if note.is_some_and(|note| note.counts_hash.is_some()) {
                counts.clear();
            }
            fingerprints.insert(start, xxh3_64_with_seed(&counts, xxh3_64(&cells.note.unwrap_or_default())));
        }
    }
    Ok(fingerprints)
}
