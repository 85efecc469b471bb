//! Changing a store's retention while its clients keep running.

use super::client::{Progress, Store};
use super::delete::SpanDeletion;
use super::large_values::Chunks;
use super::layout::Address;
use super::operation::Operation;
use super::session::REFRESH;
use super::settings::{StoreSettings, WalkPosition};
use super::walk::StoreWalk;
use crate::backend::{IndexEntry, RowRead, Span, Write};
use crate::{Error, ErrorKind, KVStore, Result, Retention};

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
            tracing::debug!(?retention, "resuming an unfinished change of retention");
            cursor
        } else {
            tracing::debug!(from = ?current.retention, to = ?retention, "changing the retention");
            if retention.is_shortened_by(&current.retention) {
                self.purge(progress).await?;
            }
            // For now the table keeps enough for both retentions, because clients adopt the new one at different times.
            let ttl_millis = retention.ttl_millis.max(current.retention.ttl_millis);
            self.configure(Retention { ttl_millis, max_cells: retention.max_cells.max(current.retention.max_cells) })
                .await?;
            self.record_step(current.retention, retention, Some(WalkPosition::default())).await?;
            WalkPosition::default()
        };

        // After this no client can finish a write under the old retention: see `Store::multi_put`.
        tokio::time::sleep(REFRESH + REFRESH / 10).await;

        let mut walk = StoreWalk::from(&self.begin().await?, &cursor).await?;
        while let Some(page) = walk.next(&self.begin().await?).await? {
            for addresses in &page {
                let operation = self.begin().await?;
                operation.trim(addresses).await?;
                operation.renew(addresses).await?;
            }
            if let Some(cursor) = walk.cursor() {
                self.record_step(retention, retention, Some(cursor)).await?;
            }
            progress(page.iter().map(Vec::len).sum::<usize>() as u64);
        }
        tracing::debug!(?retention, "every row has the new retention");
        self.configure(retention).await?;
        self.record_step(retention, retention, None).await
    }

    async fn configure(&self, retention: Retention) -> Result<()> {
        self.driver().call(|| self.driver().backend.set_retention(&retention)).await
    }

    /// Deletes what the current retention hides. Databases reclaim it at different times, so a longer retention
    /// would otherwise bring it back on some of them.
    async fn purge(&self, progress: Progress<'_>) -> Result<()> {
        let operation = self.begin().await?;
        let mut walk = StoreWalk::from(&operation, &WalkPosition::default()).await?;
        while let Some(page) = walk.next(&operation).await? {
            for addresses in page {
                operation.trim(&addresses).await?;
                progress(addresses.len() as u64);
            }
        }
        Ok(())
    }

    /// Records a step of the change, unless the retention is no longer `expected`.
    async fn record_step(
        &self,
        expected: Retention,
        retention: Retention,
        renewing: Option<WalkPosition>,
    ) -> Result<()> {
        loop {
            let (settings, record) = self.read_settings().await?;
            if settings.retention != expected {
                return Err(Error::new(ErrorKind::Failed, "another client has changed the retention meanwhile"));
            }
            let settings = StoreSettings { retention, renewing: renewing.clone(), ..settings };
            if self.driver().save(Some(&record), &settings, self.now_millis()).await? {
                return Ok(());
            }
        }
    }
}

impl Operation<'_> {
    /// Deletes the cells that are past the retention or the cap.
    async fn trim(&self, addresses: &[Address]) -> Result<()> {
        let timed: Vec<_> = addresses.iter().filter(|address| address.month.is_some()).collect();
        let reads: Vec<_> = timed.iter().map(|address| self.capped_read(address)).collect();
        let oldest_live = *self.terms.retention.window(self.terms.confirmed).start();
        let mut erasures = Vec::new();
        for (address, cells) in timed.into_iter().zip(self.driver.read(&reads).await) {
            let cells = cells?;
            let expired = cells.iter().map(|cell| cell.millis).find(|millis| *millis < oldest_live);
            let span = expired.map(|end| Span { start: 0, end }).or_else(|| self.span_past_cap(&cells));
            erasures.extend(span.map(|span| SpanDeletion { owner: 0, address: address.clone(), span }));
        }
        let mut result = [Ok(())];
        self.erase(erasures, &mut result).await;
        result.into_iter().collect()
    }

    /// Gives rows, their chunks and their index entries the expiry of the current retention.
    async fn renew(&self, addresses: &[Address]) -> Result<()> {
        let timed: Vec<_> = addresses.iter().filter(|address| address.month.is_some()).collect();
        let reads: Vec<_> = timed.iter().map(|address| RowRead::within(address.row(), Span::ALL)).collect();
        let mut dependencies = Vec::new();
        let mut rows = Vec::new();
        let mut entries = Vec::new();
        for (address, cells) in timed.iter().zip(self.driver.read(&reads).await) {
            let cells = cells?;
            for cell in &cells {
                dependencies.extend(Chunks::of(&cell.bytes)?.into_iter().flat_map(Chunks::rows).map(Write::Renew));
            }
            rows.extend((!cells.is_empty()).then(|| Write::Renew(address.row())));
            entries.push(IndexEntry { name: address.index_name(), stamp: self.terms.now });
        }
        dependencies.extend(timed.first().map(|address| Write::Index(address.dataset.clone(), entries)));
        // In this order, an interruption never leaves a cell that outlives its chunks or its entry.
        for writes in [dependencies, rows] {
            self.driver.write(writes, &self.terms).await.into_iter().collect::<Result<()>>()?;
        }
        Ok(())
    }
}
