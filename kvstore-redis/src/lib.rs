#![doc = include_str!("../README.md")]

mod commands;
mod config;
mod connection;
mod connector;
mod error;
mod node;
mod sentinel;
mod survey;
mod tls;

use async_trait::async_trait;
use commands::Commands;
use config::RedisConfig;
use connector::Connector;
use kvstore_api::backend::{
    Backend, Batch, IndexEntry, IndexScan, Limits, Plain, Row, RowRead, StoreUrl, Swap, Terms, Write,
};
use kvstore_api::{Result, Retention, TimedValue};

/// A key prefix in Redis or Valkey, alone, behind Sentinel or as a cluster.
#[derive(Debug)]
pub struct RedisBackend {
    connector: Connector,
    commands: Commands,
}

impl RedisBackend {
    /// Uses the keys that start with `<table>:` on the server that `url` names. It connects on first use.
    pub async fn connect(url: &StoreUrl, table: &str) -> Result<Self> {
        Ok(Self {
            connector: Connector::new(RedisConfig::from_url(url)?),
            commands: Commands { prefix: format!("{table}:") },
        })
    }
}

#[async_trait]
impl Backend for RedisBackend {
    fn limits(&self) -> Limits {
        // A transaction holds up the server, so it stays within a few milliseconds.
        Limits {
            read_rows: 500,
            writes: 500,
            write_cells: 1000,
            write_bytes: 4 << 20,
            chunk_bytes: 1 << 20,
            concurrency: 8,
            caps_rows: true,
        }
    }

    async fn create(&self, _retention: &Retention) -> Result<()> {
        Ok(())
    }

    async fn read(&self, reads: &[RowRead]) -> Batch<Vec<TimedValue>> {
        let replies = self.connector.read(reads.iter().map(|read| self.commands.read(read)).collect()).await?;
        Ok(replies.into_iter().zip(reads).map(|(reply, read)| commands::cells(reply?, read.limit)).collect())
    }

    async fn write(&self, writes: &[Write], terms: &Terms) -> Batch<()> {
        self.connector.write(writes, |write, commands| self.commands.write(write, terms, commands)).await
    }

    async fn read_plain(&self, rows: &[Row]) -> Batch<Option<Plain>> {
        let replies = self.connector.read(rows.iter().map(|row| self.commands.read_plain(row)).collect()).await?;
        Ok(replies.into_iter().map(|reply| commands::plain(reply?)).collect())
    }

    async fn swap(&self, swap: &Swap) -> Result<bool> {
        self.connector.write_if(self.commands.swap(swap)).await
    }

    async fn scan(&self, scan: &IndexScan) -> Result<Vec<IndexEntry>> {
        let reply = self.connector.read(vec![self.commands.scan(scan)]).await?.remove(0)?;
        let entries: Vec<(Vec<u8>, i64)> = error::parse(reply)?;
        Ok(entries.into_iter().map(|(name, stamp)| IndexEntry { name: name.into(), stamp }).collect())
    }

    async fn problems(&self, _retention: &Retention) -> Result<Vec<String>> {
        self.connector.problems().await
    }

    async fn server_millis(&self) -> Result<Option<i64>> {
        self.connector.server_millis().await
    }

    async fn describe(&self) -> Result<Vec<(&'static str, String)>> {
        let mut details = self.connector.describe().await?;
        details.push(("prefix", self.commands.prefix.clone()));
        Ok(details)
    }
}
