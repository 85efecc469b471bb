#![doc = include_str!("../README.md")]

mod admin;
mod chronon;
mod client;
mod layout;
mod merge;
mod read;
mod write;

use async_trait::async_trait;
pub use chronon::{ChrononRow, ChrononTable};
use client::TableClient;
use kvstore_api::backend::{
    Backend, Batch, IndexEntry, IndexScan, Limits, Plain, Row, RowRead, StoreUrl, Swap, Terms, Write,
};
use kvstore_api::{Result, Retention, TimedValue};

/// A Bigtable table.
#[derive(Debug)]
pub struct BigtableBackend(TableClient);

impl BigtableBackend {
    /// Uses `table` in the instance that `url` names. It connects on first use.
    pub async fn connect(url: &StoreUrl, table: &str) -> Result<Self> {
        TableClient::new(url, table).map(Self)
    }
}

#[async_trait]
impl Backend for BigtableBackend {
    fn limits(&self) -> Limits {
        Limits {
            read_rows: 1000,
            writes: 1000,
            write_cells: 20_000,
            write_bytes: 4 << 20,
            chunk_bytes: 4 << 20,
            concurrency: 16,
            caps_rows: true,
        }
    }

    async fn create(&self, retention: &Retention) -> Result<()> {
        admin::create(&self.0, retention).await
    }

    async fn set_retention(&self, retention: &Retention) -> Result<()> {
        admin::set_retention(&self.0, retention).await
    }

    async fn read(&self, reads: &[RowRead]) -> Batch<Vec<TimedValue>> {
        Ok(read::cells(&self.0, reads).await)
    }

    async fn write(&self, writes: &[Write], _terms: &Terms) -> Batch<()> {
        write::apply(&self.0, writes).await
    }

    async fn read_plain(&self, rows: &[Row]) -> Batch<Option<Plain>> {
        Ok(read::plain(&self.0, rows).await)
    }

    async fn swap(&self, swap: &Swap) -> Result<bool> {
        write::swap(&self.0, swap).await
    }

    async fn scan(&self, scan: &IndexScan) -> Result<Vec<IndexEntry>> {
        read::entries(&self.0, scan).await
    }

    async fn problems(&self, retention: &Retention) -> Result<Vec<String>> {
        admin::problems(&self.0, retention).await
    }

    async fn describe(&self) -> Result<Vec<(&'static str, String)>> {
        let durability = if self.0.is_emulator() { "none: this is an emulator" } else { "the service's own" };
        Ok(vec![
            ("backend", "Bigtable".to_owned()),
            ("table", self.0.table.clone()),
            ("durability", durability.to_owned()),
        ])
    }
}
