#![doc = include_str!("../README.md")]

mod config;
mod connection;
mod error;
mod pool;
mod read;
mod schema;
mod tls;
mod write;

use std::time::Instant;

use async_trait::async_trait;
use config::PostgresConfig;
use kvstore_api::backend::{
    Backend, Batch, IndexEntry, IndexScan, Limits, Plain, Row, RowRead, StoreUrl, Swap, Terms, Write,
};
use kvstore_api::{MAX_VALUE_BYTES, Result, Retention, TimedValue};
use parking_lot::Mutex;
use pool::Pool;
use schema::Tables;

/// Three tables in a PostgreSQL database.
#[derive(Debug)]
pub struct PostgresBackend {
    pool: Pool,
    tables: Tables,
    /// When this client next looks for expired rows.
    next_reclaim: Mutex<Instant>,
}

impl PostgresBackend {
    /// Uses the tables named after `table` in the database that `url` names. It connects on first use.
    pub async fn connect(url: &StoreUrl, table: &str) -> Result<Self> {
        let config = PostgresConfig::from_url(url)?;
        let tables = Tables::new(config.schema.as_deref(), table);
        Ok(Self { pool: Pool::new(config), tables, next_reclaim: Instant::now().into() })
    }
}

#[async_trait]
impl Backend for PostgresBackend {
    fn limits(&self) -> Limits {
        Limits {
            read_rows: 2500,
            writes: 5000,
            write_cells: 5000,
            write_bytes: 8 << 20,
            chunk_bytes: MAX_VALUE_BYTES,
            concurrency: 8,
            caps_rows: true,
        }
    }

    async fn create(&self, _retention: &Retention) -> Result<()> {
        self.pool.with(async |db| self.tables.create(&db.client).await).await
    }

    async fn read(&self, reads: &[RowRead]) -> Batch<Vec<TimedValue>> {
        let rows = self.pool.with(async |db| read::cells(db, &self.tables, reads).await).await?;
        Ok(rows.into_iter().map(Ok).collect())
    }

    async fn write(&self, writes: &[Write], terms: &Terms) -> Batch<()> {
        self.pool.with(async |db| write::apply(db, &self.tables, writes, terms).await).await?;
        self.reclaim_if_due(terms).await;
        Ok(vec![Ok(()); writes.len()])
    }

    async fn read_plain(&self, rows: &[Row]) -> Batch<Option<Plain>> {
        let values = self.pool.with(async |db| read::plain(db, &self.tables, rows).await).await?;
        Ok(values.into_iter().map(Ok).collect())
    }

    async fn swap(&self, swap: &Swap) -> Result<bool> {
        self.pool.with(async |db| write::swap(db, &self.tables, swap).await).await
    }

    async fn scan(&self, scan: &IndexScan) -> Result<Vec<IndexEntry>> {
        self.pool.with(async |db| read::entries(db, &self.tables, scan).await).await
    }

    async fn problems(&self, _retention: &Retention) -> Result<Vec<String>> {
        self.pool.with(async |db| schema::problems(&db.client).await).await
    }

    async fn server_millis(&self) -> Result<Option<i64>> {
        self.pool.with(async |db| schema::server_millis(&db.client).await).await.map(Some)
    }

    async fn describe(&self) -> Result<Vec<(&'static str, String)>> {
        let mut details = self.pool.with(async |db| self.tables.describe(&db.client).await).await?;
        let is_prepared = self.pool.with(async |db| Ok(db.prepares_statements())).await?;
        details.push(("statements", if is_prepared { "prepared" } else { "not prepared, behind a pooler" }.to_owned()));
        details.push(("tls", self.pool.config.security.to_owned()));
        Ok(details)
    }
}
