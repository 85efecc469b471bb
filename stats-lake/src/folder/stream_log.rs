//! The log of a Spark stream, which alone says which of a folder's files were committed.
//!
//! `_spark_metadata` has a file for each batch, named by its number. Now and then one is named `N.compact`, and repeats
//! all before it. A file starts with the line `v1`, and has a line of JSON for each data file.

use std::collections::BTreeMap;

use foldhash::HashMap;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use stats_core::{Error, Result};

use crate::storage::{Listed, Storage, path};

/// The name of the folder in which a Spark stream keeps its log.
pub(super) const STREAM_LOG: &str = "_spark_metadata";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LogEntry {
    /// A URL, from where the folder lay when it was written.
    path: String,
    #[serde(default)]
    modification_time: i64,
    #[serde(default)]
    action: String,
}

/// The folders among `listed` that have a log. Each is empty or ends with a slash.
pub(super) fn stream_folders(listed: &[Listed]) -> Vec<String> {
    let stream_of = |file: &Listed| {
        let (before, after) = file.name.split_once(STREAM_LOG)?;
        let is_whole = (before.is_empty() || before.ends_with('/')) && (after.is_empty() || after.starts_with('/'));
        is_whole.then(|| before.to_owned())
    };
    let mut streams: Vec<_> = listed.iter().filter_map(stream_of).collect();
    streams.sort_unstable();
    streams.dedup();
    streams
}

/// Leaves of the `data` files within `stream` those that its log lists. A listed file that is missing is added, so that
/// reading it fails. `stream` is one of the [`stream_folders`] of `folder`.
pub(super) fn keep_committed(storage: &Storage, folder: &str, stream: &str, data: &mut Vec<Listed>) -> Result<()> {
    let found = data.extract_if(.., |file| file.name.starts_with(stream));
    let mut found: HashMap<_, _> = found.map(|file| (file.name[stream.len()..].to_owned(), file)).collect();
    let mut missing = Vec::new();
    // Where the stream's folder lay, as the log spells it.
    let mut root = None;
    for (url, modified_millis) in committed(storage, &format!("{folder}/{stream}{STREAM_LOG}"))? {
        // The folder may have been moved or copied, so a file is known by the end of its path.
        let mut starts = [0].into_iter().chain(url.match_indices('/').map(|(slash, _)| slash + 1));
        match starts.find_map(|start| Some((start, found.remove(&url[start..])?))) {
            Some((start, file)) => {
                root.get_or_insert_with(|| url[..start].to_owned());
                data.push(file);
            }
            None => missing.push((url, modified_millis)),
        }
    }
    for (url, modified_millis) in missing {
        let within = root.as_ref().and_then(|root| url.strip_prefix(root)).unwrap_or_else(|| partitions_and_name(&url));
        data.push(Listed { name: format!("{stream}{within}"), size: 0, modified_millis, version: 0 });
    }
    Ok(())
}

/// The end of a URL: the file's name, and the partition folders before it.
fn partitions_and_name(url: &str) -> &str {
    let mut root = path::split(url).0;
    while path::split(root).1.contains('=') {
        root = path::split(root).0;
    }
    url[root.len()..].trim_start_matches('/')
}

/// The decoded URL of each committed file, and when it was written.
fn committed(storage: &Storage, log: &str) -> Result<BTreeMap<String, i64>> {
    let mut files = BTreeMap::new();
    for name in current_batches(storage, log)? {
        let location = format!("{log}/{name}");
        let entries = storage.object(&location).and_then(|object| entries(&object.text()?));
        for entry in entries.map_err(|error| error.context(format_args!("cannot read the stream's log {location}")))? {
            let url = percent_decode_str(&entry.path).decode_utf8_lossy().into_owned();
            if entry.action == "delete" {
                files.remove(&url);
            } else {
                files.insert(url, entry.modification_time);
            }
        }
    }
    Ok(files)
}

/// The names of the last compacted batch and of those after it, in order.
fn current_batches(storage: &Storage, log: &str) -> Result<Vec<String>> {
    let numbered = |file: Listed| Some((file.name.trim_end_matches(".compact").parse::<u64>().ok()?, file.name));
    let mut batches: Vec<_> = storage.list(log, |_| true)?.into_iter().filter_map(numbered).collect();
    batches.sort_unstable();
    let compacted = batches.iter().rposition(|(_, name)| name.ends_with(".compact"));
    batches.drain(..compacted.unwrap_or(0));
    let first = compacted.map_or(0, |_| batches[0].0);
    match (first..=u64::MAX).zip(&batches).find(|(expected, (number, _))| expected != number) {
        Some((absent, _)) => Err(Error::invalid(format!("the stream's log {log} lacks batch {absent}"))),
        None => Ok(batches.into_iter().map(|(_, name)| name).collect()),
    }
}

fn entries(batch: &str) -> Result<Vec<LogEntry>> {
    let mut lines = batch.lines().filter(|line| !line.trim().is_empty());
    if lines.next() != Some("v1") {
        return Err(Error::invalid("it does not start with the version v1"));
    }
    lines.map(|line| serde_json::from_str(line).map_err(Error::invalid)).collect()
}
