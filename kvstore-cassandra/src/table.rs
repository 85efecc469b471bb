//! Each operation as a prepared statement.

use std::ops::ControlFlow;
use std::sync::Arc;

use futures::future::try_join_all;
use futures::{FutureExt, TryFutureExt};
use kvstore_api::backend::{IndexEntry, IndexScan, Plain, Row, RowRead, Span, Swap, Terms, Write, step};
use kvstore_api::{Bytes, Clock, Error, Result, SystemClock, TimedValue};
use scylla::client::session::Session;
use scylla::deserialize::row::DeserializeRow;
use scylla::response::PagingState;
use scylla::response::query_result::QueryResult;
use scylla::serialize::row::SerializeRow;
use scylla::statement::batch::{Batch, BatchType};
use scylla::statement::prepared::PreparedStatement;
use scylla::value::CqlValue;

use crate::config::CassandraConfig;
use crate::error::translate;

/// A page of the largest inline values stays within Cassandra's 16 MiB frame.
const VALUES_PER_PAGE: usize = 200;

#[derive(Debug)]
pub(crate) struct Statements {
    session: Arc<Session>,
    read: PreparedStatement,
    read_times: PreparedStatement,
    read_for_renewal: PreparedStatement,
    put: PreparedStatement,
    renew: PreparedStatement,
    delete: PreparedStatement,
    index: PreparedStatement,
    unindex: PreparedStatement,
    scan: PreparedStatement,
    read_plain: PreparedStatement,
    create_plain: PreparedStatement,
    replace_plain: PreparedStatement,
    delete_plain: PreparedStatement,
}

impl Statements {
    pub(crate) async fn prepare(session: Arc<Session>, config: &CassandraConfig) -> Result<Self> {
        let [cells, index, plain] = ["cells", "index", "plain"].map(|suffix| config.table(suffix));
        let span = "row = ? AND millis >= ? AND millis <= ?";
        let prepare = async |text: String| session.prepare(text).await.map_err(translate);
        // The columns of a SELECT never change, so its replies need not describe them.
        let select = async |text: String| {
            let mut statement = prepare(text).await?;
            statement.set_use_cached_result_metadata(true);
            Ok::<_, Error>(statement)
        };
        let mut read_for_renewal =
            select(format!("SELECT millis, value, writetime(value) FROM {cells} WHERE row = ?")).await?;
        read_for_renewal.set_page_size(VALUES_PER_PAGE as i32);
        Ok(Self {
            read: select(format!("SELECT millis, value FROM {cells} WHERE {span} LIMIT ?")).await?,
            read_times: select(format!("SELECT millis FROM {cells} WHERE {span} LIMIT ?")).await?,
            read_for_renewal,
            // UPDATE, unlike INSERT, leaves no row marker with a TTL of its own.
            put: prepare(format!("UPDATE {cells} USING TTL ? SET value = ? WHERE row = ? AND millis = ?")).await?,
            renew: prepare(format!(
                "UPDATE {cells} USING TTL ? AND TIMESTAMP ? SET value = ? WHERE row = ? AND millis = ?"
            ))
            .await?,
            delete: prepare(format!("DELETE FROM {cells} WHERE {span}")).await?,
            // With the stamp as the write time, a removal loses to any entry stamped later.
            index: prepare(format!(
                "UPDATE {index} USING TTL ? AND TIMESTAMP ? SET stamp = ? WHERE dataset = ? AND name = ?"
            ))
            .await?,
            unindex: prepare(format!("DELETE FROM {index} USING TIMESTAMP ? WHERE dataset = ? AND name = ?")).await?,
            scan: select(format!(
                "SELECT name, stamp FROM {index} WHERE dataset = ? AND name >= ? AND name < ? LIMIT ?"
            ))
            .await?,
            read_plain: select(format!("SELECT version, millis, value FROM {plain} WHERE row = ?")).await?,
            create_plain: prepare(format!(
                "INSERT INTO {plain} (version, millis, value, row) VALUES (?, ?, ?, ?) IF NOT EXISTS"
            ))
            .await?,
            replace_plain: prepare(format!(
                "UPDATE {plain} SET version = ?, millis = ?, value = ? WHERE row = ? IF version = ?"
            ))
            .await?,
            delete_plain: prepare(format!("DELETE FROM {plain} WHERE row = ? IF version = ?")).await?,
            session,
        })
    }

