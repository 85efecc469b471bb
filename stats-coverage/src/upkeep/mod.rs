//! Keeping a stream small and fast. Ingests do this by themselves.

mod compact;
mod delete;
pub(crate) mod policy;
mod sweep;

use std::collections::BTreeSet;

use stats_core::Result;

pub use self::compact::Compaction;
pub use self::delete::Deletion;
use self::policy::Effort;
use crate::Stream;
use crate::storage::Parts;

impl Stream {
    /// Merges each experiment-hour into as few segments as fit, and deletes what is no longer needed.
    pub async fn compact(&self) -> Result<Compaction> {
        self.published(Parts::NONE).await?;
        // An empty commit deletes what a killed writer had retired.
        self.commit(Parts::NONE, |_| Ok(())).await?;
        self.tidy(Effort::Full, &BTreeSet::new()).await
    }

    /// The `busy` hours are expected to receive more records soon.
    pub(crate) async fn tidy(&self, effort: Effort, busy: &BTreeSet<i64>) -> Result<Compaction> {
        let snapshot = self.snapshot(Parts::NONE).await?;
        self.drop_old_segments(&snapshot).await?;
        self.sweep(&snapshot).await?;
        self.merge(effort, busy).await
    }
}
