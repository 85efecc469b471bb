//! A page is one stored value: the columns of the features whose ids leave the same remainder.
//! Small segments thus need few values, large ones get one per feature, and neither needs a directory.

use foldhash::HashMap;
use kvstore_api::Bytes;
use serde::{Deserialize, Serialize, Serializer};
use stats_core::Result;

use super::column::{Column, Marks, Packing};
use crate::counts::FeatureId;
use crate::format;

/// About what a store reads in the time it takes to find a key.
const PAGE_BYTES: usize = 3 << 10;

#[derive(Serialize, Deserialize)]
struct Entry<'a> {
    feature: FeatureId,
    marks: Marks,
    packing: Packing,
    #[serde(serialize_with = "as_bytes")]
    bytes: &'a [u8],
}

fn as_bytes<S: Serializer>(bytes: &&[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

pub(crate) fn page_of(feature: FeatureId, pages: u32) -> u32 {
    feature % pages
}

pub(super) fn paginate(columns: &[(FeatureId, Column)]) -> Vec<Bytes> {
    let bytes: usize = columns.iter().map(|(_, column)| column.bytes.len()).sum();
    let features = columns.iter().map(|(feature, _)| feature + 1).max().unwrap_or(1);
    let count = ((bytes / PAGE_BYTES) as u32).clamp(1, features);
    let mut pages: Vec<Vec<Entry>> = (0..count).map(|_| Vec::new()).collect();
    for (feature, Column { marks, packing, bytes }) in columns {
        let entry = Entry { feature: *feature, marks: *marks, packing: *packing, bytes };
        pages[page_of(*feature, count) as usize].push(entry);
    }
    pages.iter().map(format::seal).collect()
}

/// The columns of those pages of one segment that have been read.
#[derive(Debug, Default)]
pub(crate) struct ReadPages {
    columns: HashMap<FeatureId, Column>,
}

impl ReadPages {
    pub(crate) fn add(&mut self, page: &Bytes) -> Result<()> {
        let entries: Vec<Entry> = format::open(page)?;
        self.columns.extend(entries.into_iter().map(|Entry { feature, marks, packing, bytes }| {
            (feature, Column { marks, packing, bytes: page.slice_ref(bytes) })
        }));
        Ok(())
    }

    /// The other feature whose page is needed to decode this one.
    pub(crate) fn leader_of(&self, feature: FeatureId) -> Option<FeatureId> {
        self.columns.get(&feature)?.leader()
    }

    pub(crate) fn features(&self) -> impl Iterator<Item = FeatureId> {
        self.columns.keys().copied()
    }

    /// Writes a feature's bitmap over `out`. Its page, and its leader's, must have been added.
    pub(crate) fn decode(&self, feature: FeatureId, records: usize, out: &mut [u64]) {
        for feature in self.leader_of(feature).into_iter().chain([feature]) {
            match self.columns.get(&feature) {
                Some(column) => column.decode(records, out),
                None => out.fill(0),
            }
        }
    }
}
