//! Listing keys and datasets.
//!
//! The index only says which rows may exist, so each key is confirmed by finding something live in one of its rows.

use bytes::Bytes;
use futures::future::join;

use super::layout::{Address, prefix_scan};
use super::operation::Operation;
use crate::backend::{IndexEntry, RowRead};
use crate::limits::{check_dataset, check_key_length};
use crate::{Error, ListPage, ListRequest, MAX_PAGE_KEYS, Result};

const SMALLEST_SCAN: usize = 8;
const LARGEST_SCAN: usize = 4000;

#[derive(Clone, Copy, PartialEq)]
enum RowState {
    Live,
    Expired,
    Empty,
}

impl Operation<'_> {
    pub(super) async fn list(&self, request: ListRequest) -> Result<ListPage> {
        let ListRequest { dataset, prefix, start_after, limit } = request;
        check_dataset(&dataset)?;
        check_key_length(&prefix)?;
        check_key_length(start_after.as_deref().unwrap_or_default())?;
        if !(1..=MAX_PAGE_KEYS).contains(&limit) {
            return Err(Error::invalid(format!("a page holds between 1 and {MAX_PAGE_KEYS} keys, not {limit}")));
        }
        let mut scan =
            prefix_scan(&dataset, &prefix, start_after.as_deref(), (limit + 1).clamp(SMALLEST_SCAN, LARGEST_SCAN));
        let mut keys = Vec::new();
        // One key more than asked for shows whether another page follows.
        while keys.len() <= limit
            && let Some(entries) = self.next_page(&mut scan).await?
        {
            keys.extend(self.live_keys(&entries).await?);
            keys.dedup();
            scan.iter_mut().for_each(|scan| scan.limit = (2 * scan.limit).min(LARGEST_SCAN));
        }
        let next = (keys.len() > limit).then(|| keys[limit - 1].clone());
        keys.truncate(limit);
        Ok(ListPage { keys, next })
    }

    pub(super) async fn datasets(&self) -> Result<Vec<String>> {
        let known = self.known_datasets().await?;
        let firsts =
            known.iter().map(|name| self.list(ListRequest { limit: 1, ..ListRequest::new(name, "") })).collect();
        let firsts = self.driver.each(firsts).await.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(known.into_iter().zip(firsts).filter(|(_, page)| !page.keys.is_empty()).map(|(name, _)| name).collect())
    }

    /// The keys among these entries that have something live. A key's newest row usually settles it.
    async fn live_keys(&self, entries: &[(Address, IndexEntry)]) -> Result<Vec<Bytes>> {
        let by_key: Vec<_> = entries.chunk_by(|a, b| a.0.key == b.0.key).collect();
        let newest = self.keys_with_live_rows(by_key.iter().filter_map(|rows| rows.last()).collect()).await?;
        let unsettled = by_key.iter().filter(|rows| newest.binary_search(&rows[0].0.key).is_err());
        let older = self.keys_with_live_rows(unsettled.flat_map(|rows| &rows[..rows.len() - 1]).collect()).await?;
        let mut keys = [newest, older].concat();
        keys.sort_unstable();
        Ok(keys)
    }

    /// The keys of those entries whose rows have something live, in order. Entries of empty rows are pruned.
    async fn keys_with_live_rows(&self, entries: Vec<&(Address, IndexEntry)>) -> Result<Vec<Bytes>> {
        let (timed, plain): (Vec<_>, Vec<_>) = entries.into_iter().partition(|(address, _)| address.month.is_some());
        let reads: Vec<_> = timed.iter().map(|(address, _)| RowRead::newest(address.row(), 1)).collect();
        let rows: Vec<_> = plain.iter().map(|(address, _)| address.row()).collect();
        let (newest, values) = join(self.driver.read(&reads), self.driver.read_plain(&rows)).await;

        let oldest_live = *self.terms.retention.window(self.terms.now).start();
        let age = |millis| if millis >= oldest_live { RowState::Live } else { RowState::Expired };
        let of_rows =
            newest.into_iter().map(|cells| Ok(cells?.first().map_or(RowState::Empty, |cell| age(cell.millis))));
        let of_values = values.into_iter().map(|value| Ok(value?.map_or(RowState::Empty, |_| RowState::Live)));
        let contents = of_rows.chain(of_values).collect::<Result<Vec<_>>>()?;

        let having = |content| timed.iter().chain(&plain).zip(&contents).filter(move |(_, c)| **c == content);
        let mut keys: Vec<_> = having(RowState::Live).map(|((address, _), _)| address.key.clone()).collect();
        keys.sort_unstable();
        let empty: Vec<_> = having(RowState::Empty).map(|((_, entry), _)| entry.clone()).collect();
        if let Some((address, _)) = timed.first().or(plain.first()) {
            self.unindex(&address.dataset, empty).await;
        }
        Ok(keys)
    }
}
