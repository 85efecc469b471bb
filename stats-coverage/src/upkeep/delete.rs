//! Deleting hours, their segments alone, or a whole stream.

use std::ops::RangeInclusive;

use kvstore_api::HOUR_MILLIS;
use serde::Serialize;
use stats_core::Result;

use super::names::Freeing;
use crate::storage::{self, ReadSet, Root, StreamSnapshot};
use crate::{Stream, TimeRange};

/// Hours per commit, which bounds the list of retired objects in the root.
const HOURS_AT_ONCE: usize = 24;

/// What a delete removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Deletion {
    /// Hours that had records.
    pub hours: usize,
    /// Their records.
    pub records: u64,
}

impl Deletion {
    fn of(stream: &StreamSnapshot) -> Self {
        let records = stream.hours.values().flat_map(|hour| hour.values()).map(|bucket| bucket.records.all()).sum();
        Self { hours: stream.hours.len(), records }
    }
}

impl Stream {
    /// Deletes every hour that `range` touches. Ingesting a file again restores its records of those hours.
    /// Kafka offsets stay where they are.
    pub async fn delete_hours(&self, range: TimeRange) -> Result<Deletion> {
        let span = range.hours()?;
        let hours = self.published(ReadSet::NONE).await?.root.hours;
        let hours: Vec<i64> = hours.into_keys().filter(|hour| span.contains(hour)).collect();
        let mut total = Deletion::default();
        for hours in hours.chunks(HOURS_AT_ONCE) {
            let span = hours[0]..=hours[hours.len() - 1];
            let mut deleted = Deletion::default();
            let delete = |stream: &mut StreamSnapshot| {
                deleted = Deletion::of(stream);
                stream.hours.values_mut().for_each(|manifest| manifest.clear());
                Ok(())
            };
            let in_span = |hour, _: &_| span.contains(&hour);
            self.refuse_newer_hours(&span).await?;
            self.commit(ReadSet { hours: &in_span, forgive_loss: true, ..ReadSet::NONE }, delete).await?;
            total.hours += deleted.hours;
            total.records += deleted.records;
        }
        // The hours are gone either way, and the next ingest tries again.
        self.free_names(Freeing::Published).await.ok();
        Ok(total)
    }

    /// Deletes the stream: its records, its feature names, and its memory of files and Kafka offsets.
    pub async fn delete(&self) -> Result<Deletion> {
        // An earlier delete may have been interrupted.
        self.erase_generations(&self.snapshot(ReadSet::NONE).await?.root.deleted_generations).await?;
        let stream = self.published(ReadSet { hours: &|_, _| true, forgive_loss: true, ..ReadSet::NONE }).await?;
        storage::refuse_newer_lists(&*self.store, &stream.root).await?;
        self.refuse_newer_in(&stream).await?;
        let deleted = Deletion::of(&stream);
        let start_afresh = |stream: &mut StreamSnapshot| {
            let old = std::mem::replace(&mut stream.root, Root::new(stream.now));
            stream.root.deleted_generations = old.deleted_generations.into_iter().chain([old.generation]).collect();
            Ok(())
        };
        self.erase_generations(&self.commit(ReadSet::NONE, start_afresh).await?.root.deleted_generations).await?;
        Ok(deleted)
    }

    /// Drops the segments of the hours that ended longer ago than the stream keeps them. Their counters stay.
    pub(super) async fn drop_old_segments(&self, snapshot: &StreamSnapshot) -> Result<()> {
        let Some(keep) = snapshot.root.keep_millis else { return Ok(()) };
        let old = snapshot.root.hours.range(..=snapshot.confirmed.saturating_sub(keep).saturating_sub(HOUR_MILLIS));
        let hours: Vec<i64> = old.filter(|(_, entry)| entry.has_segments).map(|(hour, _)| *hour).collect();
        for hours in hours.chunks(HOURS_AT_ONCE) {
            self.refuse_newer_hours(&(hours[0]..=hours[hours.len() - 1])).await?;
            tracing::debug!(stream = self.name(), hours = hours.len(), "dropping segments that are past their time");
            let drop_segments = |stream: &mut StreamSnapshot| {
                if stream.root.keep_millis == Some(keep) {
                    stream
                        .hours
                        .values_mut()
                        .flat_map(|hour| hour.values_mut())
                        .for_each(|bucket| bucket.segments.clear());
                }
                Ok(())
            };
            self.commit(ReadSet { hours: &|hour, _| hours.contains(&hour), ..ReadSet::NONE }, drop_segments).await?;
        }
        Ok(())
    }

    /// Fails if a newer release wrote anything of these hours.
    async fn refuse_newer_hours(&self, span: &RangeInclusive<i64>) -> Result<()> {
        let read_set = ReadSet { hours: &|hour, _| span.contains(&hour), forgive_loss: true, ..ReadSet::NONE };
        self.refuse_newer_in(&self.snapshot(read_set).await?).await
    }

    async fn refuse_newer_in(&self, stream: &StreamSnapshot) -> Result<()> {
        storage::refuse_newer_contents(&*self.store, &stream.root, &stream.hours).await
    }
}
