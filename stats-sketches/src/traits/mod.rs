//! A few counts and sums of a column in one period, each of which a common fault would change.
//!
//! They are far smaller than a [`Profile`], so a check can read those of every column and period. They hold no text.
//! They are stored field by field, so any change to these types needs a new version of their records.

mod keys;
mod lists;
mod numbers;
mod slices;
mod text;

pub use keys::{KeyComparison, KeyCounter, KeyTraits, hash_of, key_with};
pub use lists::ListTraits;
pub use numbers::NumberTraits;
use serde::{Deserialize, Serialize};
pub use slices::{Slice, SliceColumn, SliceCounter, SliceNumbers, Slicing};
pub use text::{CharacterClass, TextTraits, ValueSample, is_null_word};

use crate::ranks::Ranks;
use crate::{Profile, ValueBatch, ValueKind};

/// The traits of a column of single values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColumnTraits {
    /// How many are not null.
    pub values: u64,
    /// As [`Profile::distinct`]. A merge does not know it.
    pub distinct: Option<u64>,
    /// What is particular to their type.
    pub of_type: TypeTraits,
}

/// The traits that only some types have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TypeTraits {
    /// Of numbers and booleans.
    Numbers(NumberTraits),
    /// Of text and binary data.
    Text(TextTraits),
    /// Dates and times move on by their nature, and have none.
    None,
}

impl ColumnTraits {
    /// Adds the values of other rows.
    pub fn merge(&mut self, other: &Self) {
        self.values += other.values;
        self.distinct = None;
        match (&mut self.of_type, &other.of_type) {
            (TypeTraits::Numbers(ours), TypeTraits::Numbers(theirs)) => ours.merge(theirs),
            (TypeTraits::Text(ours), TypeTraits::Text(theirs)) => ours.merge(theirs),
            (ours, _) => *ours = TypeTraits::None,
        }
    }
}

/// Builds a column's profile and its traits from the same values.
#[derive(Clone, Debug)]
pub struct Profiler {
    profile: Profile,
    of_type: TypeTraits,
    keeps_numbers: bool,
}

impl Profiler {
    /// `profile` must be empty.
    pub fn new(profile: Profile) -> Self {
        let of_type = match profile.kind() {
            ValueKind::Number | ValueKind::Boolean => TypeTraits::Numbers(NumberTraits::default()),
            ValueKind::Text | ValueKind::Binary => TypeTraits::Text(TextTraits::default()),
            _ => TypeTraits::None,
        };
        Self { profile, of_type, keeps_numbers: true }
    }

    /// Makes it keep none of the numbers that it is given, as for a key. The profile then has no quantiles.
    #[must_use]
    pub fn without_numbers(self) -> Self {
        let of_type = if matches!(self.of_type, TypeTraits::Numbers(_)) { TypeTraits::None } else { self.of_type };
        Self { of_type, keeps_numbers: false, ..self }
    }

    /// Adds each value once, or as [`Profile::add_counted`] does.
    pub fn add(&mut self, batch: ValueBatch, counts: Option<&[u64]>) {
        match counts {
            Some(counts) => self.profile.add_counted(batch, counts),
            None => self.profile.add_batch(batch),
        }
        match &mut self.of_type {
            TypeTraits::Numbers(numbers) => numbers.add(batch, counts),
            TypeTraits::Text(text) => text.add(batch, counts),
            TypeTraits::None => {}
        }
    }

    /// Ends the period.
    pub fn finish(mut self) -> (Profile, ColumnTraits) {
        if let TypeTraits::Numbers(numbers) = &mut self.of_type {
            numbers.finish(&self.profile);
        }
        if !self.keeps_numbers {
            self.profile.ends = None;
            self.profile.ranks = Ranks::EMPTY;
        }
        let traits = ColumnTraits {
            values: self.profile.count(),
            distinct: Some(self.profile.distinct()),
            of_type: self.of_type,
        };
        (self.profile, traits)
    }
}
