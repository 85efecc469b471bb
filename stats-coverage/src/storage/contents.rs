//! Reading the counters and pages that a manifest names.
//!
//! A result of `None` means that one of them is gone, most often because a commit has retired it.

use std::collections::BTreeMap;

use kvstore_api::KVStore;
use stats_core::{Envelope, Result};

use super::catalog::{Manifest, OwnersRef, Root, SegmentRef};
use super::objects::{self, Generation, ObjectRef};
use crate::counts::{Counters, FeatureId};
use crate::segment::{self, Owners, ReadPages, RecordRows, page_of};
use crate::{cpu, formats};

/// How many objects are held in memory at once only to look at their versions.
const VERSIONS_AT_ONCE: usize = 128;

/// The sum of each group of counters.
pub(crate) async fn read_counters(
    store: &dyn KVStore,
    generation: Generation,
    groups: &[&[ObjectRef]],
) -> Result<Option<Vec<Counters>>> {
    let parts: Vec<_> = groups.concat().into_iter().map(|object| (object, 0)).collect();
    let Some(values) = objects::get(store, generation, &parts).await?.into_iter().collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    let mut counters = values.iter().map(|bytes| formats::counters::decode(bytes));
    let sum = |group: &&[ObjectRef]| {
        counters.by_ref().take(group.len()).try_fold(Counters::default(), |sum, part| Ok(sum.plus(part?)))
    };
    groups.iter().map(sum).collect::<Result<_>>().map(Some)
}

/// The pages that are needed to decode `features` in each segment. Without `features`, all pages are read.
pub(crate) async fn read_pages(
    store: &dyn KVStore,
    generation: Generation,
    segments: &[SegmentRef],
    features: Option<&[FeatureId]>,
) -> Result<Option<Vec<ReadPages>>> {
    let mut read: Vec<_> = segments.iter().map(|_| ReadPages::default()).collect();
    let mut requested = foldhash::HashSet::default();
    // A bitmap may be stored as its difference from a leader. Only its own page tells, so leaders take a second read.
    for leaders in [false, true] {
        let mut wanted = Vec::new();
        for (index, segment) in segments.iter().enumerate() {
            let count = segment.pages.parts;
            let needed = |feature: &FeatureId| if leaders { read[index].leader_of(*feature) } else { Some(*feature) };
            let pages: Vec<u32> = match features {
                Some(features) => features.iter().filter_map(needed).map(|feature| page_of(feature, count)).collect(),
                None => (0..count).collect(),
            };
            wanted.extend(pages.into_iter().map(|page| (index, page)).filter(|page| requested.insert(*page)));
        }
        let parts: Vec<_> = wanted.iter().map(|(index, page)| (segments[*index].pages, *page)).collect();
        for ((index, _), page) in wanted.into_iter().zip(objects::get(store, generation, &parts).await?) {
            let Some(page) = page else { return Ok(None) };
            read[index].add(&page)?;
        }
    }
    Ok(Some(read))
}

/// The file that each record of each segment came from.
pub(crate) async fn read_owners(
    store: &dyn KVStore,
    generation: Generation,
    segments: &[SegmentRef],
) -> Result<Option<Vec<Owners>>> {
    let parts: Vec<_> = segments.iter().filter_map(SegmentRef::owners_object).flat_map(ObjectRef::all_parts).collect();
    let Some(values) = objects::get(store, generation, &parts).await?.into_iter().collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    let mut values = values.into_iter();
    let decode = |segment: &SegmentRef| match segment.owners {
        OwnersRef::One(file) => Ok(Owners::one(file)),
        OwnersRef::Several(object) => {
            Owners::decode(&values.by_ref().take(object.parts as usize).collect::<Vec<_>>(), segment.len())
        }
    };
    segments.iter().map(decode).collect::<Result<_>>().map(Some)
}

/// All the records of `segments`, with their owners.
pub(crate) async fn read_rows(
    store: &dyn KVStore,
    generation: Generation,
    segments: &[SegmentRef],
) -> Result<Option<RecordRows>> {
    let Some(pages) = read_pages(store, generation, segments, None).await? else { return Ok(None) };
    let Some(owners) = read_owners(store, generation, segments).await? else { return Ok(None) };
    let segments = segments.to_vec();
    let width = segments.iter().map(|segment| segment.width).max().unwrap_or(0);
    let decode = move || {
        let mut rows = RecordRows::with_capacity(width, segments.iter().map(SegmentRef::len).sum());
        for ((pages, owners), segment) in pages.into_iter().zip(owners).zip(segments) {
            if pages.features().any(|feature| feature as usize >= 64 * width) {
                return Err(formats::page::ENVELOPE.damaged("a segment has more features than its manifest says"));
            }
            rows.owners.append(rows.len(), owners, segment.len());
            segment::decode_into(&mut rows, &pages, segment.records);
        }
        Ok(Some(rows))
    };
    cpu::run(decode).await
}

/// Fails if a newer release wrote anything of the hours that have been read. It is called before they are deleted.
pub(crate) async fn refuse_newer_contents(
    store: &dyn KVStore,
    root: &Root,
    hours: &BTreeMap<i64, Manifest>,
) -> Result<()> {
    let ledgers = hours.keys().filter_map(|hour| root.hours.get(hour)?.ledger);
    let mut contents: Vec<_> = ledgers.map(|ledger| (ledger, formats::ledger::ENVELOPE)).collect();
    for bucket in hours.values().flat_map(Manifest::values) {
        let owners = bucket.segments.iter().filter_map(SegmentRef::owners_object);
        contents.extend(owners.map(|owners| (owners, formats::owners::ENVELOPE)));
        contents.extend(bucket.counters.iter().map(|counters| (*counters, formats::counters::ENVELOPE)));
        contents.extend(bucket.segments.iter().map(|segment| (segment.pages, formats::page::ENVELOPE)));
    }
    refuse_newer(store, root.generation, &contents).await
}

/// Fails if a newer release wrote the list of features or a list of files. It is called before they are deleted.
pub(crate) async fn refuse_newer_lists(store: &dyn KVStore, root: &Root) -> Result<()> {
    let mut lists: Vec<_> = root.files.values().map(|files| (*files, formats::lists::FILES)).collect();
    lists.extend(root.names.map(|names| (names, formats::lists::FEATURES)));
    refuse_newer(store, root.generation, &lists).await
}

/// All parts of an object are written by one release, so the first speaks for the others.
async fn refuse_newer(store: &dyn KVStore, generation: Generation, all: &[(ObjectRef, Envelope)]) -> Result<()> {
    for some in all.chunks(VERSIONS_AT_ONCE) {
        let first_parts: Vec<_> = some.iter().map(|(object, _)| (*object, 0)).collect();
        for ((_, envelope), bytes) in some.iter().zip(objects::get(store, generation, &first_parts).await?) {
            if let Some(bytes) = bytes {
                formats::versions::refuse_newer(*envelope, &bytes)?;
            }
        }
    }
    Ok(())
}
