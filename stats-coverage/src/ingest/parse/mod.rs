//! Reading records out of JSON, CSV and Parquet. Only the time, experiment and label are decoded; of a feature it
//! matters only whether it is there.

mod csv;
mod json;
mod json_keys;
mod json_syntax;
mod parquet;
mod parquet_footer;
mod parquet_levels;
mod parquet_values;
mod values;

pub(super) use self::csv::{CsvHeader, MAX_TITLE_LINES};
pub(super) use self::json::JsonParsers;
pub(super) use self::parquet::ParquetFile;

pub(super) fn too_long() -> String {
    format!("the record is longer than {} MiB", crate::limits::MAX_RECORD_BYTES >> 20)
}
