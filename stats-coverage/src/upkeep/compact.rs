//! Merging a cell's segments and counters. A merge is published only if its inputs are all still there,
//! so compactors may race each other, ingests and deletes.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use stats_core::Result;

use super::policy::{self, Effort};
use crate::segment::{self, Rows, Segment};
use crate::storage::{self, Cell, HourEntry, Life, Object, Parts, Snapshot, Staging, StoredSegment, Upload};
use crate::{Stream, cpu, format};

/// The rows that the merges of one commit hold in memory, unless a single merge needs more.
const ROUND_BYTES: usize = 128 << 20;

/// What a compaction did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Compaction {
    /// Segments that were merged away.
    pub segments_merged: usize,
    /// Segments that took their place.
    pub segments_written: usize,
}

/// The inputs of one cell's merge. Either list may be empty.
struct Merge {
    hour: i64,
    experiment: String,
    segments: Vec<StoredSegment>,
    counters: Vec<Object>,
}

struct Merged {
    inputs: Merge,
    segment: Option<StoredSegment>,
    counters: Option<Object>,
}

impl Stream {
    /// Merges until nothing is left to merge. The `busy` hours get only a light effort.
    pub(super) async fn merge(&self, effort: Effort, busy: &BTreeSet<i64>) -> Result<Compaction> {
        let mut done = Compaction::default();
        let mut raced = BTreeSet::new();
        let wanted = |_, entry: &HourEntry| effort == Effort::Full || !entry.tidy;
        loop {
            let snapshot = self.snapshot(Parts { hours: &wanted, ..Parts::NONE }).await?;
            let mut merges = Vec::new();
            for (hour, manifest) in snapshot.hours.iter().filter(|(hour, _)| !raced.contains(*hour)) {
                let effort = if busy.contains(hour) { Effort::Light } else { effort };
                merges.extend(manifest.iter().filter_map(|(name, cell)| Merge::plan(*hour, name, cell, effort)));
            }
            if merges.is_empty() {
                return Ok(done);
            }
            for round in cpu::batches(merges, ROUND_BYTES, Merge::footprint) {
                let hours: Vec<_> = round.iter().map(|merge| (merge.hour, merge.experiment.clone())).collect();
                let published = self.merge_round(&snapshot, round).await?;
                let merged: BTreeSet<_> = published.iter().map(|merge| (merge.hour, &merge.experiment)).collect();
                // Whoever changed those hours is looking after them.
                raced.extend(
                    hours.iter().filter(|(hour, name)| !merged.contains(&(*hour, name))).map(|(hour, _)| *hour),
                );
                done.segments_merged += published.iter().map(|merge| merge.segments.len()).sum::<usize>();
                done.segments_written += published.iter().filter(|merge| !merge.segments.is_empty()).count();
            }
        }
    }

    /// Returns the merges that were published.
    async fn merge_round(&self, snapshot: &Snapshot, merges: Vec<Merge>) -> Result<Vec<Merge>> {
        let staging = Staging::new(&snapshot.root, self.store.now_millis());
        let life = snapshot.root.life;
        let results: Vec<_> = stream::iter(merges)
            .map(|merge| self.merged(life, staging, merge))
            .buffer_unordered(cpu::workers() + 1)
            .try_collect()
            .await?;
        let (merged, uploads): (Vec<Merged>, Vec<Upload>) = results.into_iter().flatten().unzip();
        // In one batch, since a small cell takes less time to merge than a write to be acknowledged.
        staging.write(&*self.store, Upload(uploads.into_iter().flat_map(|upload| upload.0).collect())).await?;

        let hours: BTreeSet<i64> = merged.iter().map(|merged| merged.inputs.hour).collect();
        let mut applied = Vec::new();
        let apply = |stream: &mut Snapshot| {
            let publishable = staging.check(&stream.root).is_ok();
            applied = merged.iter().map(|merged| publishable && merged.apply(stream)).collect();
            Ok(())
        };
        self.commit(Parts { hours: &|hour, _| hours.contains(&hour), ..Parts::NONE }, apply).await?;

        let (mut published, mut unused) = (Vec::new(), Vec::new());
        for (merged, applied) in merged.into_iter().zip(applied) {
            if applied {
                published.push(merged.inputs);
            } else {
                unused.extend(merged.segment.map(|segment| segment.pages).into_iter().chain(merged.counters));
            }
        }
        staging.discard(&*self.store, &unused).await;
        Ok(published)
    }

    /// `None` if an input is gone.
    async fn merged(&self, life: Life, staging: Staging, inputs: Merge) -> Result<Option<(Merged, Upload)>> {
        let store = &*self.store;
        let Some(pages) = storage::read_pages(store, life, &inputs.segments, None).await? else { return Ok(None) };
        let Some(sums) = storage::read_counters(store, life, &[&inputs.counters]).await? else { return Ok(None) };
        let mut upload = Upload::default();
        let mut merged = Merged { segment: None, counters: None, inputs };
        let hour = merged.inputs.hour;
        if !merged.inputs.counters.is_empty() {
            merged.counters = Some(staging.add(&mut upload, Some(hour), sums.iter().map(format::seal).collect()));
        }
        if !pages.is_empty() {
            let (segments, (records, width)) = (merged.inputs.segments.clone(), merged.inputs.shape());
            let segment = cpu::run(move || {
                let mut rows = Rows::with_capacity(width, records);
                for (pages, segment) in pages.into_iter().zip(segments) {
                    if pages.features().any(|feature| feature as usize >= 64 * width) {
                        return Err(crate::format::damaged("a segment has more features than its manifest says"));
                    }
                    segment::decode_into(&mut rows, &pages, segment.records);
                }
                Ok(Segment::encode(rows, |feature| feature as u32))
            });
            merged.segment = Some(staging.add_pages(&mut upload, hour, &segment.await?));
        }
        Ok(Some((merged, upload)))
    }
}

impl Merge {
    fn plan(hour: i64, experiment: &str, cell: &Cell, effort: Effort) -> Option<Self> {
        let segments = policy::segments_to_merge(cell, effort);
        let counters = if policy::should_merge_counters(cell, effort) { cell.counters.clone() } else { Vec::new() };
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

impl Merged {
    fn apply(&self, stream: &mut Snapshot) -> bool {
        let Merge { hour, experiment, segments, counters } = &self.inputs;
        let Some(cell) = stream.hours.get_mut(hour).and_then(|manifest| manifest.get_mut(experiment)) else {
            return false;
        };
        let intact = segments.iter().all(|segment| cell.segments.contains(segment))
            && counters.iter().all(|counters| cell.counters.contains(counters));
        if intact {
            cell.segments.retain(|segment| !segments.contains(segment));
            cell.segments.extend(self.segment);
            cell.counters.retain(|other| !counters.contains(other));
            cell.counters.extend(self.counters);
        }
        intact
    }
}
