//! Copying a whole store to another.

use std::mem::take;

use super::client::{Progress, Store};
use super::large_values;
use super::layout::Address;
use super::settings::WalkPosition;
use super::walk::StoreWalk;
use crate::{Error, KVStore, PutOutcome, PutRequest, Result, TimedValue};

/// The most bytes of large values held at once.
const BUFFER_BYTES: usize = 64 << 20;

/// What [`Store::copy_to`] copied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct CopySummary {
    /// Timed cells.
    pub cells: u64,
    /// Plain values.
    pub plain_values: u64,
    /// The size of both.
    pub bytes: u64,
}

impl Store {
    /// Copies the retention and then every live value to `target`, with its timestamp. This store is left alone.
    ///
    /// It can be run again after a failure. Writes made while it runs may be missed, so stop the writers first.
    pub async fn copy_to(&self, target: &Self, progress: Progress<'_>) -> Result<CopySummary> {
        let source = self.begin().await?;
        let destination = target.begin().await?;
        if source.session.id == destination.session.id {
            return Err(Error::invalid("the source and the target are the same store"));
        }
        let retention = source.terms.retention;
        if destination.terms.retention.is_shortened_by(&retention) && !target.datasets().await?.is_empty() {
            return Err(Error::invalid(
                "the target holds data and has a longer retention, which copying would shorten; \
                 give both the same retention first",
            ));
        }
        target.set_retention(retention, &|_| {}).await?;

        let mut summary = CopySummary::default();
        let mut walk = StoreWalk::from(&source, &WalkPosition::default()).await?;
        while let Some(page) = walk.next(&source).await? {
            for addresses in page {
                self.copy_addresses(&addresses, target, &mut summary).await?;
                progress(addresses.len() as u64);
            }
        }
        Ok(summary)
    }

    async fn copy_addresses(&self, addresses: &[Address], target: &Self, summary: &mut CopySummary) -> Result<()> {
        let mut buffer = Vec::new();
        let mut bytes = 0;
        for (address, stored) in self.stored_values(addresses).await? {
            bytes += large_values::length(&stored.bytes)?;
            buffer.push((address, stored));
            if bytes > BUFFER_BYTES {
                self.transfer(take(&mut buffer), target, summary).await?;
                bytes = 0;
            }
        }
        self.transfer(buffer, target, summary).await
    }

    /// Everything live at these places, with large values still as pointers.
    async fn stored_values<'a>(&self, addresses: &'a [Address]) -> Result<Vec<(&'a Address, TimedValue)>> {
        let source = self.begin().await?;
        let mut values = Vec::new();

        let plain: Vec<_> = addresses.iter().filter(|address| address.month.is_none()).collect();
        let rows: Vec<_> = plain.iter().map(|address| address.row()).collect();
        for (address, found) in plain.into_iter().zip(source.driver.read_plain(&rows).await) {
            values.extend(found?.map(|found| (address, found.value)));
        }
        let live = |address: &Address| {
            address.month.map(|m| m.span()).and_then(|m| source.live_span(Some(m.start), Some(m.end)))
        };
        let timed: Vec<_> = addresses.iter().filter_map(|address| Some((address, live(address)?))).collect();
        for ((address, _), cells) in timed.iter().zip(source.stored_cells(&timed).await) {
            values.extend(cells?.into_iter().map(|cell| (*address, cell)));
        }
        Ok(values)
    }

    async fn transfer(
        &self,
        stored: Vec<(&Address, TimedValue)>,
        target: &Self,
        summary: &mut CopySummary,
    ) -> Result<()> {
        let source = self.begin().await?;
        let destination = target.begin().await?;
        let jobs = stored.iter().map(|(address, stored)| source.resolve(address, stored.clone())).collect();
        let mut cells = Vec::new();
        let mut plain = Vec::new();
        for ((address, _), value) in stored.iter().zip(source.driver.each(jobs).await) {
            let Some(value) = value? else { continue };
            summary.bytes += value.bytes.len() as u64;
            match address.month {
                Some(_) => {
                    cells.push(PutRequest::new(&*address.dataset, address.key.clone(), value.bytes).at(value.millis))
                }
                None => plain.push((*address, value)),
            }
        }
        for outcome in target.multi_put(cells).await {
            // A cell that expires on the way has left the source too.
            summary.cells += u64::from(outcome? == PutOutcome::Stored);
        }
        // Plain values bypass `multi_put`, which would stamp them anew.
        summary.plain_values += plain.len() as u64;
        let addresses: Vec<_> = plain.iter().map(|(address, _)| *address).collect();
        destination.index(&addresses).await.into_values().next().map_or(Ok(()), Err)?;
        let jobs = plain.into_iter().map(|(address, value)| destination.put_plain(address, value)).collect();
        destination.driver.each(jobs).await.into_iter().collect()
    }
}
