//! The housekeeping that a client has done lately, and so need not do again yet.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::layout::{Address, INTERNAL_DATASET};
use crate::HOUR_MILLIS;

/// For this long after it has written an index entry, a client trusts that the entry is still there.
const TRUSTED_MILLIS: i64 = HOUR_MILLIS / 6;
/// How many index entries a client remembers before it starts afresh.
const MOST_REMEMBERED: usize = 500_000;
/// How often a client looks for a dataset's abandoned chunks.
const SWEEP_EVERY_MILLIS: i64 = HOUR_MILLIS;

/// When this client last wrote the index entry of each address, by the address's fingerprint.
#[derive(Debug, Default)]
pub(super) struct RecentlyIndexed(Mutex<foldhash::HashMap<u128, i64>>);

impl RecentlyIndexed {
    /// The addresses whose index entries have to be written, by dataset. A dataset's own entry is included.
    pub(super) fn missing(&self, addresses: &[&Address], now: i64) -> BTreeMap<Arc<str>, Vec<Address>> {
        let recent = self.0.lock();
        let mut missing = BTreeMap::<_, Vec<_>>::new();
        for run in addresses.chunk_by(|a, b| a.dataset == b.dataset) {
            let dataset = Address::plain(INTERNAL_DATASET, Bytes::copy_from_slice(run[0].dataset.as_bytes()));
            for address in run.iter().copied().chain([&dataset]) {
                if recent.get(&address.fingerprint()).is_none_or(|stamp| (now - stamp).abs() > TRUSTED_MILLIS) {
                    missing.entry(address.dataset.clone()).or_default().push(address.clone());
                }
            }
        }
        missing
    }

    pub(super) fn remember(&self, addresses: &[Address], now: i64) {
        let mut recent = self.0.lock();
        if recent.len() > MOST_REMEMBERED {
            recent.clear();
        }
        recent.extend(addresses.iter().map(|address| (address.fingerprint(), now)));
    }
}

/// When this client last swept each dataset.
#[derive(Debug, Default)]
pub(super) struct RecentlySwept(Mutex<HashMap<Arc<str>, i64>>);

impl RecentlySwept {
    /// Says whether a sweep of `dataset` is due. If it is, the caller is taken to do it.
    pub(super) fn take_turn(&self, dataset: &Arc<str>, now: i64) -> bool {
        let mut swept = self.0.lock();
        let is_due = swept.get(dataset).is_none_or(|millis| (now - millis).abs() >= SWEEP_EVERY_MILLIS);
        if is_due {
            swept.insert(dataset.clone(), now);
        }
        is_due
    }
}
