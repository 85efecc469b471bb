//! The records that say what a stream holds: one root, which names a manifest per hour, which names the segments.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::objects::{self, Life, Object};
use crate::Counts;
use crate::limits::MAX_FEATURES;
use crate::segment::MAX_RECORDS;

/// The only value of a stream that ever changes, and only by compare-and-swap.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Root {
    pub life: Life,
    /// The ids of the latest commits, newest last, by which a writer learns whether its swap was applied.
    pub commits: Vec<u64>,
    /// The list of feature names. A name is added before the segments that use its id are written.
    pub names: Option<Object>,
    /// One bit per feature that a published record or header has named.
    pub named: Vec<u64>,
    /// Whether an ingest has been published. Until then the stream does not show.
    pub published: bool,
    pub hours: BTreeMap<i64, HourEntry>,
    /// Lists of [`FileMark`], by the low byte of their `head`.
    pub files: BTreeMap<u8, Object>,
    /// By cluster and topic, then by partition.
    pub offsets: BTreeMap<String, BTreeMap<i32, KafkaMark>>,
    pub keep_millis: Option<i64>,
    /// Objects that a commit has replaced, until they are known to be deleted.
    pub retired: Vec<Object>,
    /// Earlier lives whose objects are not yet known to be deleted.
    pub ended: Vec<Life>,
    /// An object created before this second can no longer be published.
    pub fence: u64,
    /// Unpublished objects created before this second have been deleted.
    pub swept: u64,
}

impl Root {
    pub(crate) fn new(now_millis: i64) -> Self {
        let now = seconds(now_millis);
        Self {
            life: Life(objects::random()),
            commits: Vec::new(),
            names: None,
            named: Vec::new(),
            published: false,
            hours: BTreeMap::new(),
            files: BTreeMap::new(),
            offsets: BTreeMap::new(),
            keep_millis: None,
            retired: Vec::new(),
            ended: Vec::new(),
            fence: now,
            swept: now,
        }
    }

    /// Whether its numbers are ones that a writer can have made. A checksum shows only that they were not changed.
    pub(crate) fn is_sound(&self) -> bool {
        let lists = self.names.iter().chain(self.files.values()).chain(&self.retired);
        self.hours.iter().all(|(hour, entry)| entry.manifest.millis() == Some(*hour))
            && lists.chain(self.hours.values().map(|entry| &entry.manifest)).all(Object::is_sound)
    }
}

pub(crate) fn seconds(millis: i64) -> u64 {
    millis.max(0).cast_unsigned() / 1000
}

/// What upkeep needs to know about an hour without reading its manifest.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct HourEntry {
    pub manifest: Object,
    pub has_segments: bool,
    /// Whether compaction has nothing to do.
    pub tidy: bool,
    /// The retention when it was written, in seconds. The hour may be gone after that, whatever the retention is now.
    pub ttl: u64,
}

impl HourEntry {
    pub(crate) fn may_have_expired(&self, now_millis: i64) -> bool {
        self.manifest.millis().is_some_and(|hour| seconds(hour).saturating_add(self.ttl) <= seconds(now_millis))
    }
}

/// One hour, by experiment.
pub(crate) type Manifest = BTreeMap<String, Cell>;

/// One experiment in one hour.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cell {
    pub records: Counts,
    /// Objects whose counters add up to the cell's.
    pub counters: Vec<Object>,
    pub segments: Vec<StoredSegment>,
}

impl Cell {
    /// Whether every record is still in a segment, so that combinations can be counted.
    pub(crate) fn is_complete(&self) -> bool {
        self.segments.iter().map(|segment| segment.records.all()).sum::<u64>() == self.records.all()
    }

    /// As [`Root::is_sound`].
    pub(crate) fn is_sound(&self) -> bool {
        let is_sound = |segment: &StoredSegment| {
            segment.width <= MAX_FEATURES.div_ceil(64)
                && (1..=MAX_RECORDS).contains(&segment.len())
                && u32::try_from(segment.bytes).is_ok()
        };
        self.records.all() < 1 << 48
            && self.segments.iter().map(|segment| segment.records).sum::<Counts>().is_within(&self.records)
            && self.segments.iter().all(is_sound)
            && self.objects().all(|object| object.is_sound())
    }

    pub(crate) fn objects(&self) -> impl Iterator<Item = Object> {
        self.counters.iter().copied().chain(self.segments.iter().map(|segment| segment.pages))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredSegment {
    pub pages: Object,
    pub records: Counts,
    pub width: usize,
    pub bytes: usize,
}

impl StoredSegment {
    pub(crate) fn len(&self) -> usize {
        self.records.all() as usize
    }
}

/// How much of a file has been ingested.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FileMark {
    /// A hash of its first record, which growing does not change.
    pub head: u64,
    /// The bytes ingested, counted after decompression, and their hash.
    pub len: u64,
    pub hash: u128,
    /// Hashes of its first 64, 128, ... 4096 bytes, which tell an edited or cut copy from a new file.
    pub opening: Vec<u32>,
    /// The span of the hours that its records went to.
    pub hours: RangeInclusive<i64>,
    /// Hours whose records are not in the stream, having been deleted or too old. Another ingest adds them.
    pub gaps: Vec<RangeInclusive<i64>>,
    /// Whether a longer version has been ingested since.
    pub grown: bool,
}

/// How much of a Kafka partition has been ingested.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct KafkaMark {
    /// The first offset that has not.
    pub next: i64,
    /// The offset and hash of the last message, by which a recreated topic is noticed.
    pub last: i64,
    pub last_hash: u64,
}
