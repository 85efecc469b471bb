//! Changing a store's retention while its clients keep running.

use super::delete::Erasure;
use super::layout::Place;
use super::settings::{Cursor, REFRESH, Settings};
use super::spill::Chunks;
use super::walk::Walk;
use super::{Operation, Progress, Store};
use crate::backend::{IndexEntry, RowRead, Span, Write};
use crate::{Error, ErrorKind, Result, Retention};

impl Store {
    /// Changes the retention, and rewrites the native expiry of every live cell.
    ///
    /// Shortening it deletes the cells that fall outside. Running clients have adopted the new retention by the time
    /// this returns. If it is interrupted, calling it again with the same retention goes on from where it stopped.
    pub async fn set_retention(&self, retention: Retention, progress: Progress<'_>) -> Result<()> {
        retention.check()?;
        let (current, _) = self.read_settings().await?;
        let cursor = if current.retention == retention {
            let Some(cursor) = current.renewing else { return Ok(()) };
            cursor
        } else {
            if retention.is_shortened_by(&current.retention) {
                self.purge(progress).await?;
            }
            // The table must keep enough for both before any client counts on the new one.
            let ttl_millis = retention.ttl_millis.max(current.retention.ttl_millis);
            self.configure(Retention { ttl_millis, max_cells: retention.max_cells.max(current.retention.max_cells) })
                .await?;
            self.advance(current.retention, retention, Some(Cursor::default())).await?;
            Cursor::default()
        };

        // After this no client can finish a write under the old retention: see `Store::multi_put`.
        tokio::time::sleep(REFRESH + REFRESH / 10).await;

        let mut walk = Walk::from(&self.begin().await?, &cursor).await?;
        while let Some(page) = walk.next(&self.begin().await?).await? {
            for places in &page {
                let operation = self.begin().await?;
                operation.trim(places).await?;
                operation.renew(places).await?;
            }
            if let Some(cursor) = walk.cursor() {
                self.advance(retention, retention, Some(cursor)).await?;
            }
            progress(page.iter().map(Vec::len).sum::<usize>() as u64);
        }
        self.configure(retention).await?;
        self.advance(retention, retention, None).await
    }

    async fn configure(&self, retention: Retention) -> Result<()> {
        self.0.driver.call(|| self.0.driver.backend.set_retention(&retention)).await
    }

    /// Deletes what the current retention hides. Databases reclaim it at different times, so a longer retention
    /// would otherwise bring it back on some of them.
    async fn purge(&self, progress: Progress<'_>) -> Result<()> {
        let operation = self.begin().await?;
        let mut walk = Walk::from(&operation, &Cursor::default()).await?;
        while let Some(page) = walk.next(&operation).await? {
            for places in page {
                operation.trim(&places).await?;
                progress(places.len() as u64);
            }
        }
        Ok(())
    }

    /// Records a step of the change, unless the retention is no longer `expected`.
    async fn advance(&self, expected: Retention, retention: Retention, renewing: Option<Cursor>) -> Result<()> {
        loop {
            let (settings, record) = self.read_settings().await?;
            if settings.retention != expected {
                return Err(Error::new(ErrorKind::Failed, "another client has changed the retention meanwhile"));
            }
            let settings = Settings { retention, renewing: renewing.clone(), ..settings };
            if self.0.driver.save(Some(&record), &settings, self.0.clock.now_millis()).await? {
                return Ok(());
            }
        }
    }
}

impl Operation<'_> {
    /// Deletes the cells that are past the retention or the cap.
    async fn trim(&self, places: &[Place]) -> Result<()> {
        let timed: Vec<_> = places.iter().filter(|place| place.month.is_some()).collect();
        let reads: Vec<_> = timed.iter().map(|place| self.capped(place)).collect();
        let oldest_live = *self.terms.retention.window(self.terms.now).start();
        let mut erasures = Vec::new();
        for (place, cells) in timed.into_iter().zip(self.driver.read(&reads).await) {
            let cells = cells?;
            let expired = cells.iter().map(|cell| cell.millis).find(|millis| *millis < oldest_live);
            let span = expired.map(|end| Span { start: 0, end }).or_else(|| self.overflow(&cells));
            erasures.extend(span.map(|span| Erasure { owner: 0, place: place.clone(), span }));
        }
        let mut result = [Ok(())];
        self.erase(erasures, &mut result).await;
        result.into_iter().collect()
    }

    /// Gives rows, their chunks and their index entries the expiry of the current retention.
    async fn renew(&self, places: &[Place]) -> Result<()> {
        let timed: Vec<_> = places.iter().filter(|place| place.month.is_some()).collect();
        let reads: Vec<_> = timed.iter().map(|place| RowRead::within(place.row(), Span::ALL)).collect();
        let (mut dependencies, mut rows, mut entries) = (Vec::new(), Vec::new(), Vec::new());
        for (place, cells) in timed.iter().zip(self.driver.read(&reads).await) {
            let cells = cells?;
            for cell in &cells {
                dependencies.extend(Chunks::of(&cell.bytes)?.into_iter().flat_map(Chunks::rows).map(Write::Renew));
            }
            rows.extend((!cells.is_empty()).then(|| Write::Renew(place.row())));
            entries.push(IndexEntry { name: place.index_name(), stamp: self.terms.now });
        }
        dependencies.extend(timed.first().map(|place| Write::Index(place.dataset.clone(), entries)));
        // In this order, an interruption never leaves a cell that outlives its chunks or its entry.
        for writes in [dependencies, rows] {
            self.driver.write(writes, &self.terms).await.into_iter().collect::<Result<()>>()?;
        }
        Ok(())
    }
}
