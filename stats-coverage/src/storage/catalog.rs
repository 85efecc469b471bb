//! The records that say what a stream holds: one root, which names a manifest per hour, which names the segments.

use std::collections::BTreeMap;

use super::marks::FileId;
use super::objects::{self, Generation, ObjectRef};
use crate::Counts;
use crate::limits::MAX_FEATURES;
use crate::segment::MAX_RECORDS;

/// The only value of a stream that ever changes, and only by compare-and-swap.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Root {
    pub generation: Generation,
    /// The ids of the latest commits, newest last. A writer whose swap got no answer looks for its own id here.
    pub commits: Vec<u64>,
    /// How many commits there have been.
    pub revision: u64,
    /// The list of feature names. A name is added before the segments that use its id are written.
    pub names: Option<ObjectRef>,
    /// How often ids of features have been freed. Segments that were coded before cannot be published afterwards.
    pub names_epoch: u64,
    /// One bit per feature that a published record or header has named.
    pub named: Vec<u64>,
    /// Whether an ingest has been published. Until then the stream does not show.
    pub published: bool,
    /// The hours that have records, by their start.
    pub hours: BTreeMap<i64, HourEntry>,
    /// The lists of ingested files. A file's mark is in the list that the low byte of its `head` selects.
    pub files: BTreeMap<u8, ObjectRef>,
    /// What users have chosen, by the location of a file or folder.
    pub overlaps: BTreeMap<String, Overlap>,
    /// How far Kafka has been read: by cluster and topic, then by partition. Followed pipes have a topic here too,
    /// whose marks hold the number and the time of their last publication.
    pub offsets: BTreeMap<String, BTreeMap<i32, KafkaMark>>,
    /// How long after their hour segments are dropped. `None` keeps them as long as the store does.
    pub keep_millis: Option<i64>,
    /// Objects that a commit has replaced, until they are known to be deleted.
    pub retired: Vec<ObjectRef>,
    /// Generations of the stream that were deleted, until all their objects are known to be gone.
    pub deleted_generations: Vec<Generation>,
    /// An object created before this second can no longer be published.
    pub fence: u64,
    /// Unpublished objects created before this second have been deleted.
    pub swept: u64,
}

impl Root {
    pub(crate) fn new(now_millis: i64) -> Self {
        let now = seconds(now_millis);
        Self {
            generation: Generation(objects::random()),
            commits: Vec::new(),
            revision: 0,
            names: None,
            names_epoch: 0,
            named: Vec::new(),
            published: false,
            hours: BTreeMap::new(),
            files: BTreeMap::new(),
            overlaps: BTreeMap::new(),
            offsets: BTreeMap::new(),
            keep_millis: None,
            retired: Vec::new(),
            deleted_generations: Vec::new(),
            fence: now,
            swept: now,
        }
    }

    /// Whether a writer could have produced its numbers. The checksum only shows that they were not changed afterwards.
    pub(crate) fn is_plausible(&self) -> bool {
        let lists = self.names.iter().chain(self.files.values()).chain(&self.retired);
        self.hours.iter().all(|(hour, entry)| entry.manifest.millis() == Some(*hour))
            && lists.copied().chain(self.hours.values().flat_map(HourEntry::objects)).all(|it| it.is_plausible())
    }

    /// The revision that the commit under way will have.
    pub(crate) fn next_revision(&self) -> u64 {
        self.revision.saturating_add(1)
    }
}

/// What new files do to the records of earlier ones in the same hours, where the records themselves cannot tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    /// They take their place, as after a rerun.
    Replace,
    /// They count as well, as when files are deleted once they have been ingested.
    Add,
}

impl std::str::FromStr for Overlap {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "replace" => Ok(Self::Replace),
            "add" => Ok(Self::Add),
            _ => Err("expected replace or add".into()),
        }
    }
}

pub(crate) fn seconds(millis: i64) -> u64 {
    millis.max(0).cast_unsigned() / 1000
}

/// What upkeep needs to know about an hour without reading its manifest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct HourEntry {
    pub manifest: ObjectRef,
    /// An hour of format 1 has none until it next changes.
    pub ledger: Option<ObjectRef>,
    /// The revision that gave it its first records, or 0 in format 1.
    pub born: u64,
    pub has_segments: bool,
    /// Whether compaction has nothing to do.
    pub is_compacted: bool,
    /// The store's retention when the hour was written. The hour may expire after that long, even if the retention has
    /// been raised since.
    pub ttl_seconds: u64,
}

impl HourEntry {
    pub(crate) fn objects(&self) -> impl Iterator<Item = ObjectRef> + use<> {
        [self.manifest].into_iter().chain(self.ledger)
    }

    pub(crate) fn may_have_expired(&self, now_millis: i64) -> bool {
        self.manifest.millis().is_some_and(|hour| seconds(hour).saturating_add(self.ttl_seconds) <= seconds(now_millis))
    }
}

/// The buckets of one hour, by experiment.
pub(crate) type Manifest = BTreeMap<String, HourBucket>;

/// The records of one experiment in one hour.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct HourBucket {
    pub records: Counts,
    /// Objects whose counters add up to the bucket's.
    pub counters: Vec<ObjectRef>,
    pub segments: Vec<SegmentRef>,
}

impl HourBucket {
    /// Whether every record is still in a segment, so that combinations can be counted.
    pub(crate) fn is_complete(&self) -> bool {
        self.segments.iter().map(|segment| segment.records.all()).sum::<u64>() == self.records.all()
    }

    /// As [`Root::is_plausible`].
    pub(crate) fn is_plausible(&self) -> bool {
        let is_plausible = |segment: &SegmentRef| {
            segment.width <= MAX_FEATURES.div_ceil(64)
                && (1..=MAX_RECORDS).contains(&segment.len())
                && u32::try_from(segment.bytes).is_ok()
        };
        self.records.all() < 1 << 48
            && self.segments.iter().map(|segment| segment.records).sum::<Counts>().is_within(&self.records)
            && self.segments.iter().all(is_plausible)
            && self.objects().all(|object| object.is_plausible())
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.records += other.records;
        self.counters.extend(other.counters);
        self.segments.extend(other.segments);
    }

    pub(crate) fn objects(&self) -> impl Iterator<Item = ObjectRef> {
        self.counters.iter().copied().chain(self.segments.iter().flat_map(SegmentRef::objects))
    }
}

/// Where a segment is stored, and how large it is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SegmentRef {
    pub pages: ObjectRef,
    pub records: Counts,
    /// How many 64-bit words a record needs to have one bit for each feature.
    pub width: usize,
    pub bytes: usize,
    pub owners: OwnersRef,
}

/// Which files a segment's records came from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum OwnersRef {
    One(FileId),
    /// The object tells the file of each record.
    Several(ObjectRef),
}

impl SegmentRef {
    pub(crate) fn len(&self) -> usize {
        self.records.all() as usize
    }

    pub(crate) fn owners_object(&self) -> Option<ObjectRef> {
        if let OwnersRef::Several(object) = self.owners { Some(object) } else { None }
    }

    pub(crate) fn objects(&self) -> impl Iterator<Item = ObjectRef> + use<> {
        [self.pages].into_iter().chain(self.owners_object())
    }
}

/// How much of a Kafka partition has been ingested.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct KafkaMark {
    /// The first offset that has not been ingested.
    pub next: i64,
    /// The offset of the last message that was ingested.
    pub last: i64,
    /// That message's hash. Another message at the same offset means that the topic was recreated.
    pub last_hash: u64,
}
