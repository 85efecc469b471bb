//! The key layout, and each operation as commands.

use bytes::Buf;
use kvstore_api::backend::{IndexEntry, IndexScan, Plain, Row, RowRead, Swap, Terms, Write};
use kvstore_api::{Bytes, Error, Result, Retention, TimedValue};
use redis::{Cmd, Pipeline, Value, cmd};
use uuid::Uuid;

use crate::error;

/// The commands for the keys that start with a prefix.
#[derive(Debug)]
pub(crate) struct Commands {
    pub(crate) prefix: String,
}

impl Commands {
    pub(crate) fn read(&self, read: &RowRead) -> Cmd {
        let key = self.key("cells", &read.row);
        let mut range = Cmd::with_capacity(7, key.len() + 64);
        range.arg("ZREVRANGEBYSCORE").arg(key).arg((read.span.end, read.span.start));
        // Writes trim rows to the cap, so a limit of that size would save the server nothing.
        if read.limit < *Retention::CELL_CAPS.start() {
            range.arg(("LIMIT", 0, read.limit));
        }
        range
    }

    /// Adds commands that all concern one cluster slot, and that must run as a transaction if there are several.
    /// Cells do not pass through a script, which would copy and hash every value.
    pub(crate) fn write(&self, write: &Write, terms: &Terms, commands: &mut Pipeline) {
        let retention = terms.retention;
        let last = match write {
            Write::Put(row, cells) => {
                let key = self.key("cells", row);
                let size = cells.iter().map(|cell| cell.bytes.len() + 24).sum::<usize>();
                let mut add = Cmd::with_capacity(2 * cells.len() + 2, key.len() + size + 4);
                add.arg("ZADD").arg(&key);
                for cell in cells {
                    commands.zrembyscore(&key, cell.millis, cell.millis);
                    write_timed(add.arg(cell.millis), &[], cell);
                }
                commands.add_command(add);
                let expiry = retention.expiry(cells.iter().map(|cell| cell.millis).max().unwrap_or_default());
                // GT alone would ignore a new key, which has no expiry yet.
                for condition in ["NX", "GT"] {
                    commands.cmd("PEXPIREAT").arg(&key).arg((expiry, condition));
                }
                Cmd::zremrangebyrank(key, 0, -(retention.max_cells as isize) - 1)
            }
            Write::Delete(row, span) => Cmd::zrembyscore(self.key("cells", row), span.start, span.end),
            Write::Renew(row) => {
                script(include_str!("scripts/renew.lua"), &[self.key("cells", row)], retention.ttl_millis)
            }
            Write::Index(dataset, entries) => {
                let last_expired = terms.confirmed - retention.ttl_millis - Terms::INDEX_EXTRA_MILLIS;
                let entries: Vec<_> = entries.iter().map(entry_arguments).collect();
                script(include_str!("scripts/index.lua"), &self.index_keys(dataset), (last_expired, entries))
            }
            Write::Unindex(dataset, entry) => {
                script(include_str!("scripts/unindex.lua"), &self.index_keys(dataset), entry_arguments(entry))
            }
        };
        commands.add_command(last);
    }

    pub(crate) fn read_plain(&self, row: &Row) -> Cmd {
        Cmd::get(self.key("plain", row))
    }

    pub(crate) fn swap(&self, Swap { row, expected, new }: &Swap) -> Cmd {
        let keys = ["plain", &format!("receipt:{}", Uuid::new_v4())].map(|kind| self.key(kind, row));
        // Freeing a full server takes changes to the values that say what it holds. Only new values are refused there.
        let may_overfill = expected.is_some() || row.dataset.is_empty();
        let source = match may_overfill {
            true => concat!("#!lua flags=allow-oom\n", include_str!("scripts/swap.lua")),
            false => concat!("#!lua\n", include_str!("scripts/swap.lua")),
        };
        let mut command = script(source, &keys, expected.as_deref().unwrap_or_default());
        match new {
            Some(new) => write_timed(&mut command, &new.version, &new.value),
            None => _ = command.arg(""),
        }
        command
    }

    pub(crate) fn scan(&self, scan: &IndexScan) -> Cmd {
        let range = ([b"[", &*scan.from].concat(), [b"(", &*scan.until].concat(), scan.limit);
        script(include_str!("scripts/scan.lua"), &self.index_keys(&scan.dataset), range)
    }

    fn index_keys(&self, dataset: &str) -> [Vec<u8>; 3] {
        let row = Row { dataset: dataset.into(), key: Bytes::new() };
        ["names", "stamps", "lasting"].map(|kind| self.key(kind, &row))
    }

    /// The row's id stands in braces, so that all its keys share a cluster slot. A `}` within the id only shortens that
    /// tag. It cannot make it empty, because an id starts with a digit.
    fn key(&self, kind: &str, row: &Row) -> Vec<u8> {
        let mut key = Vec::with_capacity(self.prefix.len() + kind.len() + row.dataset.len() + row.key.len() + 8);
        [&self.prefix, kind, ":{"].into_iter().for_each(|part| key.extend_from_slice(part.as_bytes()));
        row.append_id(&mut key);
        key.push(b'}');
        key
    }
}

/// Scripts are short and seldom needed, so they are sent in full and no server can lack them.
fn script(source: &str, keys: &[Vec<u8>], arguments: impl redis::ToRedisArgs) -> Cmd {
    let mut command = cmd("EVAL");
    command.arg((source, keys.len())).arg(keys).arg(arguments);
    command
}

fn entry_arguments(entry: &IndexEntry) -> (&[u8], i64, u32) {
    (&entry.name, entry.stamp, if entry.expires() { 2 } else { 3 })
}

/// The timestamp in front of the value keeps equal values distinct within a sorted set.
fn write_timed(command: &mut Cmd, head: &[u8], value: &TimedValue) {
    use std::io::Write;

    use redis::RedisWrite;
    let mut argument = command.writer_for_next_arg();
    for part in [head, &value.millis.to_be_bytes(), &value.bytes] {
        // It writes into a vector, which cannot fail.
        let _ = argument.write_all(part);
    }
}

fn timed_value(mut record: Bytes) -> Result<TimedValue> {
    let millis = record.try_get_i64().map_err(|_| Error::corrupt("a value is cut short"))?;
    Ok(TimedValue { millis, bytes: record })
}

pub(crate) fn cells(reply: Value, limit: usize) -> Result<Vec<TimedValue>> {
    let Value::Array(members) = reply else { return Err(Error::corrupt("a row is not a sorted set")) };
    members.into_iter().take(limit).map(|member| timed_value(error::parse::<Vec<u8>>(member)?.into())).collect()
}

pub(crate) fn plain(reply: Value) -> Result<Option<Plain>> {
    let Some(mut record) = error::parse::<Option<Vec<u8>>>(reply)?.map(Bytes::from) else { return Ok(None) };
    let version = record.split_to(Plain::VERSION_BYTES.min(record.len()));
    Ok(Some(Plain { version, value: timed_value(record)? }))
}
