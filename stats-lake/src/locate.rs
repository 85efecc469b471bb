//! Tells which table, of which format, lies at a location.

use std::sync::Arc;

use stats_core::{Error, Hint, Result};

#[cfg(feature = "delta")]
use crate::delta::DeltaTable;
use crate::folder::{DELTA_LOG, Folder, without_parquet_extension};
use crate::iceberg::IcebergTable;
use crate::storage::Storage;
use crate::storage::path::{self, Address};

/// A table in one of the formats.
#[derive(Clone)]
pub(crate) enum AnyTable {
    Iceberg(Arc<IcebergTable>),
    #[cfg(feature = "delta")]
    Delta(Arc<DeltaTable>),
    Folder(Arc<Folder>),
}

/// Opens the table at a location, which is a folder, a Parquet file or an Iceberg metadata file. Also returns the
/// table's folder, or that Parquet file.
pub(crate) fn locate(storage: Arc<Storage>, location: &str) -> Result<(AnyTable, String)> {
    let location = absolute(location)?;
    let is_local = !path::is_remote(&location);
    let is_local_file = is_local && !std::path::Path::new(&location).is_dir();
    if (is_local_file || !is_local)
        && (location.ends_with(".json") || location.ends_with(".gz") && !is_parquet(&location))
    {
        let (table, folder) = IcebergTable::of_file(storage, &location)?;
        return Ok((AnyTable::Iceberg(table.into()), folder));
    }
    // In a bucket, a name such as `users.parquet` is often that of a folder.
    if (is_local_file || !is_local && is_parquet(&location))
        && let Some(file) = storage.file(&location)?.filter(|file| is_local || file.size > 0)
    {
        return Ok((AnyTable::Folder(Folder::of_file(storage, path::split(&location).0, file).into()), location));
    }
    if let Some(found) = with_metadata_in(&storage, &location)? {
        return Ok(found);
    }
    let folder = without_delta_log(&location);
    Ok((AnyTable::Folder(Folder::open(storage, folder)?.into()), folder.to_owned()))
}

/// The Iceberg or Delta table of a folder, if it is one, and the table's own folder.
pub(crate) fn with_metadata_in(storage: &Arc<Storage>, folder: &str) -> Result<Option<(AnyTable, String)>> {
    let folder = without_delta_log(folder);
    // Delta is tried first, because a Delta table may also keep Iceberg metadata, which lags behind its log.
    if storage.has_files(&format!("{folder}/{DELTA_LOG}"))? {
        return Ok(Some((open_delta(storage.clone(), folder)?, folder.to_owned())));
    }
    for metadata in [&format!("{folder}/metadata"), folder] {
        if let Some((table, folder)) = IcebergTable::of_metadata_folder(storage.clone(), metadata)? {
            return Ok(Some((AnyTable::Iceberg(table.into()), folder)));
        }
    }
    Ok(None)
}

fn without_delta_log(location: &str) -> &str {
    if let (table, DELTA_LOG) = path::split(location) { table } else { location }
}

fn is_parquet(location: &str) -> bool {
    without_parquet_extension(path::split(location).1).is_some()
}

#[cfg(feature = "delta")]
fn open_delta(storage: Arc<Storage>, folder: &str) -> Result<AnyTable> {
    Ok(AnyTable::Delta(DeltaTable::open(storage, folder, None)?.into()))
}

#[cfg(not(feature = "delta"))]
fn open_delta(_storage: Arc<Storage>, folder: &str) -> Result<AnyTable> {
    Err(Error::invalid(format!("{folder} is a Delta table, which needs a build with the Cargo feature `delta`")))
}

/// Gives each place one spelling, so that a table is recognised however it is named.
pub fn absolute(location: &str) -> Result<String> {
    let Address { scheme, authority, path } = Address::of(location);
    // A secret with a slash in it ends the authority early, which puts the @ into the path. In Azure's addresses, what
    // stands before the @ is a container and no secret.
    let has_credentials = authority.contains('@') || authority.contains(':') && path.contains('@');
    if has_credentials && scheme != "file" && (authority.contains(':') || !scheme.starts_with("abfs")) {
        return Err(Error::invalid("a table's location cannot hold credentials; put them in the environment"));
    } else if scheme != "file" {
        return Ok(format!("{scheme}://{authority}{}", path.trim_end_matches('/')));
    }
    let resolved = std::fs::canonicalize(path).map_err(crate::storage::io_error).map_err(|error| {
        let error = error.context(format_args!("cannot open the table {location}"));
        if path.contains('/') { error } else { error.with_hint(Hint::GiveCatalog) }
    })?;
    resolved.into_os_string().into_string().map_err(|_| Error::invalid(format!("the path of {location} is not UTF-8")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_in_a_location_are_refused_unquoted() {
        for location in ["s3://key:hunter2@bucket/t", "s3a://key:hun/ter2@bucket/t", "ftp://key:hunter2@host/t"] {
            let error = absolute(location).unwrap_err().to_string();
            assert!(error.contains("cannot hold credentials") && !error.contains("hun"), "{error}");
        }
        assert_eq!(absolute("s3://bucket/users@2025/").unwrap(), "s3://bucket/users@2025");
    }
}
