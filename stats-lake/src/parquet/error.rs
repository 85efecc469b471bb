//! The errors of a damaged file that more than one reader reports.

use parquet::errors::ParquetError;
use stats_core::Error;

/// An error of the `parquet` crate, which means that the file is bad input.
pub fn damaged(error: ParquetError) -> Error {
    Error::invalid(error)
}

/// A chunk ended before its row group did.
pub fn too_few_rows() -> Error {
    Error::invalid("a column has fewer rows than its footer says")
}

/// A value cannot be converted to the type of the table's column.
pub fn wrong_type() -> Error {
    Error::invalid("a column's values do not have the type that the table gives it")
}

pub(super) fn truncated_page() -> Error {
    Error::invalid("a page is truncated")
}
