//! The chunks of large plain values, which never expire, and the ledger through which none is forgotten.
//!
//! Each set of chunks has an entry in its dataset's index, written before it and removed after it. So whatever a
//! writer leaves behind when it dies can be found, and later writers of large values remove it.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use parking_lot::Mutex;

use super::Operation;
use super::layout::Place;
use super::spill::Chunks;
use crate::backend::{IndexEntry, IndexScan, Plain, Write};
use crate::kv_store::only;
use crate::{DAY_MILLIS, Error, HOUR_MILLIS, Result, TimedValue};

/// Keeps the ledger's entries apart from those of keys.
const NAME_START: u8 = b'c';
/// Chunks of this age that nothing points to are abandoned.
const ABANDONED_MILLIS: i64 = DAY_MILLIS;
/// A writer gives up chunks of this age. The margin allows for clocks that disagree.
pub(super) const USABLE_MILLIS: i64 = ABANDONED_MILLIS / 2;
const SWEEP_EVERY_MILLIS: i64 = HOUR_MILLIS;
const SWEEP_PAGE: usize = 1000;

/// When this client last swept each dataset.
#[derive(Debug, Default)]
pub(super) struct RecentlySwept(Mutex<HashMap<Arc<str>, i64>>);

impl RecentlySwept {
    fn take_turn(&self, dataset: &Arc<str>, now: i64) -> bool {
        let mut swept = self.0.lock();
        let is_due = swept.get(dataset).is_none_or(|millis| (now - millis).abs() >= SWEEP_EVERY_MILLIS);
        if is_due {
            swept.insert(dataset.clone(), now);
        }
        is_due
    }
}

/// It ends as a plain value's entry does, so that it never expires.
fn entry(owner: &Place, chunks: Chunks, stamp: i64) -> IndexEntry {
    let name = [&[NAME_START][..], &chunks.id.to_be_bytes(), &chunks.count.to_be_bytes(), &owner.key, &[0, 0]];
    IndexEntry { name: name.concat().into(), stamp }
}

fn parse(dataset: &str, name: &[u8]) -> Option<(Place, Chunks)> {
    let mut rest = name.strip_prefix(&[NAME_START])?.strip_suffix(&[0, 0])?;
    let chunks = Chunks { id: rest.try_get_u128().ok()?, count: rest.try_get_u16().ok()? };
    Some((Place::plain(dataset, Bytes::copy_from_slice(rest)), chunks))
}

/// Whether a read has shown that the value does not point to `chunks`.
fn is_done_with(found: Result<Option<Plain>>, chunks: Chunks) -> bool {
    let held = found.and_then(|found| found.map_or(Ok(None), |plain| Chunks::of(&plain.value.bytes)));
    held.is_ok_and(|held| held != Some(chunks))
}

impl Operation<'_> {
    /// Writes the chunks of a large plain value, and gives its pointer.
    pub(super) async fn spill_plain(&self, owner: &Place, value: &TimedValue) -> Result<TimedValue> {
        let (pointer, chunks, pieces) = self.cut(value);
        let record = Write::Index(owner.dataset.clone(), vec![entry(owner, chunks, self.terms.now)]);
        only(self.driver.write(vec![record], &self.terms).await)?;
        let create = |(row, piece)| async move { self.driver.swap(&row, None, Some(piece)).await.map(drop) };
        let created = self.driver.each(chunks.rows().zip(pieces).map(create).collect()).await;
        created.into_iter().collect::<Result<()>>().map(|()| pointer)
    }

    /// Removes the chunks, if any, of a value that has been replaced or was never stored, and then abandoned ones.
    ///
    /// A failure here is not the caller's, and a later sweep makes up for it.
    pub(super) async fn tidy(&self, owner: &Place, unused: Option<TimedValue>) {
        if let Some(chunks) = unused.and_then(|unused| Chunks::of(&unused.bytes).ok()?) {
            self.remove_chunks(owner, chunks).await.ok();
        }
        self.sweep(&owner.dataset).await.ok();
    }

    async fn remove_chunks(&self, owner: &Place, chunks: Chunks) -> Result<()> {
        let remove = |row| async move { self.driver.swap(&row, self.driver.plain(&row).await?.as_ref(), None).await };
        self.driver.each(chunks.rows().map(remove).collect()).await.into_iter().collect::<Result<Vec<_>>>()?;
        let record = Write::Unindex(owner.dataset.clone(), entry(owner, chunks, self.clock.now_millis()));
        only(self.driver.write(vec![record], &self.terms).await)
    }

    /// Removes the abandoned chunks of a dataset, unless this client has lately done so.
    async fn sweep(&self, dataset: &Arc<str>) -> Result<()> {
        let (from, until) = (vec![NAME_START].into(), vec![NAME_START + 1].into());
        let is_due = self.session.swept.take_turn(dataset, self.terms.now);
        let mut scan = is_due.then(|| IndexScan { dataset: dataset.clone(), from, until, limit: SWEEP_PAGE });
        while let Some(entries) = self.next_entries(&mut scan).await? {
            let old = entries.iter().filter(|entry| self.terms.now - entry.stamp > ABANDONED_MILLIS);
            let old: Option<Vec<_>> = old.map(|entry| parse(dataset, &entry.name)).collect();
            let old = old.ok_or_else(|| Error::corrupt("the ledger of chunks has a damaged entry"))?;
            let rows: Vec<_> = old.iter().map(|(owner, _)| owner.row()).collect();
            for ((owner, chunks), found) in old.into_iter().zip(self.driver.read_plain(&rows).await) {
                if is_done_with(found, chunks) && is_done_with(self.driver.settled(&owner.row()).await, chunks) {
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
        let (owner, chunks) = (Place::plain("d", vec![7; MAX_KEY_BYTES].into()), Chunks { id: 1 << 100, count: 22 });
        let entry = entry(&owner, chunks, 0);
        assert!(entry.name.len() <= 1024 && !entry.expires());
        assert_eq!(parse("d", &entry.name), Some((owner, chunks)));
    }
}
