#![doc = include_str!("../README.md")]

mod config;
mod error;
mod schema;
mod table;
mod tls;

use std::sync::Arc;

use async_trait::async_trait;
use config::CassandraConfig;
use futures::future::join_all;
use kvstore_api::backend::{
    Backend, Batch, IndexEntry, IndexScan, Limits, Plain, Row, RowRead, StoreUrl, Swap, Terms, Write,
};
use kvstore_api::{Result, Retention, TimedValue};
use scylla::client::session::Session;
use table::Statements;
use tokio::sync::OnceCell;

/// Three tables in a Cassandra keyspace.
#[derive(Debug)]
pub struct CassandraBackend {
    config: CassandraConfig,
    session: OnceCell<Arc<Session>>,
    table: OnceCell<Statements>,
}

impl CassandraBackend {
    /// Uses the tables named after `table` in the keyspace that `url` names. It connects on first use.
    pub async fn connect(url: &StoreUrl, table: &str) -> Result<Self> {
        Ok(Self { config: CassandraConfig::from_url(url, table)?, session: OnceCell::new(), table: OnceCell::new() })
    }

    // Both are boxed, or their large futures would be part of every call.
    async fn session(&self) -> Result<&Arc<Session>> {
        self.session.get_or_try_init(|| Box::pin(self.config.open_session())).await
    }

    async fn table(&self) -> Result<&Statements> {
        let prepare = async || Statements::prepare(self.session().await?.clone(), &self.config).await;
        self.table.get_or_try_init(|| Box::pin(prepare())).await
    }
}

#[async_trait]
impl Backend for CassandraBackend {
    fn limits(&self) -> Limits {
        // Keyspaces takes 30 statements in a batch, and rows of 1 MB with their keys.
        let (write_cells, chunk_bytes) = if self.config.is_keyspaces { (30, 900 << 10) } else { (200, 1 << 20) };
        // One partition per call: a batch across partitions burdens its coordinator.
        Limits {
            read_rows: 1,
            writes: 1,
            write_cells,
            write_bytes: 4 << 20,
            chunk_bytes,
            concurrency: 256,
            caps_rows: false,
        }
    }

    fn orders_writes_by_client_clock(&self) -> bool {
        true
    }

    async fn create(&self, _retention: &Retention) -> Result<()> {
        schema::create(self.session().await?, &self.config).await
    }

    async fn read(&self, reads: &[RowRead]) -> Batch<Vec<TimedValue>> {
        let table = self.table().await?;
        Ok(join_all(reads.iter().map(|read| table.read(read))).await)
    }

    async fn write(&self, writes: &[Write], terms: &Terms) -> Batch<()> {
        let table = self.table().await?;
        Ok(join_all(writes.iter().map(|write| table.write(write, terms))).await)
    }

    async fn read_plain(&self, rows: &[Row]) -> Batch<Option<Plain>> {
        let table = self.table().await?;
        Ok(join_all(rows.iter().map(|row| table.read_plain(row))).await)
    }

    async fn swap(&self, swap: &Swap) -> Result<bool> {
        self.table().await?.swap(swap).await
    }

    async fn scan(&self, scan: &IndexScan) -> Result<Vec<IndexEntry>> {
        self.table().await?.scan(scan).await
    }

    async fn server_millis(&self) -> Result<Option<i64>> {
        schema::server_millis(self.session().await?).await
    }

    async fn describe(&self) -> Result<Vec<(&'static str, String)>> {
        schema::describe(self.session().await?, &self.config).await
    }
}
