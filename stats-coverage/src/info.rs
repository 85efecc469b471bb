//! What a stream holds: its features, experiments and hours.

use std::collections::BTreeSet;

use serde::Serialize;
use stats_core::Result;

use crate::bits;
use crate::storage::{ReadSet, StreamSnapshot};
use crate::stream::Stream;
use crate::time_range::TimeRange;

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

impl Stream {
    /// Every feature that a header, schema or key has named, in order.
    pub async fn features(&self) -> Result<Vec<String>> {
        Ok(self.published(ReadSet::NAMES).await?.features().into_iter().map(|(name, _)| name.to_owned()).collect())
    }

    /// The experiments that have records in `range`, in order.
    pub async fn experiments(&self, range: TimeRange) -> Result<Vec<String>> {
        let span = range.hours()?;
        let stream = self.published(ReadSet { hours: &|hour, _| span.contains(&hour), ..ReadSet::NONE }).await?;
        Ok(experiments_of(&stream))
    }

    /// The start of the newest hour with records, up to the time `until`. It costs a single read.
    pub async fn last_hour(&self, until: i64) -> Result<Option<i64>> {
        Ok(self.published(ReadSet::NONE).await?.root.hours.into_keys().rfind(|hour| *hour <= until))
    }

    /// A summary of the whole stream.
    pub async fn info(&self) -> Result<StreamInfo> {
        let stream = self.published(ReadSet { hours: &|_, _| true, ..ReadSet::NONE }).await?;
        let buckets = || stream.hours.values().flat_map(|manifest| manifest.values());
        Ok(StreamInfo {
            stream: self.name().to_owned(),
            first_hour: stream.hours.keys().next().copied(),
            last_hour: stream.hours.keys().next_back().copied(),
            records: buckets().map(|bucket| bucket.records.all()).sum(),
            experiments: experiments_of(&stream),
            features: bits::count(&stream.root.named),
            segments: buckets().map(|bucket| bucket.segments.len()).sum(),
            segment_bytes: buckets().flat_map(|bucket| &bucket.segments).map(|segment| segment.bytes as u64).sum(),
            keep_millis: stream.root.keep_millis,
        })
    }
}

fn experiments_of(stream: &StreamSnapshot) -> Vec<String> {
    stream.hours.values().flat_map(|hour| hour.keys()).collect::<BTreeSet<_>>().into_iter().cloned().collect()
}
