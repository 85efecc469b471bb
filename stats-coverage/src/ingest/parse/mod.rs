//! Reading records out of JSON, CSV, Parquet and Arrow. Only the time, experiment and label are decoded; of a feature
//! it matters only whether it is there.

mod arrow;
mod arrow_schema;
mod arrow_values;
mod csv;
mod json;
mod json_keys;
mod json_syntax;
mod parquet;
mod values;

pub(super) use self::arrow::parse_arrow;
pub(super) use self::arrow_schema::RecordSchema;
pub(super) use self::csv::{CsvHeader, MAX_TITLE_LINES};
pub(super) use self::json::JsonParsers;
pub(super) use self::parquet::ParquetRecords;

pub(super) fn too_long() -> String {
    format!("the record is longer than {} MiB", crate::limits::MAX_RECORD_BYTES >> 20)
}
