//! Counts of combinations over large cells, kept in the store so that every process shares them.
//!
//! An entry is found by a hash of the expression and the ids of the segments that it was counted over, which never
//! change. So it cannot go stale, and losing it only costs time. Entries expire with their hour.

use foldhash::HashMap;
use kvstore_api::{GetRequest, KVStore, PutRequest};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::program::Program;
use crate::storage::objects::DATASET;
use crate::storage::{Cell, Life};
use crate::{Counts, format};

/// Expressions share this many keys, which bounds the cache's size.
const SLOTS: u64 = 256;
/// Entries that a slot keeps per hour beside those just written.
const OLDER_ENTRIES: usize = 64;

type Entries = Vec<(u128, Counts)>;
/// A slot and an hour.
type Place = (u64, i64);

/// A count that was not in the cache.
pub(super) struct Fresh(Place, (u128, Counts));

#[derive(Default)]
pub(super) struct Cache {
    places: HashMap<Place, Entries>,
}

fn slot(program: &Program) -> u64 {
    xxh3_64(&format::seal(program)) % SLOTS
}

fn key(life: Life, slot: u64) -> String {
    format!("{}~cache#{slot}", life.prefix())
}

fn fingerprint(program: &Program, cell: &Cell) -> u128 {
    xxh3_128(&format::seal(&(program, &cell.segments)))
}

impl Fresh {
    pub(super) fn new(program: &Program, hour: i64, cell: &Cell, covered: Counts) -> Self {
        Self((slot(program), hour), (fingerprint(program, cell), covered))
    }
}

impl Cache {
    /// What cannot be read is counted again from the segments.
    pub(super) async fn read(store: &dyn KVStore, life: Life, programs: &[Program], first: i64, last: i64) -> Self {
        let mut slots: Vec<u64> = programs.iter().filter(|program| program.is_combination()).map(slot).collect();
        slots.sort_unstable();
        slots.dedup();
        let requests =
            slots.iter().map(|slot| GetRequest::new(DATASET, key(life, *slot)).between(first, last)).collect();
        let mut places = HashMap::default();
        for (slot, response) in slots.into_iter().zip(store.multi_get(requests).await) {
            for value in response.values.unwrap_or_default() {
                places.insert((slot, value.millis), format::open(&value.bytes).unwrap_or_default());
            }
        }
        Self { places }
    }

    pub(super) fn get(&self, program: &Program, hour: i64, cell: &Cell) -> Option<Counts> {
        let (entries, wanted) = (self.places.get(&(slot(program), hour))?, fingerprint(program, cell));
        entries.iter().find(|(fingerprint, _)| *fingerprint == wanted).map(|(_, covered)| *covered)
    }

    /// A store that refuses the write, as it does for read-only credentials, still answers queries.
    pub(super) async fn write(&self, store: &dyn KVStore, life: Life, fresh: Vec<Fresh>) {
        let mut changed: HashMap<Place, Entries> = HashMap::default();
        fresh.into_iter().for_each(|Fresh(place, entry)| changed.entry(place).or_default().push(entry));
        let request = |((slot, hour), mut entries): (Place, Entries)| {
            entries.extend(self.places.get(&(slot, hour)).into_iter().flatten().take(OLDER_ENTRIES));
            PutRequest::new(DATASET, key(life, slot), format::seal(&entries)).at(hour)
        };
        let requests: Vec<_> = changed.into_iter().map(request).collect();
        if !requests.is_empty() {
            store.multi_put(requests).await;
        }
    }
}
