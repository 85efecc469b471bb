//! What must not be taken for one folder of Parquet files.
//!
//! The Parquet files of an Iceberg, Delta, Hudi or Paimon table include rows that were replaced, deleted or never
//! committed. So such a table's folder must never be read as a plain one. Nor must a folder around it or within it.

use stats_core::{Error, ErrorKind, Result};

use super::date_folders;
use super::stream_log::STREAM_LOG;
use crate::iceberg::is_metadata;
use crate::storage::path::{self, Address};
use crate::storage::{Listed, Storage};

pub(crate) const DELTA_LOG: &str = "_delta_log";
pub(super) const HUDI_LOG: &str = ".hoodie";
pub(super) const SPARK_STREAM: &str = "a Spark stream's";

/// Refuses `folder`, whose content is `listed`, if it has to do with such a table.
pub(super) fn rule_out(storage: &Storage, folder: &str, listed: &[Listed]) -> Result<()> {
    rule_out_within(folder, listed)?;
    table_around(storage, folder)?.map_or(Ok(()), |(outer, format)| Err(only_a_part(folder, outer, format)))
}

pub(super) fn rule_out_within(folder: &str, listed: &[Listed]) -> Result<()> {
    if let Some((table, format)) = listed.iter().filter_map(|file| table_of(&file.name)).min() {
        return Err(Error::invalid(match (table.trim_end_matches('/'), format) {
            ("", "a Delta" | "an Iceberg") => format!("{folder} is {format} table, but its metadata is incomplete"),
            ("", _) => format!("{folder} is {format} table, which is not supported"),
            (table, _) => format!("{folder} is not a table: it holds {format} table in {table}"),
        }));
    }
    Ok(())
}

pub(super) fn only_a_part(folder: &str, table: &str, format: &str) -> Error {
    Error::invalid(format!("{folder} is only a part of {format} table: give its folder, {table}"))
}

/// The folder and the format of the table that `folder` is a partition of.
pub(super) fn table_around<'a>(storage: &Storage, folder: &'a str) -> Result<Option<(&'a str, &'static str)>> {
    let mut inner = folder;
    while let (outer, name) = path::split(inner)
        && (name.contains('=') || name == "data")
        // A bucket of that name has nothing around it.
        && !Address::of(inner).path.is_empty()
    {
        if let Some(format) = format_in(storage, outer).or_else(unless_forbidden)? {
            return Ok(Some((outer, format)));
        }
        inner = outer;
    }
    Ok(None)
}

/// Refuses `folder` unless all its partitions start in one place, and that holds all its `data` files.
pub(super) fn rule_out_several(folder: &str, data: &[Listed]) -> Result<()> {
    /// The plain folders in front of a file's first partition folder, if it lies in one.
    fn root_of(file: &Listed) -> Option<&str> {
        let (before, _) = path::split(&file.name).0.split_once('=')?;
        let before = date_folders::find(before).map_or(before, |(start, _)| &before[..start]);
        Some(&before[..before.rfind('/').map_or(0, |slash| slash + 1)])
    }
    let Some(root) = data.iter().find_map(root_of) else { return Ok(()) };
    let is_stray = |file: &&Listed| root_of(file).map_or(!file.name.starts_with(root), |other| other != root);
    let Some(stray) = data.iter().find(is_stray) else { return Ok(()) };
    let other = root_of(stray).unwrap_or(path::split(&stray.name).0);
    Err(Error::invalid(format!(
        "{folder} holds more than one table, such as {folder}/{root} and {folder}/{other}: give the folder of one"
    )))
}

/// If `file` belongs to the metadata of a table, that table's folder and format.
fn table_of(file: &str) -> Option<(&str, &'static str)> {
    let log = |name| {
        let mut starts = file.match_indices(name).map(|(start, _)| file.split_at(start));
        let is_whole = |before: &str, rest: &str| {
            (before.is_empty() || before.ends_with('/')) && rest.split('/').next() == Some(name)
        };
        starts.find(|(before, rest)| is_whole(before, rest)).map(|(before, _)| before)
    };
    let (folder, name) = path::split(file);
    match path::split(folder) {
        (table, "metadata") if is_metadata(name) || name.starts_with("snap-") => Some((table, "an Iceberg")),
        (table, "snapshot") if name.starts_with("snapshot-") && !name.contains('.') => Some((table, "a Paimon")),
        _ => log(DELTA_LOG).map(|table| (table, "a Delta")).or_else(|| Some((log(HUDI_LOG)?, "a Hudi"))),
    }
}

fn format_in(storage: &Storage, folder: &str) -> Result<Option<&'static str>> {
    Ok(if storage.has_files(&format!("{folder}/{DELTA_LOG}"))? {
        Some("a Delta")
    } else if storage.has_files(&format!("{folder}/{HUDI_LOG}"))? {
        Some("a Hudi")
    } else if storage.has_files(&format!("{folder}/{STREAM_LOG}"))? {
        Some(SPARK_STREAM)
    } else {
        (!storage.list(&format!("{folder}/metadata"), is_metadata)?.is_empty()).then_some("an Iceberg")
    })
}

/// Ignores a refusal of access, because the right to read a table need not extend to the folders around it.
fn unless_forbidden<T>(error: Error) -> Result<Option<T>> {
    if error.kind() == ErrorKind::PermissionDenied { Ok(None) } else { Err(error) }
}
