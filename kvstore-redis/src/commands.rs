//! The key layout, and each operation as one command.

use std::sync::LazyLock;

use kvstore_api::backend::{IndexEntry, IndexScan, Plain, Row, RowRead, Swap, Terms, Write};
use kvstore_api::{Bytes, Error, Result, TimedValue};
use redis::{Cmd, Value, cmd};
use uuid::Uuid;

use crate::error;

struct Script {
    source: &'static str,
    hash: String,
}

macro_rules! script {
    ($name:ident, $file:literal) => {
        static $name: LazyLock<Script> = LazyLock::new(|| {
            let source = include_str!($file);
            Script { source, hash: redis::Script::new(source).get_hash().to_owned() }
        });
    };
}

script!(PUT, "scripts/put.lua");
script!(RENEW, "scripts/renew.lua");
script!(SWAP, "scripts/swap.lua");
script!(INDEX, "scripts/index.lua");
script!(UNINDEX, "scripts/unindex.lua");
script!(SCAN, "scripts/scan.lua");

/// Builds the commands of one batch.
pub(crate) struct Commands<'a> {
    prefix: &'a str,
    is_cluster: bool,
    /// The script that this batch has last sent in full.
    loaded: Option<&'static str>,
}

impl<'a> Commands<'a> {
    pub(crate) fn new(prefix: &'a str, is_cluster: bool) -> Self {
        Self { prefix, is_cluster, loaded: None }
    }

    pub(crate) fn read(&self, read: &RowRead) -> Cmd {
        let mut range = cmd("ZREVRANGEBYSCORE");
        range.arg(self.cells_key(&read.row)).arg(read.span.end).arg(read.span.start).arg(("LIMIT", 0, read.limit));
        range
    }

    pub(crate) fn write(&mut self, write: &Write, terms: &Terms) -> Cmd {
        let retention = terms.retention;
        let last_expired = terms.now - retention.ttl_millis;
        let mut command;
        match write {
            Write::Put(row, cells) => {
                let newest = cells.iter().map(|cell| cell.millis).max().unwrap_or_default();
                command = self.call(&PUT, &[self.cells_key(row)]);
                command.arg((retention.expiry(newest), -(retention.max_cells as i64) - 1, last_expired));
                for cell in cells {
                    command.arg(cell.millis);
                    write_timed(&mut command, &[], cell);
                }
            }
            Write::Delete(row, span) => {
                command = cmd("ZREMRANGEBYSCORE");
                command.arg(self.cells_key(row)).arg((span.start, span.end));
            }
            Write::Renew(row) => {
                command = self.call(&RENEW, &[self.cells_key(row)]);
                command.arg(retention.ttl_millis);
            }
            Write::Index(dataset, entries) => {
                command = self.call(&INDEX, &self.index_keys(dataset));
                command.arg(last_expired - Terms::INDEX_EXTRA_MILLIS);
                entries.iter().for_each(|entry| write_entry(&mut command, entry));
            }
            Write::Unindex(dataset, entry) => {
                command = self.call(&UNINDEX, &self.index_keys(dataset));
                write_entry(&mut command, entry);
            }
        }
        command
    }

    pub(crate) fn read_plain(&self, row: &Row) -> Cmd {
        Cmd::get(self.tagged("plain", &row.id()))
    }

    pub(crate) fn swap(&mut self, swap: &Swap) -> Cmd {
        let id = swap.row.id();
        let receipt = self.tagged(&format!("receipt:{}", Uuid::new_v4()), &id);
        let mut command = self.call(&SWAP, &[self.tagged("plain", &id), receipt]);
        command.arg(swap.expected.as_deref().unwrap_or_default());
        match &swap.new {
            Some(new) => write_timed(&mut command, &new.version, &new.value),
            None => _ = command.arg(""),
        }
        command
    }

    pub(crate) fn scan(&mut self, scan: &IndexScan) -> Cmd {
        let mut command = self.call(&SCAN, &self.index_keys(&scan.dataset));
        command.arg([b"[", &*scan.from].concat()).arg([b"(", &*scan.until].concat()).arg(scan.limit);
        command
    }

    /// A pipeline sends a script in full once and by hash from then on, so no server can lack it.
    fn call(&mut self, script: &'static Script, keys: &[Vec<u8>]) -> Cmd {
        let is_loaded = !self.is_cluster && self.loaded.replace(&script.hash) == Some(&script.hash);
        let mut command = cmd(if is_loaded { "EVALSHA" } else { "EVAL" });
        command.arg(if is_loaded { &script.hash } else { script.source }).arg(keys.len()).arg(keys);
        command
    }

    fn cells_key(&self, row: &Row) -> Vec<u8> {
        self.tagged("cells", &row.id())
    }

    fn index_keys(&self, dataset: &str) -> [Vec<u8>; 3] {
        let id = Row { dataset: dataset.into(), key: Bytes::new() }.id();
        ["names", "stamps", "lasting"].map(|kind| self.tagged(kind, &id))
    }

    /// Keys with the same `id` share a cluster slot. A `}` in it only ends the tag early, and never at its start.
    fn tagged(&self, kind: &str, id: &[u8]) -> Vec<u8> {
        [self.prefix.as_bytes(), kind.as_bytes(), b":{", id, b"}"].concat()
    }
}

/// The timestamp in front of the value keeps equal values distinct within a sorted set.
fn write_timed(command: &mut Cmd, head: &[u8], value: &TimedValue) {
    use redis::RedisWrite;
    use std::io::Write;
    let mut argument = command.writer_for_next_arg();
    for part in [head, &value.millis.to_be_bytes(), &value.bytes] {
        // It writes into a vector, which cannot fail.
        let _ = argument.write_all(part);
    }
}

fn write_entry(command: &mut Cmd, entry: &IndexEntry) {
    command.arg(&*entry.name).arg((entry.stamp, if entry.expires() { 2 } else { 3 }));
}

fn timed_value(record: &Bytes, start: usize) -> Result<TimedValue> {
    let millis =
        record.get(start..).and_then(<[u8]>::first_chunk).ok_or_else(|| Error::corrupt("a value is cut short"))?;
    Ok(TimedValue { millis: i64::from_be_bytes(*millis), bytes: record.slice(start + 8..) })
}

pub(crate) fn cells(reply: Value) -> Result<Vec<TimedValue>> {
    let Value::Array(members) = reply else { return Err(Error::corrupt("a row is not a sorted set")) };
    members.into_iter().map(|member| timed_value(&error::parse::<Vec<u8>>(member)?.into(), 0)).collect()
}

pub(crate) fn plain(reply: Value) -> Result<Option<Plain>> {
    let Some(record) = error::parse::<Option<Vec<u8>>>(reply)?.map(Bytes::from) else { return Ok(None) };
    let value = timed_value(&record, Plain::VERSION_BYTES)?;
    Ok(Some(Plain { version: record.slice(..Plain::VERSION_BYTES), value }))
}
