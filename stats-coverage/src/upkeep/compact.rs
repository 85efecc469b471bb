//! Merging a bucket's segments and counters. A merge is published only if its inputs are all still there,
//! so compactors may race each other, ingests and deletes.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use stats_core::Result;

use crate::segment::{self, Segment};
use crate::storage::merge_policy::{self, MergeEffort};
use crate::storage::{
    self, Generation, HourBucket, HourEntry, ObjectRef, ReadSet, SegmentRef, Staging, StreamSnapshot, Upload,
};
use crate::{Stream, cpu, formats};

/// How much memory the merges of one commit may take, unless a single merge needs more.
const ROUND_BYTES: usize = 128 << 20;

/// What a compaction did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Compaction {
    /// Segments that were merged away.
    pub segments_merged: usize,
    /// Segments that took their place.
    pub segments_written: usize,
}

/// The inputs of one bucket's merge. Either list may be empty.
struct PlannedMerge {
    hour: i64,
    experiment: String,
    segments: Vec<SegmentRef>,
    counters: Vec<ObjectRef>,
}

/// The outputs of a merge, which are not published yet.
struct WrittenMerge {
    inputs: PlannedMerge,
    segment: Option<SegmentRef>,
    counters: Option<ObjectRef>,
}

impl Stream {
    /// Merges until nothing is left to merge. The `busy` hours get only a light effort.
    pub(super) async fn merge(&self, effort: MergeEffort, busy: &BTreeSet<i64>) -> Result<Compaction> {
        let mut done = Compaction::default();
        let mut raced = BTreeSet::new();
        let wanted = |_, entry: &HourEntry| effort == MergeEffort::Full || !entry.is_compacted;
        loop {
            let snapshot = self.snapshot(ReadSet { hours: &wanted, ..ReadSet::NONE }).await?;
            let mut merges = Vec::new();
            for (hour, manifest) in snapshot.hours.iter().filter(|(hour, _)| !raced.contains(*hour)) {
                let effort = if busy.contains(hour) { MergeEffort::Light } else { effort };
                merges.extend(
                    manifest.iter().filter_map(|(name, bucket)| PlannedMerge::plan(*hour, name, bucket, effort)),
                );
            }
            if merges.is_empty() {
                return Ok(done);
            }
            for round in cpu::batches(merges, ROUND_BYTES, PlannedMerge::footprint) {
                let hours: Vec<_> = round.iter().map(|merge| (merge.hour, merge.experiment.clone())).collect();
                let published = self.merge_round(&snapshot, round).await?;
                tracing::debug!(
                    stream = self.name(),
                    planned = hours.len(),
                    published = published.len(),
                    "merged buckets"
                );
                let merged: BTreeSet<_> = published.iter().map(|merge| (merge.hour, &merge.experiment)).collect();
                // A merge was not published because another process changed its hour. That process will compact the
                // hour.
                raced.extend(
                    hours.iter().filter(|(hour, name)| !merged.contains(&(*hour, name))).map(|(hour, _)| *hour),
                );
                done.segments_merged += published.iter().map(|merge| merge.segments.len()).sum::<usize>();
                done.segments_written += published.iter().filter(|merge| !merge.segments.is_empty()).count();
            }
        }
    }

    /// Returns the merges that were published.
    async fn merge_round(&self, snapshot: &StreamSnapshot, merges: Vec<PlannedMerge>) -> Result<Vec<PlannedMerge>> {
        let staging = Staging::new(&snapshot.root, self.store.now_millis());
        let generation = snapshot.root.generation;
        let results: Vec<_> = stream::iter(merges)
            .map(|merge| self.run_merge(generation, staging, merge))
            .buffer_unordered(cpu::workers() + 1)
            .try_collect()
            .await?;
        let (merged, uploads): (Vec<WrittenMerge>, Vec<Upload>) = results.into_iter().flatten().unzip();
        // All are written in one batch, because merging a small bucket is quicker than waiting for a write.
        staging.write(&*self.store, Upload(uploads.into_iter().flat_map(|upload| upload.0).collect())).await?;

        let hours: BTreeSet<i64> = merged.iter().map(|merged| merged.inputs.hour).collect();
        let mut applied = Vec::new();
        let apply = |stream: &mut StreamSnapshot| {
            let publishable = staging.check(&stream.root).is_ok();
            applied = merged.iter().map(|merged| publishable && merged.apply(stream)).collect();
            Ok(())
        };
        self.commit(ReadSet { hours: &|hour, _| hours.contains(&hour), ..ReadSet::NONE }, apply).await?;

        let mut published = Vec::new();
        let mut unused = Vec::new();
        for (merged, applied) in merged.into_iter().zip(applied) {
            if applied {
                published.push(merged.inputs);
            } else {
                unused.extend(merged.segment.iter().flat_map(SegmentRef::objects).chain(merged.counters));
            }
        }
        staging.discard(&*self.store, &unused).await;
        Ok(published)
    }

    /// Reads the inputs and computes the outputs. `None` if an input is gone.
    async fn run_merge(
        &self,
        generation: Generation,
        staging: Staging,
        inputs: PlannedMerge,
    ) -> Result<Option<(WrittenMerge, Upload)>> {
        let store = &*self.store;
        let Some(rows) = storage::read_rows(store, generation, &inputs.segments).await? else { return Ok(None) };
        let Some(sums) = storage::read_counters(store, generation, &[&inputs.counters]).await? else { return Ok(None) };
        let mut upload = Upload::default();
        let mut merged = WrittenMerge { segment: None, counters: None, inputs };
        let hour = merged.inputs.hour;
        if !merged.inputs.counters.is_empty() {
            merged.counters =
                Some(staging.add(&mut upload, Some(hour), sums.into_iter().map(formats::counters::encode).collect()));
        }
        if rows.len() > 0 {
            let segment = cpu::run(move || Segment::encode(rows, |feature| feature as u32));
            merged.segment = Some(staging.add_pages(&mut upload, hour, &segment.await));
        }
        Ok(Some((merged, upload)))
    }
}

impl PlannedMerge {
    fn plan(hour: i64, experiment: &str, bucket: &HourBucket, effort: MergeEffort) -> Option<Self> {
        let segments = merge_policy::segments_to_merge(bucket, effort);
        let counters =
            if merge_policy::should_merge_counters(bucket, effort) { bucket.counters.clone() } else { Vec::new() };
        (segments.len() + counters.len() > 0).then(|| Self { hour, experiment: experiment.into(), segments, counters })
    }

    /// The records and width of the merged segment.
    fn shape(&self) -> (usize, usize) {
        self.segments.iter().fold((0, 0), |(records, width), next| (records + next.len(), width.max(next.width)))
    }

    fn footprint(&self) -> usize {
        let (records, width) = self.shape();
        // The constant keeps the list of retired objects, which goes into the root, short.
        segment::footprint(records, width) + (self.segments.len() + self.counters.len()) * (16 << 10)
    }
}

impl WrittenMerge {
    /// Puts the outputs in place of the inputs, if those are all still there. Says whether it did.
    fn apply(&self, stream: &mut StreamSnapshot) -> bool {
        let PlannedMerge { hour, experiment, segments, counters } = &self.inputs;
        let Some(bucket) = stream.hours.get_mut(hour).and_then(|manifest| manifest.get_mut(experiment)) else {
            return false;
        };
        let is_intact = bucket.take_out(segments, counters);
        if is_intact {
            bucket.segments.extend(self.segment);
            bucket.counters.extend(self.counters);
        }
        is_intact
    }
}
