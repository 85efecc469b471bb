use bytes::Bytes;
use futures::future::join;

use super::Operation;
use super::layout::{Place, prefix_scan};
use crate::backend::{IndexEntry, RowRead};
use crate::limits::{check_dataset, check_key_length};
use crate::{Error, ListPage, ListRequest, MAX_PAGE_KEYS, Result};

const SMALLEST_SCAN: usize = 8;
const LARGEST_SCAN: usize = 4000;

#[derive(Clone, Copy, PartialEq)]
enum Content {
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
    async fn live_keys(&self, entries: &[(Place, IndexEntry)]) -> Result<Vec<Bytes>> {
        let by_key: Vec<_> = entries.chunk_by(|a, b| a.0.key == b.0.key).collect();
        let newest = self.look_into(by_key.iter().filter_map(|rows| rows.last()).collect()).await?;
        let unsettled = by_key.iter().filter(|rows| newest.binary_search(&rows[0].0.key).is_err());
        let older = self.look_into(unsettled.flat_map(|rows| &rows[..rows.len() - 1]).collect()).await?;
        let mut keys = [newest, older].concat();
        keys.sort_unstable();
        Ok(keys)
    }

    /// The keys of those entries whose rows have something live, in order. Entries of empty rows are pruned.
    async fn look_into(&self, entries: Vec<&(Place, IndexEntry)>) -> Result<Vec<Bytes>> {
        let (timed, plain): (Vec<_>, Vec<_>) = entries.into_iter().partition(|(place, _)| place.month.is_some());
        let reads: Vec<_> = timed.iter().map(|(place, _)| RowRead::newest(place.row(), 1)).collect();
        let rows: Vec<_> = plain.iter().map(|(place, _)| place.row()).collect();
        let (newest, values) = join(self.driver.read(&reads), self.driver.read_plain(&rows)).await;

        let oldest_live = *self.terms.retention.window(self.terms.now).start();
        let age = |millis| if millis >= oldest_live { Content::Live } else { Content::Expired };
        let of_rows =
            newest.into_iter().map(|cells| Ok(cells?.first().map_or(Content::Empty, |cell| age(cell.millis))));
        let of_values = values.into_iter().map(|value| Ok(value?.map_or(Content::Empty, |_| Content::Live)));
        let contents = of_rows.chain(of_values).collect::<Result<Vec<_>>>()?;

        let having = |content| timed.iter().chain(&plain).zip(&contents).filter(move |(_, c)| **c == content);
        let mut keys: Vec<_> = having(Content::Live).map(|((place, _), _)| place.key.clone()).collect();
        keys.sort_unstable();
        let empty: Vec<_> = having(Content::Empty).map(|((_, entry), _)| entry.clone()).collect();
        if let Some((place, _)) = timed.first().or(plain.first()) {
            self.unindex(&place.dataset, empty).await;
        }
        Ok(keys)
    }
}
