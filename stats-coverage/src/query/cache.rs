//! Counts of combinations over large buckets, kept in the store so that every process shares them.
//!
//! An entry is found by a hash of the expression and the ids of the segments that it was counted over, which never
//! change. So it cannot go stale, and losing it only costs time. Entries expire with their hour.

use std::ops::RangeInclusive;

use foldhash::{HashMap, HashSet};
use kvstore_api::{GetRequest, KVStore, PutRequest};
use stats_core::envelope::unless_damaged;

use super::program::Program;
use crate::counts::Counts;
use crate::formats::cache::{self as format, CacheEntry};
use crate::storage::objects::DATASET;
use crate::storage::{Generation, HourBucket};

/// All expressions share this many keys, called slots, which bounds the cache's size.
const SLOTS: u64 = 256;
/// How many entries a slot keeps for each hour, besides those just written.
const OLDER_ENTRIES: usize = 64;

/// The address of one stored list of entries.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct SlotHour {
    slot: u64,
    hour: i64,
}

/// A count that was not in the cache.
pub(super) struct CacheMiss {
    address: SlotHour,
    entry: CacheEntry,
}

/// The part of the cache that one query has read.
#[derive(Default)]
pub(super) struct Cache {
    lists: HashMap<SlotHour, Vec<CacheEntry>>,
    /// The slots that could be read, and the hours that were read of them.
    hours_read: HashMap<u64, RangeInclusive<i64>>,
    /// Lists that a newer release wrote.
    newer: HashSet<SlotHour>,
}

fn slot(program: &Program) -> u64 {
    format::program_hash(program) % SLOTS
}

fn key(generation: Generation, slot: u64) -> String {
    format!("{}~cache#{slot}", generation.prefix())
}

impl CacheMiss {
    pub(super) fn new(program: &Program, hour: i64, bucket: &HourBucket, covered: Counts) -> Self {
        let entry = (format::fingerprint(program, &bucket.segments), covered);
        Self { address: SlotHour { slot: slot(program), hour }, entry }
    }
}

impl Cache {
    /// This cannot fail, because whatever cannot be read is counted again from the segments.
    pub(super) async fn read(
        store: &dyn KVStore,
        generation: Generation,
        programs: &[Program],
        hours: RangeInclusive<i64>,
    ) -> Self {
        let mut slots: Vec<u64> = programs.iter().filter(|program| program.is_combination()).map(slot).collect();
        slots.sort_unstable();
        slots.dedup();
        let request =
            |slot: &u64| GetRequest::new(DATASET, key(generation, *slot)).between(*hours.start(), *hours.end());
        let responses = store.multi_get(slots.iter().map(request).collect()).await;
        let mut cache = Self::default();
        for (slot, response) in slots.into_iter().zip(responses) {
            let Ok(values) = response.values else { continue };
            cache.hours_read.insert(slot, hours.clone());
            for value in values {
                let address = SlotHour { slot, hour: value.millis };
                if let Ok(entries) = unless_damaged(format::decode(&value.bytes)) {
                    cache.lists.insert(address, entries.unwrap_or_default());
                } else {
                    cache.newer.insert(address);
                }
            }
        }
        cache
    }

    pub(super) fn get(&self, program: &Program, hour: i64, bucket: &HourBucket) -> Option<Counts> {
        let entries = self.lists.get(&SlotHour { slot: slot(program), hour })?;
        let wanted = format::fingerprint(program, &bucket.segments);
        entries.iter().find(|(fingerprint, _)| *fingerprint == wanted).map(|(_, covered)| *covered)
    }

    /// A failure is ignored, so that a client with read-only credentials can still query.
    pub(super) async fn write(&self, store: &dyn KVStore, generation: Generation, misses: Vec<CacheMiss>) {
        let mut changed: HashMap<SlotHour, Vec<CacheEntry>> = HashMap::default();
        for miss in misses.into_iter().filter(|miss| self.may_replace(miss.address)) {
            changed.entry(miss.address).or_default().push(miss.entry);
        }
        let request = |(address, mut entries): (SlotHour, Vec<CacheEntry>)| {
            entries.extend(self.lists.get(&address).into_iter().flatten().take(OLDER_ENTRIES));
            PutRequest::new(DATASET, key(generation, address.slot), format::encode(&entries)).at(address.hour)
        };
        let requests: Vec<_> = changed.into_iter().map(request).collect();
        if !requests.is_empty() {
            store.multi_put(requests).await;
        }
    }

    /// Only a list that was read is known not to be from a newer release.
    fn may_replace(&self, address: SlotHour) -> bool {
        let was_read = self.hours_read.get(&address.slot).is_some_and(|hours| hours.contains(&address.hour));
        was_read && !self.newer.contains(&address)
    }
}
