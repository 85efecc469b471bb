//! The traits of a table's key: its duplicates, and a sample of entities that every period shares.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::Value;

const SAMPLED_KEYS: usize = 256;

/// A hash that a number keeps when its column's type is widened. It is stored, so it must never change.
#[inline]
pub fn hash_of(value: Value, seed: u64) -> u64 {
    match value {
        Value::Null | Value::Other => xxh3_64_with_seed(&[], !seed),
        Value::Bytes(bytes) => xxh3_64_with_seed(bytes, seed),
        // A float would merge large neighbours.
        Value::Decimal(large, _) if large.unsigned_abs() >> 53 > 0 => xxh3_64_with_seed(&large.to_le_bytes(), seed),
        number => xxh3_64_with_seed(&number.as_f64().unwrap_or_default().to_le_bytes(), seed),
    }
}

/// The hash of a key whose earlier columns have the hash `key`, or 0 if there are none, and whose next has `part`.
#[inline]
pub fn key_with(key: u64, part: u64) -> u64 {
    if key == 0 { part } else { xxh3_64_with_seed(&part.to_le_bytes(), key) }
}

/// What is known of the keys of one period. It holds only their hashes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyTraits {
    /// How many rows there are.
    pub rows: u64,
    /// How many of them repeat the key of another. It is exact for as many keys as the counter had room for.
    pub duplicates: u64,
    /// The lowest hashes, ascending.
    sample: Vec<u64>,
    /// By field id, one byte of a hash of each sampled key's value.
    prints: BTreeMap<i32, Vec<u8>>,
}

/// Builds [`KeyTraits`] in bounded memory.
#[derive(Clone, Debug)]
pub struct KeyCounter {
    rows: u64,
    room: usize,
    /// How often each key repeats, among those whose hash starts with `halvings` zeros.
    repeats: HashMap<u64, u32>,
    halvings: u32,
    columns: usize,
    sample: BTreeMap<u64, Vec<u8>>,
    /// The greatest hash that the sample can still take.
    reach: u64,
}

impl KeyCounter {
    /// It counts the duplicates of up to `room` keys exactly, and notes the values of so many `columns`.
    pub fn new(room: usize, columns: usize) -> Self {
        Self {
            rows: 0,
            room,
            repeats: HashMap::default(),
            halvings: 0,
            columns,
            sample: BTreeMap::new(),
            reach: u64::MAX,
        }
    }

    /// Adds a row by the hash of its key.
    pub fn add(&mut self, key: u64) {
        self.rows += 1;
        if key.leading_zeros() >= self.halvings {
            self.repeats.entry(key).and_modify(|repeats| *repeats = repeats.saturating_add(1)).or_insert(0);
        }
        if self.repeats.len() > self.room {
            self.halvings += 1;
            self.repeats.retain(|key, _| key.leading_zeros() >= self.halvings);
        }
        if key <= self.reach {
            self.sample.entry(key).or_insert_with(|| vec![0; self.columns]);
            if self.sample.len() > SAMPLED_KEYS {
                self.sample.pop_last();
                self.reach = self.sample.last_key_value().map_or(0, |(key, _)| *key);
            }
        }
    }

    /// Whether a key that has been added is in the sample. Once it has left, it never comes back.
    pub fn is_sampled(&self, key: u64) -> bool {
        key <= self.reach
    }

    /// Notes a sampled row's value. The rows of one key may come in any order.
    pub fn add_value(&mut self, key: u64, column: usize, value: Value) {
        if let Some(prints) = self.sample.get_mut(&key) {
            prints[column] = prints[column].wrapping_add(hash_of(value, key) as u8);
        }
    }

    /// `ids` are those of the columns.
    pub fn finish(self, ids: &[i32]) -> KeyTraits {
        let duplicates = self.repeats.values().map(|repeats| u64::from(*repeats)).sum::<u64>() << self.halvings;
        let prints = |(column, id): (usize, &i32)| (*id, self.sample.values().map(|prints| prints[column]).collect());
        KeyTraits {
            rows: self.rows,
            duplicates: duplicates.min(self.rows.saturating_sub(1)),
            prints: ids.iter().enumerate().map(prints).collect(),
            sample: self.sample.keys().copied().collect(),
        }
    }
}

/// The sampled keys of two periods side by side.
#[derive(Debug)]
pub struct KeyComparison<'a> {
    periods: [&'a KeyTraits; 2],
    /// How many keys were compared, of the earlier period and of the later one.
    pub compared: [u64; 2],
    /// The place of each common key in both samples.
    common: Vec<[usize; 2]>,
}

impl KeyTraits {
    /// Compares it with an `earlier` period.
    pub fn since<'a>(&'a self, earlier: &'a Self) -> KeyComparison<'a> {
        let periods = [earlier, self];
        let reach = periods.iter().filter_map(|it| it.sample.get(SAMPLED_KEYS - 1)).min().unwrap_or(&u64::MAX);
        let mut then = 0;
        let in_both = |(now, key): (usize, &u64)| {
            then += earlier.sample[then..].iter().take_while(|lower| *lower < key).count();
            (earlier.sample.get(then) == Some(key)).then_some([then, now])
        };
        let common = self.sample.iter().enumerate().filter_map(in_both);
        let compared = periods.map(|it| it.sample.partition_point(|key| key <= reach) as u64);
        KeyComparison { periods, compared, common: common.collect() }
    }
}

impl KeyComparison<'_> {
    /// How many of the compared keys are in both periods.
    pub fn common(&self) -> u64 {
        self.common.len() as u64
    }

    /// How many of those have another value in the column with this field id. One change in 256 goes unseen.
    pub fn changed(&self, column: i32) -> Option<u64> {
        let [before, after] = self.periods.map(|it| it.prints.get(&column));
        let (before, after) = before.zip(after)?;
        Some(self.common.iter().filter(|[then, now]| before.get(*then) != after.get(*now)).count() as u64)
    }
}
