//! `featwatch kv`: the raw store.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Subcommand;
use featwatch::kvstore::{DeleteRequest, GetRequest, ListRequest, MAX_VALUE_BYTES, PutOutcome, PutRequest, TimedValue};
use featwatch::{KVStore, KVStoreExt};
use serde_json::json;

use crate::context::Context;
use crate::output::print;
use crate::output::print_json;
use crate::output::printable;
use crate::time::TimeRange;
use featwatch::time::format_duration;
use featwatch::time::format_time;
use featwatch::time::parse_time;

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Write a timed cell or, without --ts, the key's plain value
    Put {
        dataset: String,
        key: OsString,
        #[arg(required_unless_present = "file", allow_negative_numbers = true)]
        value: Option<OsString>,
        /// Take the value from a file; - is standard input
        #[arg(long, conflicts_with = "value")]
        file: Option<PathBuf>,
        /// The cell's time: a date, RFC 3339, epoch milliseconds, or an age such as 7d
        #[arg(long, value_name = "TIME", value_parser = parse_time, allow_negative_numbers = true)]
        ts: Option<i64>,
    },
    /// Read a key's cells in a range or, with no range, its plain value if it has one
    Get {
        dataset: String,
        key: OsString,
        #[command(flatten)]
        range: TimeRange,
        /// Write only the newest value, byte for byte
        #[arg(long, conflicts_with = "json")]
        raw: bool,
    },
    /// List the keys of a dataset or, without one, the datasets
    List {
        dataset: Option<String>,
        /// Only keys that start with this
        #[arg(long, requires = "dataset")]
        prefix: Option<OsString>,
    },
    /// Delete a key or, with a range, its cells in that range
    Delete {
        dataset: String,
        key: OsString,
        #[command(flatten)]
        range: TimeRange,
    },
}

pub(crate) async fn run(command: Command, context: &Context) -> Result<()> {
    let store = context.open().await?;
    match command {
        Command::Put { dataset, key, value, file, ts } => {
            let value = file.map_or_else(|| Ok(value.unwrap_or_default().into_encoded_bytes()), read_value)?;
            put(&store, PutRequest { ts_millis: ts, ..PutRequest::new(dataset, key.into_encoded_bytes(), value) })
                .await?;
            context.output(&json!({ "stored": true }), || "Stored.")
        }
        Command::Get { dataset, key, range, raw } => {
            let (from, to) = range.bounds()?;
            let values = store.get(GetRequest::new(dataset, key.into_encoded_bytes()).between(from, to)).await?;
            if raw {
                io::stdout().write_all(&values.last().context("the key has no value")?.bytes)?;
                return Ok(io::stdout().flush()?);
            }
            print_values(&values, context)
        }
        Command::List { dataset: None, .. } => {
            let datasets = store.datasets().await?;
            context.output(&datasets, || lines(datasets.iter().map(|name| printable(name)), "The store is empty."))
        }
        Command::List { dataset: Some(dataset), prefix } => {
            let keys =
                store.list_all(ListRequest::new(dataset, prefix.unwrap_or_default().into_encoded_bytes())).await?;
            let entry = |key| json!({ "key": str::from_utf8(key).ok(), "key_base64": BASE64_STANDARD.encode(key) });
            let entries: Vec<_> = keys.iter().map(|key| entry(key)).collect();
            context.output(&entries, || lines(keys.iter().map(|key| as_text(key)), "No keys."))
        }
        Command::Delete { dataset, key, range } => {
            let (from, to) = range.bounds()?;
            store.delete(DeleteRequest::new(dataset, key.into_encoded_bytes()).between(from, to)).await?;
            context.output(&json!({ "deleted": true }), || "Deleted.")
        }
    }
}

fn read_value(path: PathBuf) -> Result<Vec<u8>> {
    let cannot_read = || format!("cannot read {}", path.display());
    let source: Box<dyn Read> = if path.as_os_str() == "-" {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(&path).with_context(cannot_read)?)
    };
    let mut value = Vec::new();
    if source.take(MAX_VALUE_BYTES as u64 + 1).read_to_end(&mut value).with_context(cannot_read)? > MAX_VALUE_BYTES {
        bail!("{} is larger than the limit of 8 MiB for a value", path.display());
    }
    Ok(value)
}

async fn put(store: &dyn KVStore, request: PutRequest) -> Result<()> {
    let millis = request.ts_millis.unwrap_or_default();
    match store.put(request).await? {
        PutOutcome::Stored => Ok(()),
        PutOutcome::Expired if millis < 0 => bail!("not stored: {} is before 1970", format_time(millis)),
        PutOutcome::Expired => bail!(
            "not stored: {} has already expired under the store's retention of {}; \
             to keep it, first raise that with `featwatch store set --retention`",
            format_time(millis),
            format_duration(store.retention().await?.ttl_millis)
        ),
    }
}

fn print_values(values: &[TimedValue], context: &Context) -> Result<()> {
    if context.json {
        let entry =
            |value: &TimedValue| json!({ "ts": value.millis, "value_base64": BASE64_STANDARD.encode(&value.bytes) });
        return print_json(&values.iter().map(entry).collect::<Vec<_>>());
    }
    print(lines(
        values.iter().map(|value| format!("{}  {}", format_time(value.millis), as_text(&value.bytes))),
        "No values.",
    ))
}

fn as_text(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string(), printable)
}

fn lines(lines: impl ExactSizeIterator<Item = String>, if_none: &str) -> String {
    if lines.len() == 0 { if_none.to_owned() } else { lines.collect::<Vec<_>>().join("\n") }
}
