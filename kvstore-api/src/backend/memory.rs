//! A backend in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;

use super::{Backend, Batch, IndexEntry, IndexScan, Limits, Plain, Row, RowRead, Swap, Terms, Write};
use crate::{Result, Retention, TimedValue};

/// A table in memory that never reclaims expired cells: for tests, and the shortest example of a backend.
#[derive(Debug, Default)]
pub struct MemoryBackend(Mutex<MemoryTable>);

#[derive(Debug, Default)]
struct MemoryTable {
    rows: BTreeMap<Row, BTreeMap<i64, Bytes>>,
    plain: BTreeMap<Row, Plain>,
    index: BTreeMap<(Arc<str>, Bytes), i64>,
}

impl MemoryBackend {
    /// The size of all that the table holds.
    pub fn stored_bytes(&self) -> usize {
        let table = self.0.lock();
        let cells = table.rows.iter().flat_map(|(row, cells)| cells.values().map(|value| row.key.len() + value.len()));
        let plain = table.plain.iter().map(|(row, plain)| row.key.len() + plain.value.bytes.len());
        cells.chain(plain).chain(table.index.keys().map(|(_, name)| name.len())).sum()
    }
}

impl MemoryTable {
    fn read(&self, read: &RowRead) -> Vec<TimedValue> {
        let cells = self.rows.get(&read.row).into_iter().flat_map(|row| row.range(read.span.start..=read.span.end));
        cells
            .rev()
            .take(read.limit)
            .map(|(millis, bytes)| TimedValue { millis: *millis, bytes: bytes.clone() })
            .collect()
    }

    fn write(&mut self, write: Write) {
        match write {
            Write::Put(row, cells) => {
                self.rows.entry(row).or_default().extend(cells.into_iter().map(|cell| (cell.millis, cell.bytes)));
            }
            Write::Delete(row, span) => self.rows.entry(row).or_default().retain(|millis, _| !span.contains(*millis)),
            Write::Renew(_) => {}
            Write::Index(dataset, entries) => {
                self.index.extend(entries.into_iter().map(|entry| ((dataset.clone(), entry.name), entry.stamp)));
            }
            Write::Unindex(dataset, entry) => {
                let address = (dataset, entry.name);
                if self.index.get(&address).is_some_and(|stamp| *stamp <= entry.stamp) {
                    self.index.remove(&address);
                }
            }
        }
    }
}

#[async_trait]
impl Backend for MemoryBackend {
    fn limits(&self) -> Limits {
        Limits {
            read_rows: 100,
            writes: 100,
            write_cells: 500,
            write_bytes: 4 << 20,
            chunk_bytes: 1 << 20,
            concurrency: 8,
            caps_rows: false,
        }
    }

    async fn create(&self, _retention: &Retention) -> Result<()> {
        Ok(())
    }

    async fn read(&self, reads: &[RowRead]) -> Batch<Vec<TimedValue>> {
        let table = self.0.lock();
        Ok(reads.iter().map(|read| Ok(table.read(read))).collect())
    }

    async fn write(&self, writes: &[Write], _terms: &Terms) -> Batch<()> {
        let mut table = self.0.lock();
        writes.iter().for_each(|write| table.write(write.clone()));
        Ok(vec![Ok(()); writes.len()])
    }

    async fn read_plain(&self, rows: &[Row]) -> Batch<Option<Plain>> {
        let table = self.0.lock();
        Ok(rows.iter().map(|row| Ok(table.plain.get(row).cloned())).collect())
    }

    async fn swap(&self, swap: &Swap) -> Result<bool> {
        let mut table = self.0.lock();
        if table.plain.get(&swap.row).map(|plain| &plain.version) != swap.expected.as_ref() {
            return Ok(false);
        }
        match &swap.new {
            Some(new) => table.plain.insert(swap.row.clone(), new.clone()),
            None => table.plain.remove(&swap.row),
        };
        Ok(true)
    }

    async fn scan(&self, scan: &IndexScan) -> Result<Vec<IndexEntry>> {
        let range = (scan.dataset.clone(), scan.from.clone())..(scan.dataset.clone(), scan.until.clone());
        let table = self.0.lock();
        let entries = table.index.range(range).take(scan.limit);
        Ok(entries.map(|((_, name), stamp)| IndexEntry { name: name.clone(), stamp: *stamp }).collect())
    }

    async fn describe(&self) -> Result<Vec<(&'static str, String)>> {
        Ok(vec![("backend", "memory".to_owned()), ("durability", "none".to_owned())])
    }
}
