//! The sorted index of each dataset's rows, which gives listings without a table scan.
//!
//! An entry is written before its row, so every row has one, but an entry may outlive its row. Listing checks each
//! entry and removes those with an empty row. That cannot race with a writer: a writer rewrites any entry that it has
//! not stamped within [`TRUSTED_MILLIS`], and only entries with a stamp much older than that are removed.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::Operation;
use super::layout::{INTERNAL_DATASET, Month, Place, prefix_scan};
use crate::backend::{IndexEntry, IndexScan, Span, Write};
use crate::{Error, HOUR_MILLIS, Result, lock};

const TRUSTED_MILLIS: i64 = HOUR_MILLIS / 6;
/// The margin over [`TRUSTED_MILLIS`] allows for slow writes and for clocks that disagree.
const REMOVABLE_MILLIS: i64 = 2 * HOUR_MILLIS;
const MOST_REMEMBERED: usize = 500_000;
/// Up to this many months are read blindly; for more, asking the index first is cheaper.
const MOST_BLIND_MONTHS: usize = 16;
const SCAN_PAGE: usize = 2000;

/// When this client last wrote each entry, by a hash of its dataset and name.
#[derive(Debug, Default)]
pub(super) struct RecentlyIndexed(Mutex<HashMap<u128, i64>>);

fn fingerprint(dataset: &str, name: &[u8]) -> u128 {
    xxh3_128_with_seed(name, xxh3_64(dataset.as_bytes()))
}

impl Operation<'_> {
    /// Makes sure that these places, and their datasets, are in the index. Gives the errors by dataset.
    pub(super) async fn index(&self, places: &[&Place]) -> HashMap<Arc<str>, Error> {
        let now = self.terms.now;
        let mut missing = BTreeMap::<Arc<str>, Vec<IndexEntry>>::new();
        {
            let recent = lock(&self.session.indexed.0);
            let mut note = |place: &Place| {
                let name = place.index_name();
                let stamp = recent.get(&fingerprint(&place.dataset, &name));
                let is_missing = stamp.is_none_or(|stamp| (now - stamp).abs() > TRUSTED_MILLIS);
                if is_missing {
                    missing.entry(place.dataset.clone()).or_default().push(IndexEntry { name, stamp: now });
                }
            };
            for run in places.chunk_by(|a, b| a.dataset == b.dataset) {
                note(&Place::plain(INTERNAL_DATASET, Bytes::copy_from_slice(run[0].dataset.as_bytes())));
                run.iter().copied().for_each(&mut note);
            }
        }
        for entries in missing.values_mut() {
            entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
            entries.dedup();
        }
        let writes = missing.iter().map(|(dataset, entries)| Write::Index(dataset.clone(), entries.clone())).collect();
        let results = self.driver.write(writes, &self.terms).await;

        let mut errors = HashMap::new();
        let mut recent = lock(&self.session.indexed.0);
        if recent.len() > MOST_REMEMBERED {
            recent.clear();
        }
        for ((dataset, entries), result) in missing.into_iter().zip(results) {
            match result {
                Ok(()) => recent.extend(entries.iter().map(|entry| (fingerprint(&dataset, &entry.name), now))),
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
    pub(super) async fn next_page(&self, scan: &mut Option<IndexScan>) -> Result<Option<Vec<(Place, IndexEntry)>>> {
        let Some(current) = scan.take() else { return Ok(None) };
        let entries = self.driver.scan(&current).await?;
        if let Some(last) = entries.last().filter(|_| entries.len() >= current.limit) {
            *scan = Some(IndexScan { from: [&last.name[..], &[0]].concat().into(), ..current.clone() });
        }
        let placed =
            entries.into_iter().map(|entry| Ok((Place::from_index_name(&current.dataset, &entry.name)?, entry)));
        placed.collect::<Result<_>>().map(Some)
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
    pub(super) async fn months(&self, keys: &[(Place, Span)]) -> Vec<Result<Vec<Month>>> {
        let is_wide = |span: Span| Month::covering(span).len() > MOST_BLIND_MONTHS;
        let wide = keys.iter().filter(|(_, span)| is_wide(*span));
        let scans = wide.map(|(key, _)| self.all_places(Some(key.key_scan(SCAN_PAGE)))).collect();
        let mut indexed = self.driver.each(scans).await.into_iter();
        let months_of = |(_, span): &(Place, Span)| match is_wide(*span).then(|| indexed.next()).flatten() {
            None => Ok(Month::covering(*span).collect()),
            Some(places) => {
                let wanted = Month::of(span.start)..=Month::of(span.end);
                Ok(places?.into_iter().filter_map(|place| place.month).filter(|month| wanted.contains(month)).collect())
            }
        };
        keys.iter().map(months_of).collect()
    }
}
