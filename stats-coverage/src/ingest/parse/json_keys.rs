//! What each JSON key means, by its bytes as they are written.
//!
//! The table is asked for every feature of every record. So a key of up to 16 bytes is compared as two words, without a
//! call and without touching a second cache line.

use std::ops::Range;

use crate::bits::{load, low_mask};
use crate::ingest::options::FieldRole;
use crate::limits::MAX_FEATURES;

#[derive(Clone, Copy, Debug)]
pub(super) struct KeyMeaning {
    pub role: FieldRole,
    /// Unused for the time, experiment and label.
    pub bit: u32,
}

/// A key's first and last eight bytes, and its length.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Ends(u64, u64, usize);

#[derive(Clone, Copy)]
struct KeySlot {
    ends: Ends,
    /// Its index in `keys`, which has at most three times `MAX_FEATURES` and a few more.
    key: u16,
    role: FieldRole,
    bit: u32,
}

pub(super) struct KeyTable {
    /// Open addressing, at most a quarter full.
    slots: Vec<Option<KeySlot>>,
    keys: Vec<(Box<[u8]>, KeyMeaning)>,
    seed: u64,
}

impl Default for KeyTable {
    fn default() -> Self {
        Self { slots: vec![None; 256], keys: Vec::new(), seed: fastrand::u64(..) }
    }
}

impl KeyTable {
    #[inline(always)]
    fn locate(&self, text: &[u8], key: &Range<usize>) -> (Ends, usize) {
        let mix = |a: u64, b: u64| {
            let product = u128::from(a ^ self.seed) * u128::from(b ^ 0x9e37_79b9_7f4a_7c15);
            product as u64 ^ (product >> 64) as u64
        };
        let len = key.end - key.start;
        let first = load(text, key.start);
        let ends =
            if len < 8 { Ends(first & low_mask(8 * len), 0, len) } else { Ends(first, load(text, key.end - 8), len) };
        let mut hash = mix(ends.0, ends.1);
        let mut middle = key.start + 8;
        while middle + 8 < key.end {
            hash = mix(hash, load(text, middle));
            middle += 8;
        }
        (ends, hash as usize)
    }

    #[inline(always)]
    pub(super) fn get(&self, text: &[u8], key: Range<usize>) -> Option<KeyMeaning> {
        let (ends, mut at) = self.locate(text, &key);
        loop {
            let slot = self.slots[at & (self.slots.len() - 1)].as_ref()?;
            if slot.ends == ends && (ends.2 <= 16 || *self.keys[usize::from(slot.key)].0 == text[key.clone()]) {
                return Some(KeyMeaning { role: slot.role, bit: slot.bit });
            }
            at = at.wrapping_add(1);
        }
    }

    /// Escapes and spaces let one name be written in endless ways, so the table must be able to start afresh.
    #[inline]
    pub(super) fn forget_if_crowded(&mut self) {
        if self.keys.len() > MAX_FEATURES + 1000 {
            *self = Self::default();
        }
    }

    pub(super) fn insert(&mut self, key: Box<[u8]>, meaning: KeyMeaning) {
        self.keys.push((key, meaning));
        if self.keys.len() * 4 > self.slots.len() {
            self.slots = vec![None; self.slots.len() * 2];
            (0..self.keys.len()).for_each(|key| self.place(key));
        } else {
            self.place(self.keys.len() - 1);
        }
    }

    fn place(&mut self, key: usize) {
        let (bytes, KeyMeaning { role, bit }) = &self.keys[key];
        let (ends, mut at) = self.locate(bytes, &(0..bytes.len()));
        let mask = self.slots.len() - 1;
        while self.slots[at & mask].is_some() {
            at = at.wrapping_add(1);
        }
        self.slots[at & mask] = Some(KeySlot { ends, key: key as u16, role: *role, bit: *bit });
    }
}
