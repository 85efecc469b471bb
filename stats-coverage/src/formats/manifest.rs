//! An hour's manifest: for each experiment, in the order of names, its counters and segments.

use kvstore_api::Bytes;
use serde::{Deserialize, Serialize};
use stats_core::{Envelope, Result};

use super::common::{CountsV1, ObjectV1, SegmentV1, convert};
use crate::storage::{FileId, HourBucket, Manifest, OwnersRef, SegmentRef};

pub(crate) const ENVELOPE: Envelope = Envelope::checksummed("hour manifest", 2);

/// The versions differ only in their type of segment.
#[derive(Serialize, Deserialize)]
struct Bucket<'a, Segment> {
    experiment: &'a str,
    records: CountsV1,
    counters: Vec<ObjectV1>,
    segments: Vec<Segment>,
}

#[derive(Serialize, Deserialize)]
struct SegmentV2(SegmentV1, OwnersV2);

#[derive(Serialize, Deserialize)]
enum OwnersV2 {
    One(u64),
    Several(ObjectV1),
}

pub(crate) fn encode(manifest: &Manifest) -> Bytes {
    let buckets = manifest.iter().map(|(experiment, bucket)| Bucket::<SegmentV2> {
        experiment,
        records: bucket.records.into(),
        counters: convert(bucket.counters.clone()),
        segments: convert(bucket.segments.clone()),
    });
    ENVELOPE.seal(&buckets.collect::<Vec<_>>())
}

pub(crate) fn decode(bytes: &[u8]) -> Result<Manifest> {
    let body = ENVELOPE.open(bytes)?;
    match body.version {
        1 => Ok(to_manifest::<SegmentV1>(body.decode()?)),
        _ => Ok(to_manifest::<SegmentV2>(body.decode()?)),
    }
}

fn to_manifest<Segment>(buckets: Vec<Bucket<Segment>>) -> Manifest
where
    SegmentRef: From<Segment>,
{
    let mut manifest = Manifest::new();
    for Bucket { experiment, records, counters, segments } in buckets {
        let bucket = HourBucket { records: records.into(), counters: convert(counters), segments: convert(segments) };
        manifest.insert(experiment.to_owned(), bucket);
    }
    manifest
}

impl From<SegmentRef> for SegmentV2 {
    fn from(segment: SegmentRef) -> Self {
        let owners = match segment.owners {
            OwnersRef::One(file) => OwnersV2::One(file.0),
            OwnersRef::Several(object) => OwnersV2::Several(object.into()),
        };
        Self(segment.into(), owners)
    }
}

impl From<SegmentV2> for SegmentRef {
    fn from(SegmentV2(segment, owners): SegmentV2) -> Self {
        let owners = match owners {
            OwnersV2::One(file) => OwnersRef::One(FileId(file)),
            OwnersV2::Several(object) => OwnersRef::Several(object.into()),
        };
        Self { owners, ..segment.into() }
    }
}
