//! What an ingest keeps of a Parquet footer. Decoded, one takes some 400 bytes for each column of each row group, which
//! for a wide file is more than all its buffered records.

use std::sync::Arc;

use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Compression;
use parquet::errors::Result;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetStatisticsPolicy, RowGroupMetaData,
};
use parquet::schema::types::{SchemaDescriptor, Type};

/// Where a column's pages lie in one row group.
#[derive(Clone, Copy)]
pub(super) struct Chunk {
    pub start: u64,
    pub len: u64,
    pub codec: Compression,
}

impl Chunk {
    pub(super) fn of(column: &ColumnChunkMetaData) -> Self {
        let (start, len) = column.byte_range();
        Self { start, len, codec: column.compression() }
    }
}

/// Without the writer's Arrow schema, each Parquet type has one Arrow type.
pub(super) fn options() -> ArrowReaderOptions {
    ArrowReaderOptions::new()
        .with_skip_arrow_metadata(true)
        .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
        .with_encoding_stats_policy(ParquetStatisticsPolicy::SkipAll)
        .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll)
}

/// The footer of the same file if it had only the top-level fields `roots`, which are in order.
pub(super) fn narrowed(whole: &ParquetMetaData, roots: &[usize]) -> Result<ArrowReaderMetadata> {
    let (file, all) = (whole.file_metadata(), whole.file_metadata().schema_descr());
    let fields = roots.iter().map(|root| all.root_schema().get_fields()[*root].clone()).collect();
    let schema =
        Arc::new(SchemaDescriptor::new(Type::group_type_builder("schema").with_fields(fields).build()?.into()));
    let is_kept = |leaf: &usize| roots.binary_search(&all.get_column_root_idx(*leaf)).is_ok();
    let leaves: Vec<_> = (0..all.num_columns()).filter(is_kept).collect();
    let narrow = |group: &RowGroupMetaData| {
        let columns = leaves.iter().map(|leaf| group.column(*leaf).clone()).collect();
        RowGroupMetaData::builder(schema.clone()).set_num_rows(group.num_rows()).set_column_metadata(columns).build()
    };
    let groups = whole.row_groups().iter().map(narrow).collect::<Result<_>>()?;
    let file = FileMetaData::new(file.version(), file.num_rows(), None, None, schema.clone(), None);
    ArrowReaderMetadata::try_new(ParquetMetaData::new(file, groups).into(), options())
}
