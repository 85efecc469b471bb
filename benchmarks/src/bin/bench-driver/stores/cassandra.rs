//! Hand-written use of Cassandra.

use anyhow::Result;
use featwatch::kvstore::backend::Span;
use featwatch::kvstore::{TimedValue, async_trait};
use futures::FutureExt;
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use scylla::statement::batch::{Batch, BatchType};
use scylla::statement::prepared::PreparedStatement;

use super::handwritten::{Handwritten, Row, TTL_MILLIS, concurrently, qualified_key, read_concurrently};

const CONCURRENCY: usize = 256;

/// Prepared statements and single-partition batches, many at a time.
pub(super) struct HandwrittenCassandra {
    session: Session,
    put: PreparedStatement,
    get: PreparedStatement,
    delete: PreparedStatement,
}

impl HandwrittenCassandra {
    pub(super) async fn new(port: u16) -> Result<Self> {
        let session = SessionBuilder::new()
            .known_node(format!("127.0.0.1:{port}"))
            .use_keyspace("featwatch", false)
            .build()
            .await?;
        let mut get = session
            .prepare("SELECT millis, value FROM bench_cells WHERE row = ? AND millis >= ? AND millis <= ?")
            .await?;
        get.set_use_cached_result_metadata(true);
        Ok(Self {
            put: session.prepare("UPDATE bench_cells USING TTL ? SET value = ? WHERE row = ? AND millis = ?").await?,
            get,
            delete: session.prepare("DELETE FROM bench_cells WHERE row = ?").await?,
            session,
        })
    }
}

#[async_trait]
impl Handwritten for HandwrittenCassandra {
    async fn put(&self, rows: &[Row]) -> Result<()> {
        let send = async |(row, cells): &Row| {
            let id = qualified_key(row);
            let values: Vec<_> = cells.iter().map(|c| ((TTL_MILLIS / 1000) as i32, &*c.bytes, &id, c.millis)).collect();
            if let [only] = &values[..] {
                return Ok(self.session.execute_unpaged(&self.put, only).await?);
            }
            let batch = Batch::new_with_statements(BatchType::Unlogged, vec![self.put.clone().into(); values.len()]);
            Ok(self.session.batch(&batch, values).await?)
        };
        concurrently(CONCURRENCY, rows.iter().map(|row| send(row).boxed()).collect()).await.map(drop)
    }

    async fn get(&self, rows: &[Row], span: Span) -> Result<Vec<TimedValue>> {
        let send = async |(row, _): &Row| {
            let found = self
                .session
                .execute_unpaged(&self.get, (qualified_key(row), span.start, span.end))
                .await?
                .into_rows_result()?;
            Ok(found
                .rows()?
                .map(|row| row.map(|(millis, bytes)| TimedValue { millis, bytes }))
                .collect::<Result<Vec<_>, _>>()?)
        };
        read_concurrently(CONCURRENCY, rows.iter().map(|row| send(row).boxed()).collect()).await
    }

    async fn delete(&self, rows: &[Row]) -> Result<()> {
        let send = async |(row, _): &Row| Ok(self.session.execute_unpaged(&self.delete, (qualified_key(row),)).await?);
        concurrently(CONCURRENCY, rows.iter().map(|row| send(row).boxed()).collect()).await.map(drop)
    }
}
