//! The commonest values, as text.

use std::borrow::Cow;
use std::fmt::Write;

use datasketches::error::Error;
use datasketches::frequencies::{ErrorType, FrequentItemsSketch};
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use crate::{Value, ValueKind};

/// Up to 768 distinct values are counted exactly; with more, a count is off by at most 0.35% of all values.
const SLOTS: usize = 1024;
/// A longer value is cut here, and told from others by a hash.
const MAX_BYTES: usize = 100;

/// A value that occurs often.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Frequent {
    /// The value as people write it.
    pub value: String,
    /// It occurs at most this often.
    pub count: u64,
    /// By how much `count` may be too high.
    pub error: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct FrequentValues(FrequentItemsSketch<String>);

impl FrequentValues {
    pub(crate) fn new() -> Self {
        Self(FrequentItemsSketch::new(SLOTS).expect("the size is a power of two"))
    }

    pub(crate) fn add(&mut self, kind: ValueKind, value: Value, count: u64) {
        if let Some(label) = label(kind, value) {
            self.0.update_with_weight_ref::<str>(&label, count);
        }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.0.merge(&other.0);
    }

    /// The most that a count is off by, and so the most that a value without one occurs.
    pub(crate) fn error(&self) -> u64 {
        self.0.maximum_error()
    }

    pub(crate) fn count(&self, value: &str) -> u64 {
        self.0.estimate(value)
    }

    /// The values that are surely commoner than any that was not kept, commonest first.
    pub(crate) fn list(&self) -> Vec<Frequent> {
        let rows = self.0.frequent_items(ErrorType::NoFalsePositives).into_iter();
        let mut list: Vec<_> = rows
            .map(|row| Frequent { value: row.item().clone(), count: row.upper_bound(), error: self.error() })
            .collect();
        list.sort_unstable_by(|a, b| b.count.cmp(&a.count).then_with(|| a.value.cmp(&b.value)));
        list
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        self.0.serialize()
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<Self, Error> {
        FrequentItemsSketch::deserialize(bytes).map(Self)
    }
}

/// The text under which a value is counted and stored.
fn label(kind: ValueKind, value: Value<'_>) -> Option<Cow<'_, str>> {
    match value {
        Value::Null | Value::Other => None,
        Value::Bytes(bytes) => Some(bytes_label(kind, bytes)),
        number if kind == ValueKind::Number => Some(number.number_text().into()),
        number => Some(kind.format(number.as_f64()?).into()),
    }
}

fn bytes_label(kind: ValueKind, bytes: &[u8]) -> Cow<'_, str> {
    let (start, whole): (Cow<str>, _) = match str::from_utf8(bytes).ok().filter(|_| kind != ValueKind::Binary) {
        Some(text) => (text[..text.floor_char_boundary(MAX_BYTES)].into(), bytes.len() <= MAX_BYTES),
        None => {
            let mut digits = String::new();
            bytes.iter().take(MAX_BYTES / 2).for_each(|byte| _ = write!(digits, "{byte:02x}"));
            (digits.into(), bytes.len() <= MAX_BYTES / 2)
        }
    };
    if whole { start } else { format!("{start}…{:08x}", xxh3_64(bytes) as u32).into() }
}
