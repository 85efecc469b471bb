//! The traits of text.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::{Value, ValueBatch};

/// The words that a missing value turns into when it is written as text. They match in any letter case.
const NULL_WORDS: [&str; 8] = ["null", "none", "nan", "n/a", "<na>", "\\n", "nil", "undefined"];
/// Only the start of a text is searched for kinds of characters.
const SEARCHED_BYTES: usize = 16;
const SAMPLED_VALUES: usize = 128;

/// A kind of character that a text may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CharacterClass {
    /// `a` to `z`.
    Lower,
    /// `A` to `Z`.
    Upper,
    /// `0` to `9`.
    Digit,
    /// Anything beyond ASCII, as a wrong encoding brings.
    NonAscii,
    /// White space at either end.
    Padding,
}

/// For each byte, the bit of its class.
const CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < classes.len() {
        classes[byte] = match byte as u8 {
            b'a'..=b'z' => 1 << CharacterClass::Lower as u8,
            b'A'..=b'Z' => 1 << CharacterClass::Upper as u8,
            b'0'..=b'9' => 1 << CharacterClass::Digit as u8,
            0x80.. => 1 << CharacterClass::NonAscii as u8,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

/// Counts and sums of a column's texts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TextTraits {
    /// How many are empty.
    pub empty: u64,
    /// How many are a word such as `null`.
    pub null_like: u64,
    /// The sum of their lengths.
    pub bytes: u64,
    with_class: [u64; 5],
    /// Tells which of them earlier periods had too.
    pub sample: ValueSample,
}

/// The counts of the values with the lowest hashes. Every period samples the same values, if it has them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ValueSample(Vec<(u32, u64)>);

impl TextTraits {
    /// How many have a character of this class.
    pub fn with_class(&self, class: CharacterClass) -> u64 {
        self.with_class[class as usize]
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.empty += other.empty;
        self.null_like += other.null_like;
        self.bytes += other.bytes;
        self.with_class.iter_mut().zip(other.with_class).for_each(|(sum, more)| *sum += more);
        other.sample.0.iter().for_each(|(hash, count)| self.sample.add(*hash, *count));
    }

    pub(super) fn add(&mut self, batch: ValueBatch, counts: Option<&[u64]>) {
        let ValueBatch::Values(values) = batch else { return };
        let mut by_classes = [0; 32];
        for (index, value) in values.iter().enumerate() {
            let Value::Bytes(text) = *value else { continue };
            let count = counts.map_or(1, |counts| counts[index]);
            let searched = &text[..text.len().min(SEARCHED_BYTES)];
            let classes = searched.iter().fold(0, |classes, byte| classes | CLASSES[usize::from(*byte)]);
            let padding = u8::from(text.trim_ascii().len() < text.len()) << CharacterClass::Padding as u8;
            by_classes[usize::from(classes | padding)] += count;
            self.bytes += text.len() as u64 * count;
            match text.first() {
                None => self.empty += count,
                Some(b'n' | b'N' | b'u' | b'U' | b'<' | b'\\') if is_null_word(text) => self.null_like += count,
                Some(_) => {}
            }
            self.sample.add(xxh3_64(text) as u32, count);
        }
        for (class, total) in self.with_class.iter_mut().enumerate() {
            *total +=
                by_classes.iter().enumerate().filter(|(bits, _)| bits >> class & 1 == 1).map(|it| it.1).sum::<u64>();
        }
    }
}

/// Whether a text is a word such as `null` or `N/A`.
pub fn is_null_word(text: &[u8]) -> bool {
    NULL_WORDS.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()))
}

impl ValueSample {
    /// It has every value with a hash up to this one.
    fn reach(&self) -> u32 {
        self.0.get(SAMPLED_VALUES - 1).map_or(u32::MAX, |(hash, _)| *hash)
    }

    #[inline]
    fn add(&mut self, hash: u32, count: u64) {
        if hash > self.reach() {
            return;
        }
        match self.0.binary_search_by_key(&hash, |(hash, _)| *hash) {
            Ok(at) => self.0[at].1 += count,
            Err(at) => {
                self.0.insert(at, (hash, count));
                self.0.truncate(SAMPLED_VALUES);
            }
        }
    }

    /// How often the commonest value occurs, if the sample has them all.
    pub fn top(&self) -> Option<u64> {
        self.0.iter().map(|(_, count)| *count).max().filter(|_| self.reach() == u32::MAX)
    }

    /// The share of its rows whose value none of the `earlier` samples has, and how many draws that rests on.
    pub fn unseen_in(&self, earlier: &[&Self]) -> Option<(f64, u64)> {
        let reach = earlier.iter().map(|sample| sample.reach()).min()?.min(self.reach());
        let compared = &self.0[..self.0.partition_point(|(hash, _)| *hash <= reach)];
        let is_seen = |hash: &u32| earlier.iter().rev().any(|it| it.0.binary_search_by_key(hash, |it| it.0).is_ok());
        let rows: u64 = compared.iter().map(|(_, count)| count).sum();
        let unseen: u64 = compared.iter().filter(|(hash, _)| !is_seen(hash)).map(|(_, count)| count).sum();
        // In a part of the values, all the rows of one value come and go together.
        let draws = if reach == u32::MAX { rows } else { compared.len() as u64 };
        (rows > 0).then(|| (unseen as f64 / rows as f64, draws))
    }
}