    pub(crate) async fn read(&self, read: &RowRead) -> Result<Vec<TimedValue>> {
        let id = read.row.id();
        let Span { start, mut end } = read.span;
        if !read.values {
            let values = (id, start, end, read.limit as i32);
            return self.select(&self.read_times, values, |(millis,)| TimedValue { millis, bytes: Bytes::new() }).await;
        }
        // Paged by LIMIT, since the server's own paging costs it time even when one page holds everything.
        let mut cells = Vec::new();
        loop {
            let wanted = (read.limit - cells.len()).min(VALUES_PER_PAGE);
            let cell = |(millis, bytes)| TimedValue { millis, bytes };
            let mut page = self.select(&self.read, (&id, start, end, wanted as i32), cell).await?;
            let next_end = page.last().filter(|_| page.len() == wanted).map(|oldest| oldest.millis - 1);
            if cells.is_empty() {
                cells = page
            } else {
                cells.append(&mut page)
            }
            match next_end {
                Some(next_end) if next_end >= start && cells.len() < read.limit => end = next_end,
                _ => return Ok(cells),
            }
        }
    }

    pub(crate) async fn write(&self, write: &Write, terms: &Terms) -> Result<()> {
        // A TTL counts from the write. Under a clock that is ahead it would be too short.
        let now = SystemClock.now_millis().min(terms.confirmed);
        let ttl = |millis| ttl_seconds(Some(terms.retention.expiry(millis)), now);
        match write {
            Write::Put(row, cells) => {
                let id = row.id();
                let values = cells.iter().map(|cell| (ttl(cell.millis), &*cell.bytes, &id, cell.millis));
                self.execute_all(&self.put, values.collect()).await
            }
            Write::Delete(row, span) => self.execute(&self.delete, (row.id(), span.start, span.end)).await.map(drop),
            Write::Renew(row) => {
                let id = row.id();
                let cells = self.select(&self.read_for_renewal, (&id,), |cell: (i64, Bytes, i64)| cell).await?;
                // Its write time is just after that of the write it repeats, so that any later write or delete still
                // wins.
                let renew = |(millis, value, written): &(i64, Bytes, i64)| {
                    let values = (ttl(*millis), written + 1, value.clone(), &id, *millis);
                    step(move || self.execute(&self.renew, values.clone())).boxed()
                };
                for cells in cells.chunks(32) {
                    try_join_all(cells.iter().map(renew)).await?;
                }
                Ok(())
            }
            Write::Index(dataset, entries) => {
                let id = partition(dataset);
                let ttl = |entry| ttl_seconds(terms.index_expiry(entry), now);
                let values = entries.iter().map(|e| (ttl(e), e.stamp * 1000, e.stamp, &id, &*e.name));
                self.execute_all(&self.index, values.collect()).await
            }
            Write::Unindex(dataset, entry) => {
                self.execute(&self.unindex, (entry.stamp * 1000, partition(dataset), &*entry.name)).await.map(drop)
            }
        }
    }

    pub(crate) async fn read_plain(&self, row: &Row) -> Result<Option<Plain>> {
        let plain = |(version, millis, bytes)| Plain { version, value: TimedValue { millis, bytes } };
        Ok(self.select(&self.read_plain, (row.id(),), plain).await?.pop())
    }

