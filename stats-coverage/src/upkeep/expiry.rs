//! Forgetting the hours that the store has let go under a shorter retention than it has now.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use stats_core::Result;

use super::names::{CROWDED_FROM, Freeing};
use crate::Stream;
use crate::storage::{HourEntry, ReadSet};

impl Stream {
    /// Drops such hours, so that files can fill them again, and frees the names that only expired hours had. Returns the
    /// stream's revision.
    pub(crate) async fn catch_up_with_expiry(&self) -> Result<u64> {
        // Hours expire from the oldest on, so that one tells whether any has. They are offered in their order.
        let oldest = AtomicI64::new(i64::MAX);
        let is_oldest = |hour, _: &HourEntry| hour <= oldest.fetch_min(hour, Relaxed);
        let snapshot = self.snapshot(ReadSet { hours: &is_oldest, forgive_loss: true, ..ReadSet::NAMES }).await?;
        if oldest.load(Relaxed) < i64::MAX && snapshot.hours.is_empty() {
            let all = self.snapshot(ReadSet { hours: &|_, _| true, forgive_loss: true, ..ReadSet::NONE }).await?;
            let first_left = all.hours.keys().next().copied().unwrap_or(i64::MAX);
            tracing::debug!(stream = self.name(), first_left, "forgetting hours that the store no longer has");
            let expired = ReadSet { hours: &|hour, _| hour < first_left, forgive_loss: true, ..ReadSet::NONE };
            self.commit(expired, |_| Ok(())).await?;
        }
        if snapshot.taken_names().count() >= CROWDED_FROM {
            self.free_names(Freeing::Published).await?;
        }
        Ok(snapshot.root.revision)
    }
}
