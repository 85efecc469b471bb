//! A folder that is read file by file, as logs are. Even so, not all its files may count.

use std::collections::HashSet;

use stats_core::Result;

use super::other_tables::{self, DELTA_LOG, HUDI_LOG, SPARK_STREAM};
use super::stream_log::{self, STREAM_LOG};
use crate::storage::{Listed, Storage};

/// Whether a hidden folder of this name tells which files around it count. A listing must mention it.
pub fn is_log_folder(name: &str) -> bool {
    [STREAM_LOG, DELTA_LOG, HUDI_LOG].contains(&name)
}

/// The names of those `listed` files of `folder` that a Spark stream has not committed.
///
/// It fails if the folder holds a table or lies within one, since some of that table's files may be dead.
pub fn uncommitted_files(storage: &Storage, folder: &str, listed: &[Listed]) -> Result<HashSet<String>> {
    other_tables::rule_out_within(folder, listed)?;
    let (root, within, streams) = match other_tables::table_around(storage, folder)? {
        Some((stream, SPARK_STREAM)) => (stream, format!("{}/", &folder[stream.len() + 1..]), vec![String::new()]),
        Some((table, format)) => return Err(other_tables::only_a_part(folder, table, format)),
        None => (folder, String::new(), stream_log::stream_folders(listed)),
    };
    if streams.is_empty() {
        return Ok(HashSet::new());
    }
    let from_root = |file: &Listed| Listed { name: format!("{within}{}", file.name), ..Listed::default() };
    let mut committed = listed.iter().map(from_root).collect();
    streams.iter().try_for_each(|stream| stream_log::keep_committed(storage, root, stream, &mut committed))?;
    let committed: HashSet<_> = committed.iter().filter_map(|file| file.name.strip_prefix(&within)).collect();
    Ok(listed.iter().filter(|file| !committed.contains(&*file.name)).map(|file| file.name.clone()).collect())
}
