//! Reading the counters and pages that a manifest names. `None` means that one of them is gone.

use kvstore_api::KVStore;
use stats_core::Result;

use super::{Life, Object, StoredSegment, objects};
use crate::counts::{Counters, FeatureId};
use crate::format;
use crate::segment::{ReadPages, page_of};

/// The sum of each group of counters.
pub(crate) async fn read_counters(
    store: &dyn KVStore,
    life: Life,
    groups: &[&[Object]],
) -> Result<Option<Vec<Counters>>> {
    let parts: Vec<_> = groups.concat().into_iter().map(|object| (object, 0)).collect();
    let Some(values) = objects::get(store, life, &parts).await?.into_iter().collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    let mut counters = values.iter().map(|bytes| format::open(bytes));
    let sum = |group: &&[Object]| {
        counters.by_ref().take(group.len()).try_fold(Counters::default(), |sum, part| Ok(sum.plus(part?)))
    };
    groups.iter().map(sum).collect::<Result<_>>().map(Some)
}

/// Each segment's pages for `features` and for the features that they are differences from; for `None`, all pages.
pub(crate) async fn read_pages(
    store: &dyn KVStore,
    life: Life,
    segments: &[StoredSegment],
    features: Option<&[FeatureId]>,
) -> Result<Option<Vec<ReadPages>>> {
    let mut read: Vec<_> = segments.iter().map(|_| ReadPages::default()).collect();
    let mut requested = foldhash::HashSet::default();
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
        for ((index, _), page) in wanted.into_iter().zip(objects::get(store, life, &parts).await?) {
            let Some(page) = page else { return Ok(None) };
            read[index].add(&page)?;
        }
    }
    Ok(Some(read))
}
