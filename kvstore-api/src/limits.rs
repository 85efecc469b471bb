//! The limits that hold on every backend.

use crate::{DAY_MILLIS, Error, Result};

/// The largest value: 8 MiB.
pub const MAX_VALUE_BYTES: usize = 8 << 20;
/// The longest key. A zero byte counts twice, because the key index escapes it.
pub const MAX_KEY_BYTES: usize = 1000;
/// The longest dataset name.
pub const MAX_DATASET_BYTES: usize = 500;
/// How far ahead of the clock a cell may be dated.
pub const MAX_AHEAD_MILLIS: i64 = 31 * DAY_MILLIS;
/// The most keys in one page of a listing.
pub const MAX_PAGE_KEYS: usize = 10_000;

pub(crate) fn check_dataset(dataset: &str) -> Result<()> {
    match dataset.len() {
        0 => Err(Error::invalid("the dataset name is empty")),
        1..=MAX_DATASET_BYTES => Ok(()),
        length => Err(Error::invalid(format!("the dataset name has {length} bytes; the limit is {MAX_DATASET_BYTES}"))),
    }
}

pub(crate) fn check_key(dataset: &str, key: &[u8]) -> Result<()> {
    check_dataset(dataset)?;
    if key.is_empty() { Err(Error::invalid("the key is empty")) } else { check_key_length(key) }
}

pub(crate) fn check_key_length(key: &[u8]) -> Result<()> {
    match key.len() + key.iter().filter(|byte| **byte == 0).count() {
        0..=MAX_KEY_BYTES => Ok(()),
        length => Err(Error::invalid(format!(
            "the key has {length} bytes (a zero byte counts twice); the limit is {MAX_KEY_BYTES}"
        ))),
    }
}

pub(crate) fn check_value(value: &[u8]) -> Result<()> {
    match value.len() {
        0..=MAX_VALUE_BYTES => Ok(()),
        length => Err(Error::invalid(format!("the value has {length} bytes; the limit is 8 MiB ({MAX_VALUE_BYTES})"))),
    }
}

pub(crate) fn check_not_ahead(millis: i64, now: i64) -> Result<()> {
    if millis > now + MAX_AHEAD_MILLIS {
        return Err(Error::invalid(format!(
            "the timestamp {millis} is more than 31 days ahead; timestamps are milliseconds since 1970"
        )));
    }
    Ok(())
}
