//! The sorted index of each dataset's rows, which gives listings without a table scan.
//!
//! An entry is written before its row, so every row has one, but an entry may outlive its row. Listing checks each
//! entry and removes those with an empty row. That cannot race with a writer: a writer rewrites any entry that it has
//! not stamped within [`TRUSTED_MILLIS`], and only entries with a stamp much older than that are removed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::Operation;
use super::layout::{INTERNAL_DATASET, Month, Place, prefix_scan};
use crate::backend::{IndexEntry, IndexScan, Span, Write};
use crate::{Error, HOUR_MILLIS, Result};

const TRUSTED_MILLIS: i64 = HOUR_MILLIS / 6;
/// The margin over [`TRUSTED_MILLIS`] allows for slow writes and for clocks that disagree.
const REMOVABLE_MILLIS: i64 = 2 * HOUR_MILLIS;
const MOST_REMEMBERED: usize = 500_000;
/// Up to this many months are read blindly; for more, asking the index first is cheaper.
const MOST_BLIND_MONTHS: usize = 16;
const SCAN_PAGE: usize = 2000;

/// When this client last wrote the entry of each place, by its fingerprint.
#[derive(Debug, Default)]
pub(super) struct RecentlyIndexed(Mutex<foldhash::HashMap<u128, i64>>);

impl RecentlyIndexed {
    /// Those of `places`, and of their datasets, that have no entry to be trusted; by dataset.
    fn missing(&self, places: &[&Place], now: i64) -> BTreeMap<Arc<str>, Vec<Place>> {
        let (recent, mut missing) = (self.0.lock(), BTreeMap::<_, Vec<_>>::new());
        for run in places.chunk_by(|a, b| a.dataset == b.dataset) {
            let dataset = Place::plain(INTERNAL_DATASET, Bytes::copy_from_slice(run[0].dataset.as_bytes()));
            for place in run.iter().copied().chain([&dataset]) {
                if recent.get(&place.fingerprint()).is_none_or(|stamp| (now - stamp).abs() > TRUSTED_MILLIS) {
                    missing.entry(place.dataset.clone()).or_default().push(place.clone());
                }
            }
        }
        missing
    }

    fn remember(&self, places: &[Place], now: i64) {
        let mut recent = self.0.lock();
        if recent.len() > MOST_REMEMBERED {
            recent.clear();
        }
        recent.extend(places.iter().map(|place| (place.fingerprint(), now)));
    }
}

impl Operation<'_> {
    /// Makes sure that these places, and their datasets, are in the index. Gives the errors by dataset.
    pub(super) async fn index(&self, places: &[&Place]) -> HashMap<Arc<str>, Error> {
        let stamp = self.terms.now;
        let missing = self.session.indexed.missing(places, stamp);
        let write = |(dataset, places): (&Arc<str>, &Vec<Place>)| {
            let names: BTreeSet<_> = places.iter().map(Place::index_name).collect();
            Write::Index(dataset.clone(), names.into_iter().map(|name| IndexEntry { name, stamp }).collect())
        };
        let results = self.driver.write(missing.iter().map(write).collect(), &self.terms).await;
        let mut errors = HashMap::new();
        for ((dataset, written), result) in missing.into_iter().zip(results) {
            match result {
                Ok(()) => self.session.indexed.remember(&written, stamp),
                Err(error) if &*dataset == INTERNAL_DATASET => {
                    errors.extend(places.iter().map(|place| (place.dataset.clone(), error.clone())));
                }
                Err(error) => drop(errors.insert(dataset, error)),
            }
        }
        errors
    }

    /// Removes those of these entries, whose rows were just seen empty, that no writer can be relying on.
    pub(super) async fn unindex(&self, dataset: &Arc<str>, entries: Vec<IndexEntry>) {
        let removable = entries.into_iter().filter(|entry| self.terms.now - entry.stamp > REMOVABLE_MILLIS);
        // This is housekeeping, which a client that may only read cannot do.
        self.driver.write(removable.map(|entry| Write::Unindex(dataset.clone(), entry)).collect(), &self.terms).await;
    }

    /// Reads a page of `scan` and moves it on; `None` when it is used up.
    pub(super) async fn next_entries(&self, scan: &mut Option<IndexScan>) -> Result<Option<Vec<IndexEntry>>> {
        let Some(current) = scan.take() else { return Ok(None) };
        let entries = self.driver.scan(&current).await?;
        if let Some(last) = entries.last().filter(|_| entries.len() >= current.limit) {
            *scan = Some(IndexScan { from: [&last.name[..], &[0]].concat().into(), ..current });
        }
        Ok(Some(entries))
    }

    /// Like [`Self::next_entries`], with the place that each entry stands for.
    pub(super) async fn next_page(&self, scan: &mut Option<IndexScan>) -> Result<Option<Vec<(Place, IndexEntry)>>> {
        let Some(dataset) = scan.as_ref().map(|scan| scan.dataset.clone()) else { return Ok(None) };
        let placed = |entry: IndexEntry| Ok((Place::from_index_name(&dataset, &entry.name)?, entry));
        self.next_entries(scan).await?.map(|entries| entries.into_iter().map(placed).collect()).transpose()
    }

    async fn all_places(&self, mut scan: Option<IndexScan>) -> Result<Vec<Place>> {
        let mut places = Vec::new();
        while let Some(page) = self.next_page(&mut scan).await? {
            places.extend(page.into_iter().map(|(place, _)| place));
        }
        Ok(places)
    }

    /// Every dataset that has ever been written to, in order.
    pub(super) async fn known_datasets(&self) -> Result<Vec<String>> {
        let places = self.all_places(prefix_scan(INTERNAL_DATASET, &[], None, SCAN_PAGE)).await?;
        places.into_iter().map(|place| String::from_utf8(place.key.into()).map_err(Error::corrupt)).collect()
    }

    /// For each key, the months of its span that may have cells, oldest first.
    pub(super) async fn months(&self, keys: &[(&Place, Span)]) -> Vec<Result<Arc<[Month]>>> {
        let (mut months, mut wide, mut scans) = (Vec::with_capacity(keys.len()), Vec::new(), Vec::new());
        for run in keys.chunk_by(|a, b| a.1 == b.1) {
            let covered: Arc<[_]> = Month::covering(run[0].1).collect();
            for (key, _) in run {
                if covered.len() > MOST_BLIND_MONTHS {
                    wide.push((months.len(), covered.clone()));
                    scans.push(self.all_places(Some(key.key_scan(SCAN_PAGE))));
                }
                months.push(Ok(covered.clone()));
            }
        }
        for ((at, covered), places) in wide.into_iter().zip(self.driver.each(scans).await) {
            let is_wanted = |month: &Month| covered.binary_search(month).is_ok();
            months[at] = places.map(|places| places.iter().filter_map(|place| place.month).filter(is_wanted).collect());
        }
        months
    }
}
