//! All the upkeep of a stream, in order.

use std::collections::BTreeSet;

use stats_core::Result;

use super::compact::Compaction;
use super::names::Freeing;
use crate::Stream;
use crate::storage::ReadSet;
use crate::storage::merge_policy::MergeEffort;

impl Stream {
    /// Merges each experiment-hour into as few segments as fit, and deletes what is no longer needed.
    pub async fn compact(&self) -> Result<Compaction> {
        self.published(ReadSet::NONE).await?;
        // An empty commit deletes what a killed writer had retired.
        self.commit(ReadSet::NONE, |_| Ok(())).await?;
        self.free_names(Freeing::All).await?;
        self.maintain(MergeEffort::Full, &BTreeSet::new()).await
    }

    /// Drops old segments, sweeps up garbage and merges. The `busy` hours are expected to receive more records soon.
    pub(crate) async fn maintain(&self, effort: MergeEffort, busy: &BTreeSet<i64>) -> Result<Compaction> {
        let snapshot = self.snapshot(ReadSet::NONE).await?;
        self.drop_old_segments(&snapshot).await?;
        self.sweep(&snapshot).await?;
        self.merge(effort, busy).await
    }
}
