//! Segments that are in the store, but not yet in the stream.

use std::collections::{BTreeMap, BTreeSet};

use stats_core::{Error, ErrorKind, Result};

use crate::segment::Segment;
use crate::storage::{HourBucket, Manifest, ObjectRef, Staging, StreamSnapshot, Upload};
use crate::{Stream, bits};

#[derive(Clone, Default)]
pub(super) struct StagedRecords {
    /// Those of all the writers that have added to it.
    pub stagings: Vec<Staging>,
    pub hours: BTreeMap<i64, Manifest>,
    /// For each hour, the ids of the features that its records have.
    present: BTreeMap<i64, Vec<u64>>,
    /// The ids of all the features that were named, present or not.
    pub named: Vec<u64>,
}

impl StagedRecords {
    /// Writes segments, each of an hour and an experiment.
    pub(super) async fn write(
        stream: &Stream,
        staging: Staging,
        segments: Vec<(i64, String, Segment)>,
    ) -> Result<Self> {
        let mut staged = Self::default();
        let mut upload = Upload::default();
        for (hour, experiment, segment) in segments {
            bits::unite(staged.present.entry(hour).or_default(), &segment.features);
            staged.hours.entry(hour).or_default().entry(experiment).or_default().add(HourBucket {
                records: segment.records,
                segments: vec![staging.add_pages(&mut upload, hour, &segment)],
                counters: vec![staging.add(&mut upload, Some(hour), vec![segment.counters])],
            });
        }
        staging.write(&*stream.store, upload).await?;
        Ok(staged)
    }

    pub(super) fn unite(&mut self, other: Self) {
        self.stagings.extend(other.stagings);
        add_hours(&mut self.hours, other.hours);
        other.present.iter().for_each(|(hour, ids)| bits::unite(self.present.entry(*hour).or_default(), ids));
        bits::unite(&mut self.named, &other.named);
    }

    pub(super) fn keep_only(&mut self, hours: &BTreeSet<i64>) {
        self.hours.retain(|hour, _| hours.contains(hour));
        self.present.retain(|hour, _| hours.contains(hour));
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = ObjectRef> {
        self.hours.values().flat_map(Manifest::values).flat_map(HourBucket::objects)
    }

    /// Adds the records to a stream that has been read with the ledgers of their hours.
    pub(super) fn add_to(&self, stream: &mut StreamSnapshot, keep_millis: Option<i64>) -> Result<()> {
        self.stagings.iter().try_for_each(|staging| staging.check(&stream.root))?;
        stream.root.published = true;
        stream.root.keep_millis = keep_millis.or(stream.root.keep_millis);
        bits::unite(&mut stream.root.named, &self.named);
        let mut always_absent = self.named.clone();
        self.present.values().for_each(|ids| bits::subtract(&mut always_absent, ids));
        for (hour, present) in &self.present {
            let named = &mut stream.ledgers.entry(*hour).or_default().named;
            bits::unite(named, present);
            bits::unite(named, &always_absent);
        }
        add_hours(&mut stream.hours, self.hours.clone());
        Ok(())
    }

    /// Deletes its objects, which must not have been published.
    pub(super) async fn discard(self, stream: &Stream) {
        if let Some(staging) = self.stagings.first() {
            staging.discard(&*stream.store, &Vec::from_iter(self.objects())).await;
        }
    }
}

fn add_hours(hours: &mut BTreeMap<i64, Manifest>, more: BTreeMap<i64, Manifest>) {
    for (hour, manifest) in more {
        let buckets = hours.entry(hour).or_default();
        manifest.into_iter().for_each(|(experiment, bucket)| buckets.entry(experiment).or_default().add(bucket));
    }
}

/// Whether a commit that failed so has surely not been applied. If the store gave no answer it may have been, and its
/// segments must stay.
pub(super) fn is_refusal(error: &Error) -> bool {
    error.kind() != ErrorKind::Unavailable
}
