use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use kvstore_api::{HOUR_MILLIS, KVStore, KVStoreExt, ListRequest};
use serde::Serialize;
use stats_core::{Error, Result};

use crate::counts::FeatureId;
use crate::limits::MAX_NAME_BYTES;
use crate::storage::{Parts, ROOT_SUFFIX, ROOTS, Root, Snapshot};
use crate::{bits, format, names};

/// A named series of samples in a store. It holds no state of its own, so it is cheap to make and always current.
#[derive(Clone)]
pub struct Stream {
    pub(crate) store: Arc<dyn KVStore>,
    name: Arc<str>,
}

/// A span of time in epoch milliseconds, with both ends included. It selects every hour that it touches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TimeRange {
    /// `None` is from the oldest record.
    pub from: Option<i64>,
    /// `None` is up to the newest record.
    pub to: Option<i64>,
}

/// What a stream holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct StreamInfo {
    /// The stream's name.
    pub stream: String,
    /// The start of the oldest hour with records.
    pub first_hour: Option<i64>,
    /// The start of the newest hour with records.
    pub last_hour: Option<i64>,
    /// Records of all hours and experiments.
    pub records: u64,
    /// The experiments that have records, in order.
    pub experiments: Vec<String>,
    /// How many features it has named.
    pub features: u64,
    /// How many segments it has.
    pub segments: usize,
    /// Their size, without the store's overhead.
    pub segment_bytes: u64,
    /// How long it keeps segments, if that was set.
    pub keep_millis: Option<i64>,
}

pub(crate) fn hour_of(millis: i64) -> i64 {
    millis.saturating_sub(millis.rem_euclid(HOUR_MILLIS))
}

impl TimeRange {
    pub(crate) fn hours(self) -> Result<RangeInclusive<i64>> {
        let (from, to) = (self.from.unwrap_or(i64::MIN), self.to.unwrap_or(i64::MAX));
        if from > to { Err(Error::invalid("the time range ends before it starts")) } else { Ok(hour_of(from)..=to) }
    }
}

impl Stream {
    /// The stream of that name, which its first ingest creates.
    pub fn new(store: Arc<dyn KVStore>, name: &str) -> Result<Self> {
        let name = names::normalize(name);
        if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
            let rule = format!("a stream's name has 1 to {MAX_NAME_BYTES} bytes and no control characters");
            return Err(Error::invalid(rule));
        }
        Ok(Self { store, name: name.into() })
    }

    /// The names of the store's streams, in order.
    pub async fn list(store: &Arc<dyn KVStore>) -> Result<Vec<String>> {
        let keys = store.list_all(ListRequest::new(ROOTS, "")).await?;
        let requests = keys.into_iter().map(|key| kvstore_api::GetRequest::new(ROOTS, key)).collect();
        let mut streams = Vec::new();
        for response in store.multi_get(requests).await {
            let key = String::from_utf8_lossy(&response.request.key_bytes);
            if let (Some(name), Some(root)) = (key.strip_suffix(ROOT_SUFFIX), response.values?.pop())
                && format::open::<Root>(&root.bytes)?.published
            {
                streams.push(name.to_owned());
            }
        }
        streams.sort();
        Ok(streams)
    }

    /// The stream's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Every feature that a header, schema or key has named, in order.
    pub async fn features(&self) -> Result<Vec<String>> {
        Ok(self.published(Parts::NAMES).await?.features().into_iter().map(|(name, _)| name.to_owned()).collect())
    }

    /// The experiments that have records in `range`, in order.
    pub async fn experiments(&self, range: TimeRange) -> Result<Vec<String>> {
        let span = range.hours()?;
        Ok(self.published(Parts { hours: &|hour, _| span.contains(&hour), ..Parts::NONE }).await?.experiments())
    }

    /// The start of the newest hour with records, up to the time `until`. It costs a single read.
    pub async fn last_hour(&self, until: i64) -> Result<Option<i64>> {
        Ok(self.published(Parts::NONE).await?.root.hours.into_keys().rfind(|hour| *hour <= until))
    }

    /// A summary of the whole stream.
    pub async fn info(&self) -> Result<StreamInfo> {
        let stream = self.published(Parts { hours: &|_, _| true, ..Parts::NONE }).await?;
        let cells = || stream.hours.values().flat_map(|manifest| manifest.values());
        Ok(StreamInfo {
            stream: self.name.to_string(),
            first_hour: stream.hours.keys().next().copied(),
            last_hour: stream.hours.keys().next_back().copied(),
            records: cells().map(|cell| cell.records.all()).sum(),
            experiments: stream.experiments(),
            features: bits::count(&stream.root.named),
            segments: cells().map(|cell| cell.segments.len()).sum(),
            segment_bytes: cells().flat_map(|cell| &cell.segments).map(|segment| segment.bytes as u64).sum(),
            keep_millis: stream.root.keep_millis,
        })
    }

    pub(crate) fn root_key(&self) -> String {
        format!("{}{ROOT_SUFFIX}", self.name)
    }

    /// A snapshot of a stream that must exist.
    pub(crate) async fn published(&self, parts: Parts<'_>) -> Result<Snapshot> {
        let snapshot = self.snapshot(parts).await?;
        if snapshot.root.published {
            return Ok(snapshot);
        }
        Err(names::unknown("stream", &self.name, Self::list(&self.store).await?.iter().map(String::as_str)))
    }
}

impl Snapshot {
    /// The named features, in the order of their names.
    pub(crate) fn features(&self) -> Vec<(&str, FeatureId)> {
        let all = self.names.iter().map(String::as_str).zip(0..);
        let mut named: Vec<_> = all.filter(|(_, id)| bits::get(&self.root.named, *id as usize)).collect();
        named.sort_unstable();
        named
    }

    fn experiments(&self) -> Vec<String> {
        self.hours.values().flat_map(|hour| hour.keys()).collect::<BTreeSet<_>>().into_iter().cloned().collect()
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("name", &self.name).finish_non_exhaustive()
    }
}
