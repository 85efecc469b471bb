//! The sorted index of each dataset's rows, which gives listings without a table scan.
//!
//! An entry is written before its row, so every row has one. An entry may outlive its row, so a listing checks each
//! entry and removes those whose row is empty.
//!
//! That removal cannot race with a writer. A writer rewrites any entry that it has not written itself in the last ten
//! minutes, and a listing removes only entries whose stamp is hours old.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::layout::{Address, INTERNAL_DATASET, Month, prefix_scan};
use super::operation::Operation;
use crate::backend::{IndexEntry, IndexScan, Span, Write};
use crate::{Error, HOUR_MILLIS, Result};

/// An entry may be removed at this age. It is far longer than a writer trusts one, to allow for slow writes and for
/// clocks that disagree.
const REMOVABLE_MILLIS: i64 = 2 * HOUR_MILLIS;
/// A range of up to this many months is read without asking the index. For a longer one it is cheaper to ask which
/// months exist.
const MOST_BLIND_MONTHS: usize = 16;
const SCAN_PAGE: usize = 2000;

impl Operation<'_> {
    /// Makes sure that these addresses, and their datasets, are in the index. Returns the failures by dataset.
    pub(super) async fn index(&self, addresses: &[&Address]) -> HashMap<Arc<str>, Error> {
        let stamp = self.terms.now;
        let missing = self.session.indexed.missing(addresses, stamp);
        let write = |(dataset, addresses): (&Arc<str>, &Vec<Address>)| {
            let names: BTreeSet<_> = addresses.iter().map(Address::index_name).collect();
            Write::Index(dataset.clone(), names.into_iter().map(|name| IndexEntry { name, stamp }).collect())
        };
        let results = self.driver.write(missing.iter().map(write).collect(), &self.terms).await;
        let mut errors = HashMap::new();
        for ((dataset, written), result) in missing.into_iter().zip(results) {
            match result {
                Ok(()) => self.session.indexed.remember(&written, stamp),
                Err(error) if &*dataset == INTERNAL_DATASET => {
                    errors.extend(addresses.iter().map(|address| (address.dataset.clone(), error.clone())));
                }
                Err(error) => drop(errors.insert(dataset, error)),
            }
        }
        errors
    }

    /// Removes entries whose rows were just found empty, except for those that a writer may still be relying on.
    pub(super) async fn unindex(&self, dataset: &Arc<str>, entries: Vec<IndexEntry>) {
        let removable = entries.into_iter().filter(|entry| self.terms.confirmed - entry.stamp > REMOVABLE_MILLIS);
        // A failure is ignored, because a client with read-only credentials must still be able to list.
        self.driver.write(removable.map(|entry| Write::Unindex(dataset.clone(), entry)).collect(), &self.terms).await;
    }

    /// Reads the next page of `scan`, and moves `scan` past it. `None` when there is nothing left to read.
    pub(super) async fn next_entries(&self, scan: &mut Option<IndexScan>) -> Result<Option<Vec<IndexEntry>>> {
        let Some(current) = scan.take() else { return Ok(None) };
        let entries = self.driver.scan(&current).await?;
        if let Some(last) = entries.last().filter(|_| entries.len() >= current.limit) {
            *scan = Some(IndexScan { from: [&last.name[..], &[0]].concat().into(), ..current });
        }
        Ok(Some(entries))
    }

    /// Like [`Self::next_entries`], with the address that each entry stands for.
    pub(super) async fn next_page(&self, scan: &mut Option<IndexScan>) -> Result<Option<Vec<(Address, IndexEntry)>>> {
        let Some(dataset) = scan.as_ref().map(|scan| scan.dataset.clone()) else { return Ok(None) };
        let placed = |entry: IndexEntry| Ok((Address::from_index_name(&dataset, &entry.name)?, entry));
        self.next_entries(scan).await?.map(|entries| entries.into_iter().map(placed).collect()).transpose()
    }

    async fn all_addresses(&self, mut scan: Option<IndexScan>) -> Result<Vec<Address>> {
        let mut addresses = Vec::new();
        while let Some(page) = self.next_page(&mut scan).await? {
            addresses.extend(page.into_iter().map(|(address, _)| address));
        }
        Ok(addresses)
    }

    /// Every dataset that has ever been written to, in order.
    pub(super) async fn known_datasets(&self) -> Result<Vec<String>> {
        let addresses = self.all_addresses(prefix_scan(INTERNAL_DATASET, &[], None, SCAN_PAGE)).await?;
        addresses.into_iter().map(|address| String::from_utf8(address.key.into()).map_err(Error::corrupt)).collect()
    }

    /// For each key, the months of its span that may have cells, oldest first.
    pub(super) async fn months(&self, keys: &[(&Address, Span)]) -> Vec<Result<Arc<[Month]>>> {
        let mut months = Vec::with_capacity(keys.len());
        let mut wide = Vec::new();
        let mut scans = Vec::new();
        for run in keys.chunk_by(|a, b| a.1 == b.1) {
            let covered: Arc<[_]> = Month::covering(run[0].1).collect();
            for (key, _) in run {
                if covered.len() > MOST_BLIND_MONTHS {
                    wide.push((months.len(), covered.clone()));
                    scans.push(self.all_addresses(Some(key.key_scan(SCAN_PAGE))));
                }
                months.push(Ok(covered.clone()));
            }
        }
        for ((at, covered), addresses) in wide.into_iter().zip(self.driver.each(scans).await) {
            let is_wanted = |month: &Month| covered.binary_search(month).is_ok();
            months[at] = addresses
                .map(|addresses| addresses.iter().filter_map(|address| address.month).filter(is_wanted).collect());
        }
        months
    }
}
