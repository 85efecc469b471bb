//! Reading the counters and pages that a manifest names.
//!
//! A result of `None` means that one of them is gone, most often because a commit has retired it.

use kvstore_api::KVStore;
use stats_core::{Envelope, Result};

use super::catalog::{HourBucket, Root, SegmentRef};
use super::objects::{self, Generation, ObjectRef};
use crate::counts::{Counters, FeatureId};
use crate::formats;
use crate::segment::{ReadPages, page_of};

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

/// Fails if a newer release wrote any counters or segment of `buckets`. It is called before they are deleted.
pub(crate) async fn refuse_newer_contents(
    store: &dyn KVStore,
    generation: Generation,
    buckets: Vec<&HourBucket>,
) -> Result<()> {
    let mut contents = Vec::new();
    for bucket in buckets {
        contents.extend(bucket.counters.iter().map(|counters| (*counters, formats::counters::ENVELOPE)));
        contents.extend(bucket.segments.iter().map(|segment| (segment.pages, formats::page::ENVELOPE)));
    }
    refuse_newer(store, generation, &contents).await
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
