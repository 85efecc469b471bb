//! An hour's manifest: for each experiment, in the order of names, its counters and segments.

use kvstore_api::Bytes;
use serde::{Deserialize, Serialize};
use stats_core::{Envelope, Result};

use super::common::{CountsV1, ObjectV1, SegmentV1, convert};
use crate::storage::{HourBucket, Manifest};

pub(crate) const ENVELOPE: Envelope = Envelope::checksummed("hour manifest", 1);

#[derive(Serialize, Deserialize)]
struct BucketV1<'a> {
    experiment: &'a str,
    records: CountsV1,
    counters: Vec<ObjectV1>,
    segments: Vec<SegmentV1>,
}

pub(crate) fn encode(manifest: &Manifest) -> Bytes {
    let buckets = manifest.iter().map(|(experiment, bucket)| BucketV1 {
        experiment,
        records: bucket.records.into(),
        counters: convert(bucket.counters.clone()),
        segments: convert(bucket.segments.clone()),
    });
    ENVELOPE.seal(&buckets.collect::<Vec<_>>())
}

pub(crate) fn decode(bytes: &[u8]) -> Result<Manifest> {
    let mut manifest = Manifest::new();
    for BucketV1 { experiment, records, counters, segments } in ENVELOPE.read::<Vec<_>>(bytes)? {
        let bucket = HourBucket { records: records.into(), counters: convert(counters), segments: convert(segments) };
        manifest.insert(experiment.to_owned(), bucket);
    }
    Ok(manifest)
}
