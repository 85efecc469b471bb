//! Statistics of one Parquet file: from its footer, or by reading columns.

mod conversion;
mod cursor;
mod file;
mod footer;
mod layout;
mod naming;

pub use conversion::Conversion;
pub use cursor::{BATCH_ROWS, Chunk, Cursor};
pub use file::{NO_FOOTER, ParquetFile, deleted_in};
pub use layout::Source;
pub use naming::{MappedField, Naming};

pub fn damaged(error: parquet::errors::ParquetError) -> stats_core::Error {
    stats_core::Error::invalid(error)
}
