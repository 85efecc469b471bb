//! Coverage streams.

use serde::Serialize;
use stats_core::Result;
use stats_coverage::{Compaction, Counts, FeatureTable, Stream, StreamInfo, TimeRange};

use crate::service::Service;

/// One entry in the answer of `coverage features`.
#[derive(Debug, Serialize)]
pub struct FeatureTotal {
    /// The feature's name.
    pub feature: String,
    /// All records.
    pub total: u64,
    /// The records that have the feature.
    pub covered: u64,
    /// Their share, if there are any records.
    pub coverage: Option<f64>,
}

impl Service {
    /// The stream of this name, to ingest into or to query. It need not exist yet.
    pub fn stream(&self, name: &str) -> Result<Stream> {
        Stream::new(self.store.clone(), name)
    }

    /// The names of the streams, in order.
    pub async fn stream_names(&self) -> Result<Vec<String>> {
        Stream::list(&self.store).await
    }

    /// What each stream holds.
    pub async fn streams(&self) -> Result<Vec<StreamInfo>> {
        let mut streams = Vec::new();
        for name in self.stream_names().await? {
            streams.push(self.stream(&name)?.info().await?);
        }
        Ok(streams)
    }

    /// Merges the segments of one stream, or with `None` of all, as far as they go.
    pub async fn compact(&self, stream: Option<&str>) -> Result<Compaction> {
        let names = match stream {
            Some(name) => vec![name.to_owned()],
            None => self.stream_names().await?,
        };
        let mut total = Compaction::default();
        for name in names {
            let done = self.stream(&name)?.compact().await?;
            total.segments_merged += done.segments_merged;
            total.segments_written += done.segments_written;
        }
        Ok(total)
    }

    /// Each feature of a stream with its coverage over `range`, in `experiments` or, with none, in all.
    pub async fn features(&self, stream: &str, range: TimeRange, experiments: &[String]) -> Result<Vec<FeatureTotal>> {
        let stream = self.stream(stream)?;
        let (records, features) = if experiments.is_empty() {
            stream.feature_totals(range).await?
        } else {
            let FeatureTable { features, rows } = stream.feature_table(range, experiments).await?;
            let covered = (0..).map(|index| rows.iter().map(|row| row.covered[index]).sum());
            (rows.iter().map(|row| row.total).sum(), features.into_iter().zip(covered).collect())
        };
        let total = records.all();
        let entry = |(feature, covered): (String, Counts)| {
            let coverage = (total > 0).then(|| covered.all() as f64 / total as f64);
            FeatureTotal { feature, total, covered: covered.all(), coverage }
        };
        Ok(features.into_iter().map(entry).collect())
    }
}
