//! The live files of an Iceberg or Delta table, as sources.

use std::sync::Arc;

use stats_core::Result;
use stats_lake::files::LiveFile;
use stats_lake::storage::Object;
use stats_lake::{Listing, RecordView, Table};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::source_file::{Access, SourceFile};
use crate::storage::Place;

/// A guess, by which small files are read side by side.
const BYTES_PER_ROW: u64 = 256;

pub(super) struct TableFile {
    table: Arc<TableColumns>,
    file: LiveFile,
}

struct TableColumns {
    listing: Listing,
    /// A hash of the ids and names of none of the columns, of the first, of the first two, and so on. A column that is
    /// added at the end leaves the earlier hashes as they are, so no file is read again for it.
    hashes: Vec<u64>,
}

/// What stands for a table in the marks of its files.
pub(super) fn table_id(table: &Table) -> u64 {
    xxh3_64(table.origin().as_bytes())
}

pub(super) async fn files_of(table: &Table) -> Result<Vec<SourceFile>> {
    let (listing, files) = table.live_files().await?;
    let partition_names = listing.outline().partition_fields.iter().map(|field| &field.name);
    let mut hashes = vec![partition_names.fold(0, |hash, name| xxh3_64_with_seed(name.as_bytes(), hash))];
    for field in &listing.outline().fields {
        hashes.push(xxh3_64_with_seed(field.name.as_bytes(), hashes[hashes.len() - 1] ^ field.id as u64));
    }
    let columns = Arc::new(TableColumns { listing, hashes });
    let source = |file: LiveFile| {
        let location = file.stored.location.clone();
        SourceFile {
            name: location.clone(),
            place: Some(Place { location, version: Some(file.identity), table: Some(table_id(table)), is_gone: false }),
            size: file.rows.map_or(u64::MAX, |rows| rows.saturating_mul(BYTES_PER_ROW)),
            folder_values: Vec::new(),
            access: Access::InTable(TableFile { table: columns.clone(), file }),
        }
    };
    Ok(files.into_iter().map(source).collect())
}

impl TableFile {
    pub(super) fn object(&self) -> Result<Object> {
        self.table.listing.object(&self.file)
    }

    /// This blocks.
    pub(super) fn view(&self) -> Result<RecordView> {
        self.table.listing.record_view(&self.file)
    }

    pub(super) fn columns(&self) -> u32 {
        self.table.hashes.len() as u32 - 1
    }

    /// A hash of the file's deletes and of the table's first `columns` columns. `None` if those are not all that matter
    /// to the file: there are no longer so many, or a later one has a default.
    pub(super) fn context(&self, columns: u32) -> Option<u64> {
        let later = self.table.listing.outline().fields.get(columns as usize..)?;
        let deletes = self.file.deletes.as_ref().map_or(0, |deletes| deletes.fingerprint());
        let numbers = [self.table.hashes[columns as usize], self.file.identity, deletes];
        later.iter().all(|field| field.default.is_none()).then(|| xxh3_64(numbers.map(u64::to_le_bytes).as_flattened()))
    }
}
