//! Reading records out of JSON, CSV, Parquet and Arrow.
//!
//! Only the time, the experiment and the label are decoded. For a feature, all that matters is whether it is there.

mod arrow;
mod arrow_schema;
mod arrow_values;
mod csv;
mod csv_nulls;
mod json;
mod json_keys;
mod json_syntax;
mod parquet;
mod values;

pub(super) use self::arrow::parse_arrow;
pub(super) use self::arrow_schema::RecordSchema;
pub(super) use self::csv::CsvHeader;
pub(super) use self::json::JsonParsers;
pub(super) use self::parquet::ParquetRecords;
pub(super) use self::values::{ABOUT_LABEL, label, time};
