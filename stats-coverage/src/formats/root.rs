//! A stream's root, with its Kafka offsets.

use std::collections::BTreeMap;

use kvstore_api::Bytes;
use serde::{Deserialize, Serialize};
use stats_core::{Envelope, Result};

use super::common::{ObjectV1, convert};
use crate::storage::{Generation, HourEntry, KafkaMark, Overlap, Root};

pub(crate) const ENVELOPE: Envelope = Envelope::checksummed("stream root", 2);

#[derive(Serialize, Deserialize)]
struct RootV1 {
    generation: u64,
    commits: Vec<u64>,
    names: Option<ObjectV1>,
    named: Vec<u64>,
    published: bool,
    hours: Vec<(i64, HourEntryV1)>,
    files: Vec<(u8, ObjectV1)>,
    offsets: BTreeMap<String, Vec<(i32, KafkaMarkV1)>>,
    keep_millis: Option<i64>,
    retired: Vec<ObjectV1>,
    deleted_generations: Vec<u64>,
    fence: u64,
    swept: u64,
}

/// Version 2 is a [`RootV1`] followed by this.
#[derive(Default, Serialize, Deserialize)]
struct AdditionsV2 {
    revision: u64,
    names_epoch: u64,
    /// For each hour in turn, its ledger and the revision of its birth.
    hours: Vec<(Option<ObjectV1>, u64)>,
    /// Each location, and whether its new files replace.
    overlaps: Vec<(String, bool)>,
}

#[derive(Serialize, Deserialize)]
struct HourEntryV1 {
    manifest: ObjectV1,
    has_segments: bool,
    is_compacted: bool,
    ttl_seconds: u64,
}

#[derive(Serialize, Deserialize)]
struct KafkaMarkV1 {
    next: i64,
    last: i64,
    last_hash: u64,
}

pub(crate) fn encode(root: &Root) -> Bytes {
    let additions = AdditionsV2 {
        revision: root.revision,
        names_epoch: root.names_epoch,
        hours: root.hours.values().map(|entry| (entry.ledger.map(ObjectV1::from), entry.born)).collect(),
        overlaps: root.overlaps.iter().map(|(at, choice)| (at.clone(), *choice == Overlap::Replace)).collect(),
    };
    let first = RootV1 {
        generation: root.generation.0,
        commits: root.commits.clone(),
        names: root.names.map(ObjectV1::from),
        named: root.named.clone(),
        published: root.published,
        hours: to_pairs(&root.hours),
        files: to_pairs(&root.files),
        offsets: root.offsets.iter().map(|(topic, marks)| (topic.clone(), to_pairs(marks))).collect(),
        keep_millis: root.keep_millis,
        retired: convert(root.retired.clone()),
        deleted_generations: root.deleted_generations.iter().map(|generation| generation.0).collect(),
        fence: root.fence,
        swept: root.swept,
    };
    ENVELOPE.seal(&(first, additions))
}

pub(crate) fn decode(bytes: &[u8]) -> Result<Root> {
    let body = ENVELOPE.open(bytes)?;
    let (stored, additions): (RootV1, AdditionsV2) = match body.version {
        1 => (body.decode()?, AdditionsV2::default()),
        _ => body.decode()?,
    };
    let mut hours: BTreeMap<i64, HourEntry> = to_map(stored.hours);
    for (entry, (ledger, born)) in hours.values_mut().zip(additions.hours) {
        *entry = HourEntry { ledger: ledger.map(Into::into), born, ..*entry };
    }
    let choice = |(at, replaces)| (at, if replaces { Overlap::Replace } else { Overlap::Add });
    Ok(Root {
        revision: additions.revision,
        names_epoch: additions.names_epoch,
        overlaps: additions.overlaps.into_iter().map(choice).collect(),
        generation: Generation(stored.generation),
        commits: stored.commits,
        names: stored.names.map(Into::into),
        named: stored.named,
        published: stored.published,
        hours,
        files: to_map(stored.files),
        offsets: stored.offsets.into_iter().map(|(topic, marks)| (topic, to_map(marks))).collect(),
        keep_millis: stored.keep_millis,
        retired: convert(stored.retired),
        deleted_generations: stored.deleted_generations.into_iter().map(Generation).collect(),
        fence: stored.fence,
        swept: stored.swept,
    })
}

fn to_pairs<K: Copy, V: Copy, Stored: From<V>>(map: &BTreeMap<K, V>) -> Vec<(K, Stored)> {
    map.iter().map(|(key, value)| (*key, Stored::from(*value))).collect()
}

fn to_map<K: Ord, V: From<Stored>, Stored>(pairs: Vec<(K, Stored)>) -> BTreeMap<K, V> {
    pairs.into_iter().map(|(key, stored)| (key, V::from(stored))).collect()
}

impl From<HourEntry> for HourEntryV1 {
    fn from(HourEntry { manifest, has_segments, is_compacted, ttl_seconds, .. }: HourEntry) -> Self {
        Self { manifest: manifest.into(), has_segments, is_compacted, ttl_seconds }
    }
}

impl From<HourEntryV1> for HourEntry {
    fn from(HourEntryV1 { manifest, has_segments, is_compacted, ttl_seconds }: HourEntryV1) -> Self {
        Self { manifest: manifest.into(), ledger: None, born: 0, has_segments, is_compacted, ttl_seconds }
    }
}

impl From<KafkaMark> for KafkaMarkV1 {
    fn from(KafkaMark { next, last, last_hash }: KafkaMark) -> Self {
        Self { next, last, last_hash }
    }
}

impl From<KafkaMarkV1> for KafkaMark {
    fn from(KafkaMarkV1 { next, last, last_hash }: KafkaMarkV1) -> Self {
        Self { next, last, last_hash }
    }
}
