//! What callers hand to a [`KVStore`](crate::KVStore), and what they get back.

use bytes::Bytes;

use crate::Result;

/// Reads one key. Both ends are inclusive; with neither, a plain value takes precedence over timed cells.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GetRequest {
    /// The key, by convention `<table>#<metric>`.
    pub key_bytes: Bytes,
    /// The dataset that the key belongs to.
    pub dataset: String,
    /// The oldest timestamp wanted.
    pub start_ts_millis: Option<i64>,
    /// The newest timestamp wanted.
    pub end_ts_millis: Option<i64>,
}

impl GetRequest {
    /// Asks for the key's plain value if it has one, else for every live cell.
    pub fn new(dataset: impl Into<String>, key: impl Into<Bytes>) -> Self {
        Self { key_bytes: key.into(), dataset: dataset.into(), start_ts_millis: None, end_ts_millis: None }
    }

    /// Asks for the timed cells from `start` to `end`, either of which may be `None`.
    #[must_use]
    pub fn between(self, start: impl Into<Option<i64>>, end: impl Into<Option<i64>>) -> Self {
        Self { start_ts_millis: start.into(), end_ts_millis: end.into(), ..self }
    }
}

/// The answer to one [`GetRequest`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GetResponse {
    /// The request that this answers.
    pub request: GetRequest,
    /// Oldest first. Empty means absent; a failed read is an error.
    pub values: Result<Vec<TimedValue>>,
}

/// A value and its timestamp. For a plain value that is the time of the write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimedValue {
    /// The value.
    pub bytes: Bytes,
    /// Milliseconds since 1970, UTC.
    pub millis: i64,
}

/// Writes one timed cell or, without a timestamp, the key's plain value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PutRequest {
    /// The key, by convention `<table>#<metric>`.
    pub key_bytes: Bytes,
    /// At most [`MAX_VALUE_BYTES`](crate::MAX_VALUE_BYTES).
    pub value_bytes: Bytes,
    /// The dataset that the key belongs to.
    pub dataset: String,
    /// The cell's timestamp.
    pub ts_millis: Option<i64>,
}

impl PutRequest {
    /// Replaces the key's plain value.
    pub fn new(dataset: impl Into<String>, key: impl Into<Bytes>, value: impl Into<Bytes>) -> Self {
        Self { key_bytes: key.into(), value_bytes: value.into(), dataset: dataset.into(), ts_millis: None }
    }

    /// Writes the cell at `millis` instead.
    #[must_use]
    pub fn at(self, millis: i64) -> Self {
        Self { ts_millis: Some(millis), ..self }
    }
}

/// What became of a put that did not fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PutOutcome {
    /// The database acknowledged it.
    Stored,
    /// It was not written, being older than the retention or than 1970.
    Expired,
}

/// Asks for one page of a dataset's keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListRequest {
    /// The dataset to list.
    pub dataset: String,
    /// Only keys that start with this.
    pub prefix: Bytes,
    /// Only keys that sort after this one, which need not exist.
    pub start_after: Option<Bytes>,
    /// The most keys to return, from 1 to [`MAX_PAGE_KEYS`](crate::MAX_PAGE_KEYS).
    pub limit: usize,
}

impl ListRequest {
    /// Asks for the first 1000 keys that start with `prefix`.
    pub fn new(dataset: impl Into<String>, prefix: impl Into<Bytes>) -> Self {
        Self { dataset: dataset.into(), prefix: prefix.into(), start_after: None, limit: 1000 }
    }
}

/// One page of keys.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ListPage {
    /// In byte order.
    pub keys: Vec<Bytes>,
    /// The `start_after` of the next page, if more keys follow.
    pub next: Option<Bytes>,
}

/// Deletes a whole key or, with either bound, only its timed cells in that inclusive range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeleteRequest {
    /// The key.
    pub key_bytes: Bytes,
    /// The dataset that the key belongs to.
    pub dataset: String,
    /// The oldest timestamp to delete.
    pub start_ts_millis: Option<i64>,
    /// The newest timestamp to delete.
    pub end_ts_millis: Option<i64>,
}

impl DeleteRequest {
    /// Deletes the key's plain value and all its cells.
    pub fn new(dataset: impl Into<String>, key: impl Into<Bytes>) -> Self {
        Self { key_bytes: key.into(), dataset: dataset.into(), start_ts_millis: None, end_ts_millis: None }
    }

    /// Deletes only the timed cells from `start` to `end`, either of which may be `None`.
    #[must_use]
    pub fn between(self, start: impl Into<Option<i64>>, end: impl Into<Option<i64>>) -> Self {
        Self { start_ts_millis: start.into(), end_ts_millis: end.into(), ..self }
    }
}

/// Replaces a plain value only if it is still what the caller last saw.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SwapRequest {
    /// The key.
    pub key_bytes: Bytes,
    /// The dataset that the key belongs to.
    pub dataset: String,
    /// The value that must be there; `None` if there must be none.
    pub expected: Option<Bytes>,
    /// The value to leave; `None` to delete it.
    pub new: Option<Bytes>,
}

impl SwapRequest {
    /// Swaps `expected` for `new`.
    pub fn new(dataset: impl Into<String>, key: impl Into<Bytes>, expected: Option<Bytes>, new: Option<Bytes>) -> Self {
        Self { key_bytes: key.into(), dataset: dataset.into(), expected, new }
    }
}
