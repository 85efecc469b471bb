//! Statistics of one Parquet file: from its footer, or by reading columns.

mod conversion;
mod cursor;
mod file;
mod footer;
mod layout;
mod naming;
mod tally;

pub(crate) use conversion::Conversion;
pub(crate) use cursor::{BATCH_ROWS, Chunk, Cursor};
pub(crate) use file::{NO_FOOTER, ParquetFile, deleted_in};
pub(crate) use layout::Source;
pub(crate) use naming::{MappedField, Naming};
pub(crate) use tally::{Placer, Tally};

pub(crate) fn damaged(error: parquet::errors::ParquetError) -> stats_core::Error {
    stats_core::Error::invalid(error)
}
