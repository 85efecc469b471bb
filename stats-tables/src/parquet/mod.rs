//! Statistics of one Parquet file: from its footer, or by reading columns.

mod cursor;
mod file;
mod footer;
mod layout;
mod tally;

pub(crate) use file::ParquetFile;
pub(crate) use layout::{MappedField, Source};
pub(crate) use tally::{Placer, Tally};

fn damaged(error: parquet::errors::ParquetError) -> kvstore_api::Error {
    kvstore_api::Error::invalid(error)
}
