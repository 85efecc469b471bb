#![doc = include_str!("../README.md")]

mod connections;
mod files;
mod sql;

use std::path::PathBuf;

use async_trait::async_trait;
use connections::Connections;
use kvstore_api::backend::{
    Backend, Batch, IndexEntry, IndexScan, Limits, Plain, Row, RowRead, StoreUrl, Swap, Terms, Write,
};
use kvstore_api::{Error, ErrorKind, MAX_VALUE_BYTES, Result, Retention, TimedValue};

/// A table in a SQLite file, which several processes can share.
#[derive(Debug)]
pub struct EmbeddedBackend {
    file: PathBuf,
    connections: Connections,
}

impl EmbeddedBackend {
    /// Uses the file `<table>.sqlite` in the folder that `url` names, creating both if need be. Only their owner may
    /// read what it creates.
    pub async fn connect(url: &StoreUrl, table: &str) -> Result<Self> {
        url.options(&[])?;
        let folder = url.file_path()?;
        if folder.is_file() {
            return Err(Error::invalid("it is a file, and an embedded store is a folder"));
        }
        let file = folder.join(format!("{table}.sqlite"));
        files::create_private(&folder, &file).map_err(|error| Error::caused_by(ErrorKind::Failed, &error))?;
        Ok(Self { connections: Connections::new(file.clone()), file })
    }
}

#[async_trait]
impl Backend for EmbeddedBackend {
    fn limits(&self) -> Limits {
        Limits {
            read_rows: 2000,
            writes: 20_000,
            write_cells: 50_000,
            // Each call waits for the disk once.
            write_bytes: 128 << 20,
            chunk_bytes: MAX_VALUE_BYTES,
            concurrency: std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 8),
            caps_rows: true,
        }
    }

    async fn create(&self, _retention: &Retention) -> Result<()> {
        self.connections.exclusive(sql::create).await
    }

    async fn read(&self, reads: &[RowRead]) -> Batch<Vec<TimedValue>> {
        self.connections.read_each(reads, sql::read).await
    }

    async fn write(&self, writes: &[Write], terms: &Terms) -> Batch<()> {
        let writes = writes.to_vec();
        let terms = *terms;
        self.connections
            .write(move |db| {
                sql::reclaim(db, terms.confirmed)?;
                writes.iter().map(|write| sql::write(db, write, &terms).map(Ok)).collect()
            })
            .await
    }

    async fn read_plain(&self, rows: &[Row]) -> Batch<Option<Plain>> {
        self.connections.read_each(rows, sql::read_plain).await
    }

    async fn swap(&self, swap: &Swap) -> Result<bool> {
        let swap = swap.clone();
        self.connections.write(move |db| sql::swap(db, &swap)).await
    }

    async fn scan(&self, scan: &IndexScan) -> Result<Vec<IndexEntry>> {
        self.connections.read_each(std::slice::from_ref(scan), sql::scan).await?.remove(0)
    }

    async fn erase_deleted(&self) -> Result<()> {
        self.connections.exclusive(sql::rebuild).await
    }

    async fn describe(&self) -> Result<Vec<(&'static str, String)>> {
        Ok(vec![
            ("backend", format!("embedded (SQLite {})", rusqlite::version())),
            ("file", self.file.display().to_string()),
            ("bytes", self.connections.read(sql::size).await?.to_string()),
            ("durability", "synced to disk before each write is acknowledged".to_owned()),
        ])
    }
}
