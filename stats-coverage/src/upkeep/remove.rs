//! Taking the records of some files out of an hour.

use std::collections::BTreeSet;

use stats_core::Result;

use crate::counts::Counters;
use crate::segment::Segment;
use crate::storage::{self, FileId, HourBucket, Manifest, ObjectRef, SegmentRef, Staging, Upload};
use crate::{Stream, cpu, formats};

/// The changes to an hour's buckets. Their new objects have been written, but not published.
#[derive(Default)]
pub(crate) struct Removal(Vec<BucketChange>);

struct BucketChange {
    experiment: String,
    /// The part of the bucket that goes, and what takes its place.
    old: HourBucket,
    new: HourBucket,
}

pub(crate) enum Removed {
    Done(Removal),
    /// The hour does not tell which of its records are theirs. Its segments were dropped, or format 1 wrote them.
    Inseparable,
    /// Another writer has changed the hour.
    Overtaken,
}

impl Stream {
    /// Prepares the removal of `files`, which together have `rows` rows in the hour.
    pub(crate) async fn remove(
        &self,
        staging: Staging,
        (hour, manifest): (i64, &Manifest),
        files: &BTreeSet<FileId>,
        rows: u64,
    ) -> Result<Removed> {
        if rows == manifest.values().map(|bucket| bucket.records.all()).sum::<u64>() {
            let clear = |(experiment, bucket): (&String, &HourBucket)| BucketChange {
                experiment: experiment.clone(),
                old: bucket.clone(),
                new: HourBucket::default(),
            };
            return Ok(Removed::Done(Removal(manifest.iter().map(clear).collect())));
        }
        let mut affected = Vec::new();
        let mut found = 0;
        for (experiment, bucket) in manifest {
            let Some(owners) = storage::read_owners(&*self.store, staging.generation, &bucket.segments).await? else {
                return Ok(Removed::Overtaken);
            };
            let mut segments = Vec::new();
            for (segment, owners) in bucket.segments.iter().zip(owners) {
                let owned = (0..segment.len()).filter(|record| files.contains(&owners.of(*record))).count();
                found += owned as u64;
                segments.extend((owned > 0).then_some(*segment));
            }
            affected.extend((!segments.is_empty()).then(|| (experiment, HourBucket { segments, ..bucket.clone() })));
        }
        if found != rows {
            return Ok(Removed::Inseparable);
        }
        let mut removal = Removal::default();
        for (experiment, old) in affected {
            let Some(new) = self.rewrite(staging, hour, &old, files).await? else { return Ok(Removed::Overtaken) };
            removal.0.push(BucketChange { experiment: experiment.clone(), old, new });
        }
        Ok(Removed::Done(removal))
    }

    /// Writes the segments and counters of `old` again, without the records of `files`. `None` if any of them is gone.
    async fn rewrite(
        &self,
        staging: Staging,
        hour: i64,
        old: &HourBucket,
        files: &BTreeSet<FileId>,
    ) -> Result<Option<HourBucket>> {
        let store = &*self.store;
        let Some(sums) = storage::read_counters(store, staging.generation, &[&old.counters]).await? else {
            return Ok(None);
        };
        let mut counters = sums.into_iter().fold(Counters::default(), Counters::plus);
        let mut new = HourBucket { records: old.records, ..HourBucket::default() };
        for segment in &old.segments {
            let Some(rows) = storage::read_rows(store, staging.generation, &[*segment]).await? else { return Ok(None) };
            let files = files.clone();
            let split = move || {
                let (removed, kept): (Vec<_>, Vec<_>) =
                    (0..rows.len() as u32).partition(|record| files.contains(&rows.owners.of(*record as usize)));
                [removed, kept].map(|chosen| Segment::encode(rows.gather(&chosen), |feature| feature as u32))
            };
            let [removed, kept] = cpu::run(split).await;
            let too_few = || formats::counters::ENVELOPE.damaged("a segment has more records than were counted");
            counters = counters.minus(&formats::counters::decode(&removed.counters)?).ok_or_else(too_few)?;
            new.records = new.records - removed.records;
            if kept.records.all() > 0 {
                let mut upload = Upload::default();
                new.segments.push(staging.add_pages(&mut upload, hour, &kept));
                staging.write(store, upload).await?;
            }
        }
        if new.records.all() > 0 {
            let mut upload = Upload::default();
            new.counters.push(staging.add(&mut upload, Some(hour), vec![formats::counters::encode(counters)]));
            staging.write(store, upload).await?;
        }
        Ok(Some(new))
    }
}

impl Removal {
    /// Changes `manifest`, if it still has all that is to go. Otherwise it says no, and leaves it half changed.
    pub(crate) fn apply(&self, manifest: &mut Manifest) -> bool {
        for BucketChange { experiment, old, new } in &self.0 {
            let bucket = manifest.entry(experiment.clone()).or_default();
            if !bucket.take_out(&old.segments, &old.counters) {
                return false;
            }
            bucket.records = bucket.records - old.records;
            bucket.add(new.clone());
        }
        manifest.retain(|_, bucket| bucket.records.all() > 0);
        true
    }

    /// The objects that it has written.
    pub(crate) fn written(&self) -> impl Iterator<Item = ObjectRef> {
        self.0.iter().flat_map(|change| change.new.objects())
    }
}

impl HourBucket {
    /// Drops these objects if it has them all, and says whether it did.
    pub(super) fn take_out(&mut self, segments: &[SegmentRef], counters: &[ObjectRef]) -> bool {
        let is_intact = segments.iter().all(|segment| self.segments.contains(segment))
            && counters.iter().all(|counters| self.counters.contains(counters));
        if is_intact {
            self.segments.retain(|segment| !segments.contains(segment));
            self.counters.retain(|other| !counters.contains(other));
        }
        is_intact
    }
}
