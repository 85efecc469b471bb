//! The chunks of large plain values, and the ledger that keeps track of them.
//!
//! These chunks never expire, so any that a dying writer leaves behind would stay for ever. Each set of chunks
//! therefore has an entry in its dataset's index, which is written before the chunks and removed after them. Later
//! writers of large values go through those entries, and remove the chunks that nothing points to.

use std::sync::Arc;

use bytes::{Buf, Bytes};

use super::large_values::Chunks;
use super::layout::Address;
use super::operation::Operation;
use crate::backend::{IndexEntry, IndexScan, Plain, Write};
use crate::kv_store::only;
use crate::{DAY_MILLIS, Error, Result, TimedValue};

/// Keeps the ledger's entries apart from those of keys.
const NAME_START: u8 = b'c';
/// Chunks of this age that nothing points to are abandoned.
const ABANDONED_MILLIS: i64 = DAY_MILLIS;
/// A writer does not use its chunks once they are this old, as a sweep may soon take them. The margin allows for clocks
/// that disagree.
pub(super) const USABLE_MILLIS: i64 = ABANDONED_MILLIS / 2;
const SWEEP_PAGE: usize = 1000;

/// The ledger's entry for `chunks`. Its name ends in two zero bytes, which tells a backend that it must never expire.
fn entry(owner: &Address, chunks: Chunks, stamp: i64) -> IndexEntry {
    let name = [&[NAME_START][..], &chunks.id.to_be_bytes(), &chunks.count.to_be_bytes(), &owner.key, &[0, 0]];
    IndexEntry { name: name.concat().into(), stamp }
}

fn parse(dataset: &str, name: &[u8]) -> Option<(Address, Chunks)> {
    let mut rest = name.strip_prefix(&[NAME_START])?.strip_suffix(&[0, 0])?;
    let chunks = Chunks { id: rest.try_get_u128().ok()?, count: rest.try_get_u16().ok()? };
    Some((Address::plain(dataset, Bytes::copy_from_slice(rest)), chunks))
}

/// Whether the read `found` proves that the value does not point to `chunks`. A failed read proves nothing.
fn is_done_with(found: Result<Option<Plain>>, chunks: Chunks) -> bool {
    let held = found.and_then(|found| found.map_or(Ok(None), |plain| Chunks::of(&plain.value.bytes)));
    held.is_ok_and(|held| held != Some(chunks))
}

impl Operation<'_> {
    /// Writes the chunks of a large plain value, and gives its pointer.
    pub(super) async fn write_plain_chunks(&self, owner: &Address, value: &TimedValue) -> Result<TimedValue> {
        let (pointer, chunks, pieces) = self.cut(value);
        let record = Write::Index(owner.dataset.clone(), vec![entry(owner, chunks, self.terms.now)]);
        only(self.driver.write(vec![record], &self.terms).await)?;
        let create = |(row, piece)| async move { self.driver.swap(&row, None, Some(piece)).await.map(drop) };
        let created = self.driver.each(chunks.rows().zip(pieces).map(create).collect()).await;
        created.into_iter().collect::<Result<()>>().map(|()| pointer)
    }

    /// Removes the chunks of `unused`, a value that was replaced or never stored. Then it sweeps up abandoned chunks.
    ///
    /// A failure is ignored, because the caller's own write is done and a later sweep makes up for it.
    pub(super) async fn clean_up_chunks(&self, owner: &Address, unused: Option<TimedValue>) {
        if let Some(chunks) = unused.and_then(|unused| Chunks::of(&unused.bytes).ok()?) {
            self.remove_chunks(owner, chunks).await.ok();
        }
        self.sweep(&owner.dataset).await.ok();
    }

    async fn remove_chunks(&self, owner: &Address, chunks: Chunks) -> Result<()> {
        let remove = |row| async move { self.driver.swap(&row, self.driver.plain(&row).await?.as_ref(), None).await };
        self.driver.each(chunks.rows().map(remove).collect()).await.into_iter().collect::<Result<Vec<_>>>()?;
        let record = Write::Unindex(owner.dataset.clone(), entry(owner, chunks, self.clock.now_millis()));
        only(self.driver.write(vec![record], &self.terms).await)
    }

    /// Removes the abandoned chunks of a dataset, unless this client has lately done so.
    async fn sweep(&self, dataset: &Arc<str>) -> Result<()> {
        let from = vec![NAME_START].into();
        let until = vec![NAME_START + 1].into();
        let is_due = self.session.swept.take_turn(dataset, self.terms.now);
        let mut scan = is_due.then(|| IndexScan { dataset: dataset.clone(), from, until, limit: SWEEP_PAGE });
        while let Some(entries) = self.next_entries(&mut scan).await? {
            let old = entries.iter().filter(|entry| self.terms.confirmed - entry.stamp > ABANDONED_MILLIS);
            let old: Option<Vec<_>> = old.map(|entry| parse(dataset, &entry.name)).collect();
            let old = old.ok_or_else(|| Error::corrupt("the ledger of chunks has a damaged entry"))?;
            let rows: Vec<_> = old.iter().map(|(owner, _)| owner.row()).collect();
            for ((owner, chunks), found) in old.into_iter().zip(self.driver.read_plain(&rows).await) {
                if is_done_with(found, chunks) && is_done_with(self.driver.settled_plain(&owner.row()).await, chunks) {
                    self.remove_chunks(&owner, chunks).await?;
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MAX_KEY_BYTES;

    #[test]
    fn an_entry_names_its_owner_and_chunks_and_fits_every_index() {
        let owner = Address::plain("d", vec![7; MAX_KEY_BYTES].into());
        let chunks = Chunks { id: 1 << 100, count: 22 };
        let entry = entry(&owner, chunks, 0);
        assert!(entry.name.len() <= 1024 && !entry.expires());
        assert_eq!(parse("d", &entry.name), Some((owner, chunks)));
    }
}