    pub(crate) async fn swap(&self, swap: &Swap) -> Result<bool> {
        let id = swap.row.id();
        let expected = swap.expected.as_deref();
        let result = match swap.new.as_ref().map(|new| (&*new.version, new.value.millis, &*new.value.bytes)) {
            Some((version, millis, value)) if expected.is_none() => {
                self.execute(&self.create_plain, (version, millis, value, id)).await?
            }
            Some((version, millis, value)) => {
                self.execute(&self.replace_plain, (version, millis, value, id, expected)).await?
            }
            None => self.execute(&self.delete_plain, (id, expected)).await?,
        };
        let row: scylla::value::Row =
            result.into_rows_result().map_err(Error::corrupt)?.first_row().map_err(Error::corrupt)?;
        let applied = row.columns.first().and_then(Option::as_ref).and_then(CqlValue::as_boolean);
        applied.ok_or_else(|| Error::corrupt("the reply to a conditional write does not say whether it was applied"))
    }

    pub(crate) async fn scan(&self, scan: &IndexScan) -> Result<Vec<IndexEntry>> {
        let values = (partition(&scan.dataset), &*scan.from, &*scan.until, scan.limit as i32);
        self.select(&self.scan, values, |(name, stamp)| IndexEntry { name, stamp }).await
    }

    async fn execute(&self, statement: &PreparedStatement, values: impl SerializeRow) -> Result<QueryResult> {
        self.session.execute_unpaged(statement, values).await.map_err(translate)
    }

    /// Applies a statement several times within one partition, as a single mutation.
    async fn execute_all(&self, statement: &PreparedStatement, values: Vec<impl SerializeRow>) -> Result<()> {
        if let [only] = &values[..] {
            return self.execute(statement, only).await.map(drop);
        }
        let batch = Batch::new_with_statements(BatchType::Unlogged, vec![statement.clone().into(); values.len()]);
        self.session.batch(&batch, values).await.map(drop).map_err(translate)
    }

    /// Reads every page of a query.
    async fn select<R: for<'a> DeserializeRow<'a, 'a>, T>(
        &self,
        statement: &PreparedStatement,
        values: impl SerializeRow,
        convert: impl Fn(R) -> T,
    ) -> Result<Vec<T>> {
        let mut found = Vec::new();
        let mut state = PagingState::start();
        loop {
            let fetch = || self.session.execute_single_page(statement, &values, state.clone()).map_err(translate);
            let (page, next) = step(fetch).await?;
            let page = page.into_rows_result().map_err(Error::corrupt)?;
            found.reserve(page.rows_num());
            for row in page.rows().map_err(Error::corrupt)? {
                found.push(convert(row.map_err(Error::corrupt)?));
            }
            match next.into_paging_control_flow() {
                ControlFlow::Continue(next) => state = next,
                ControlFlow::Break(()) => return Ok(found),
            }
        }
    }
}

/// A partition key may not be empty, and the store's own dataset name is.
fn partition(dataset: &str) -> Vec<u8> {
    [b":", dataset.as_bytes()].concat()
}

/// The TTL that lasts until `expiry`; 0, which means for ever, if there is none or Cassandra cannot express it.
fn ttl_seconds(expiry: Option<i64>, now: i64) -> i32 {
    const LONGEST: i64 = 630_720_000;
    // Expiry times end in January 2038. The day's margin is for the server's clock.
    const LATEST_MILLIS: i64 = (i32::MAX as i64 - 86_400) * 1000;
    // Rounded up, plus one because the server rounds the time of the write down.
    let seconds =
        expiry.filter(|expiry| *expiry <= LATEST_MILLIS).map(|expiry| ((expiry - now + 999) / 1000 + 1).max(1));
    seconds.filter(|seconds| *seconds <= LONGEST).unwrap_or(0) as i32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ttl_never_ends_early_and_is_none_when_inexpressible() {
        assert_eq!(ttl_seconds(Some(10_001), 0), 12);
        assert_eq!(ttl_seconds(Some(0), 5_000), 1);
        assert_eq!(ttl_seconds(None, 0), 0);
        assert_eq!(ttl_seconds(Some(640_000_000_000), 0), 0);
        assert_eq!(ttl_seconds(Some(2_200_000_000_000), 2_100_000_000_000), 0);
    }
}
