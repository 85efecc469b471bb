use std::mem::take;

use super::layout::Place;
use super::settings::Cursor;
use super::walk::Walk;
use super::{Progress, Store, spill};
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
        let (source, destination) = (self.begin().await?, target.begin().await?);
        if source.session.id == destination.session.id {
            return Err(Error::invalid("the source and the target are the same store"));
        }
        let retention = source.terms.retention;
        if destination.terms.retention.is_shortened_by(&retention) && !target.datasets().await?.is_empty() {
            return Err(Error::invalid(
                "the target holds data and has a longer retention, which copying would shorten; \
                 give both the same with `store set` first",
            ));
        }
        target.set_retention(retention, &|_| {}).await?;

        let mut summary = CopySummary::default();
        let mut walk = Walk::from(&source, &Cursor::default()).await?;
        while let Some(page) = walk.next(&source).await? {
            for places in page {
                self.copy_places(&places, target, &mut summary).await?;
                progress(places.len() as u64);
            }
        }
        Ok(summary)
    }

    async fn copy_places(&self, places: &[Place], target: &Self, summary: &mut CopySummary) -> Result<()> {
        let (mut buffer, mut bytes) = (Vec::new(), 0);
        for (place, stored) in self.stored_values(places).await? {
            bytes += spill::length(&stored.bytes)?;
            buffer.push((place, stored));
            if bytes > BUFFER_BYTES {
                self.transfer(take(&mut buffer), target, summary).await?;
                bytes = 0;
            }
        }
        self.transfer(buffer, target, summary).await
    }

    /// Everything live at these places, with large values still as pointers.
    async fn stored_values<'a>(&self, places: &'a [Place]) -> Result<Vec<(&'a Place, TimedValue)>> {
        let source = self.begin().await?;
        let mut values = Vec::new();

        let plain: Vec<_> = places.iter().filter(|place| place.month.is_none()).collect();
        let rows: Vec<_> = plain.iter().map(|place| place.row()).collect();
        for (place, found) in plain.into_iter().zip(source.driver.read_plain(&rows).await) {
            values.extend(found?.map(|found| (place, found.value)));
        }
        let live = |place: &Place| place.month.map(|m| m.span()).and_then(|m| source.live(Some(m.start), Some(m.end)));
        let timed: Vec<_> = places.iter().filter_map(|place| Some((place, live(place)?))).collect();
        for ((place, _), cells) in timed.iter().zip(source.stored_cells(&timed).await) {
            values.extend(cells?.into_iter().map(|cell| (*place, cell)));
        }
        Ok(values)
    }

    async fn transfer(
        &self,
        stored: Vec<(&Place, TimedValue)>,
        target: &Self,
        summary: &mut CopySummary,
    ) -> Result<()> {
        let (source, destination) = (self.begin().await?, target.begin().await?);
        let jobs = stored.iter().map(|(place, stored)| source.resolve(place, stored.clone())).collect();
        let (mut cells, mut plain) = (Vec::new(), Vec::new());
        for ((place, _), value) in stored.iter().zip(source.driver.each(jobs).await) {
            let Some(value) = value? else { continue };
            summary.bytes += value.bytes.len() as u64;
            match place.month {
                Some(_) => {
                    cells.push(PutRequest::new(&*place.dataset, place.key.clone(), value.bytes).at(value.millis))
                }
                None => plain.push((*place, value)),
            }
        }
        for outcome in target.multi_put(cells).await {
            // A cell that expires on the way has left the source too.
            summary.cells += u64::from(outcome? == PutOutcome::Stored);
        }
        // Plain values bypass `multi_put`, which would stamp them anew.
        summary.plain_values += plain.len() as u64;
        let places: Vec<_> = plain.iter().map(|(place, _)| *place).collect();
        destination.index(&places).await.into_values().next().map_or(Ok(()), Err)?;
        let jobs = plain.into_iter().map(|(place, value)| destination.put_plain(place, value)).collect();
        destination.driver.each(jobs).await.into_iter().collect()
    }
}
