//! The live files that the log and its checkpoints leave.

use std::sync::LazyLock;

use delta_kernel::actions::deletion_vector::DeletionVectorDescriptor;
use delta_kernel::engine_data::{FilteredRowVisitor, GetData, MapItem, RowIndexIterator, TypedGetData};
use delta_kernel::expressions::ColumnName;
use delta_kernel::scan::{StatsOptions, scan_row_schema};
use delta_kernel::schema::{ColumnNamesAndTypes, DataType};
use delta_kernel::{Engine, KernelError, KernelResult, SnapshotRef};
use percent_encoding::percent_decode_str;
use stats_core::Result;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::error::{classify, reading_log};
use super::table::{DeltaTable, start_engine};
use crate::partitioned::PartitionedFile;
use crate::storage::path::Address;

/// What an `add` action says.
pub(super) struct AddedFile {
    /// An escaped URL, which is usually relative to the table's folder.
    pub(super) path: String,
    pub(super) file: PartitionedFile,
    /// The file's statistics, in JSON.
    pub(super) stats: Option<Box<str>>,
    pub(super) vector: Option<Box<DeletionVectorDescriptor>>,
}

/// A table's log, with a running engine to read it.
pub(super) struct DeltaLog {
    pub(super) folder: String,
    pub(super) snapshot: SnapshotRef,
    pub(super) engine: Box<dyn Engine>,
}

impl DeltaLog {
    pub(super) fn new(table: &DeltaTable) -> Result<Self> {
        let engine = start_engine(&table.storage, &table.folder)?;
        Ok(Self { folder: table.folder.clone(), snapshot: table.snapshot.clone(), engine })
    }

    /// The live files in batches, those of the latest commits first. `keys` are the physical names of the partition
    /// columns.
    pub(super) fn replay(
        &self,
        keys: &[String],
        stats: StatsOptions,
    ) -> Result<impl Iterator<Item = Result<Vec<AddedFile>>> + Send> {
        let mut batches = reading_log(&self.folder, || {
            let scan = self.snapshot.clone().scan_builder().with_stats(stats).without_row_transforms().build();
            scan.and_then(|scan| scan.scan_metadata(&*self.engine)).map_err(classify)
        })?;
        let mut next = move || {
            let Some(batch) = batches.next() else { return Ok(None) };
            let mut visitor = AddedFileVisitor { keys, files: Vec::new() };
            batch.and_then(|batch| visitor.visit_rows_of(&batch.scan_files)).map_err(classify)?;
            Ok(Some(visitor.files))
        };
        Ok(std::iter::from_fn(move || reading_log(&self.folder, &mut next).transpose()))
    }
}

/// The location of a file that the table in `folder` logs as `logged`. A shallow clone or a converted table may log
/// whole URLs.
pub(super) fn location_of(folder: &str, logged: &str) -> String {
    let path = percent_decode_str(logged).decode_utf8_lossy();
    let table = Address::of(folder);
    match Address::of(logged).path == logged {
        false => path.into_owned(),
        true if path.starts_with('/') => format!("{}://{}{path}", table.scheme, table.authority),
        true => format!("{folder}/{path}"),
    }
}

/// Takes the files out of one of the kernel's batches.
struct AddedFileVisitor<'a> {
    keys: &'a [String],
    files: Vec<AddedFile>,
}

impl FilteredRowVisitor for AddedFileVisitor<'_> {
    fn selected_column_names_and_types(&self) -> (&'static [ColumnName], &'static [DataType]) {
        static LEAVES: LazyLock<ColumnNamesAndTypes> = LazyLock::new(|| scan_row_schema().leaves(None));
        LEAVES.as_ref()
    }

    fn visit_filtered<'a>(&mut self, columns: &[&'a dyn GetData<'a>], rows: RowIndexIterator<'_>) -> KernelResult<()> {
        let [path, size, modified, stats, storage, place, offset, length, cardinality, partition, ..] = columns else {
            return Err(KernelError::missing_column("scan files"));
        };
        for row in rows {
            let Some(path): Option<String> = path.get_opt(row, "path")? else { continue };
            let vector = storage.get_str(row, "storageType")?.map(|storage| {
                DeletionVectorDescriptor::try_new(
                    storage.parse()?,
                    place.get_str(row, "pathOrInlineDv")?.unwrap_or_default(),
                    offset.get_opt(row, "offset")?,
                    length.get(row, "sizeInBytes")?,
                    cardinality.get(row, "cardinality")?,
                )
            });
            let vector = vector.transpose()?.map(Box::new);
            let size: i64 = size.get(row, "size")?;
            let modified_millis: i64 = modified.get(row, "modificationTime")?;
            let seed = (size ^ modified_millis.rotate_left(32)) as u64;
            let seed = vector.as_ref().map_or(seed, |vector| {
                xxh3_64_with_seed(vector.path_or_inline_dv.as_bytes(), seed ^ vector.offset.unwrap_or(0) as u64)
            });
            let values: Option<MapItem> = partition.get_map(row, "partitionValues")?;
            let value = |key: &String| values.as_ref()?.get(key).filter(|value| !value.is_empty()).map(str::to_owned);
            let file = PartitionedFile {
                identity: xxh3_64_with_seed(path.as_bytes(), seed),
                modified_millis,
                values: self.keys.iter().map(value).enumerate().collect(),
            };
            self.files.push(AddedFile { path, file, stats: stats.get_str(row, "stats")?.map(Box::from), vector });
        }
        Ok(())
    }
}
