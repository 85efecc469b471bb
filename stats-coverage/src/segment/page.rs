//! Dealing a segment's bitmaps out to pages. A page is one stored value.
//!
//! A feature's page is its id modulo the number of pages, so no directory is needed. A small segment has a single page,
//! and a large one has a page for each feature.

use foldhash::HashMap;
use kvstore_api::Bytes;
use stats_core::Result;

use super::bitmap::CodedBitmap;
use crate::counts::FeatureId;
use crate::formats;

/// A store reads about this much in the time that it takes to find a key, so smaller pages would gain nothing.
const PAGE_BYTES: usize = 3 << 10;

pub(crate) fn page_of(feature: FeatureId, pages: u32) -> u32 {
    feature % pages
}

pub(super) fn paginate(bitmaps: &[(FeatureId, CodedBitmap)]) -> Vec<Bytes> {
    let bytes: usize = bitmaps.iter().map(|(_, bitmap)| bitmap.bytes.len()).sum();
    let features = bitmaps.iter().map(|(feature, _)| feature + 1).max().unwrap_or(1);
    let count = ((bytes / PAGE_BYTES) as u32).clamp(1, features);
    let mut pages = vec![Vec::new(); count as usize];
    for bitmap in bitmaps {
        pages[page_of(bitmap.0, count) as usize].push(bitmap);
    }
    pages.iter().map(|page| formats::page::encode(page)).collect()
}

/// The bitmaps of those pages of one segment that have been read.
#[derive(Debug, Default)]
pub(crate) struct ReadPages {
    bitmaps: HashMap<FeatureId, CodedBitmap>,
}

impl ReadPages {
    pub(crate) fn add(&mut self, page: &Bytes) -> Result<()> {
        self.bitmaps.extend(formats::page::decode(page)?);
        Ok(())
    }

    /// The other feature whose page is needed to decode this one.
    pub(crate) fn leader_of(&self, feature: FeatureId) -> Option<FeatureId> {
        self.bitmaps.get(&feature)?.leader()
    }

    pub(crate) fn features(&self) -> impl Iterator<Item = FeatureId> {
        self.bitmaps.keys().copied()
    }

    /// Writes a feature's bitmap over `out`. Its page, and its leader's, must have been added.
    pub(crate) fn decode(&self, feature: FeatureId, records: usize, out: &mut [u64]) {
        for feature in self.leader_of(feature).into_iter().chain([feature]) {
            match self.bitmaps.get(&feature) {
                Some(bitmap) => bitmap.decode(records, out),
                None => out.fill(0),
            }
        }
    }
}
