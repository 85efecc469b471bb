//! The one reader of Parquet, for tables and for coverage.
//!
//! A Parquet file is cut into *row groups*. A row group has one *chunk* for each *leaf*, which is a column of single
//! values at any depth of the schema. A chunk is a series of *pages*, of which the first may be a dictionary. A data
//! page holds only the values that are not null. Its *definition levels* say, for each row, how many of the optional
//! fields on the way to the leaf are there. The *footer* at the end of the file has the schema, and the place of every
//! chunk.
//!
//! There are two ways in, which read footers, chunks, pages and levels with the same code:
//!
//! - A [`ParquetFile`] is a file of a table. It finds the table's columns, and gives their statistics, values or pages.
//! - A [`RecordFile`] is a file of records with a schema of its own. It gives bitmaps of presence, and Arrow batches.
//!
//! The `parquet` crate decodes the footer, decompresses pages and decodes most values. It panics on some damaged files,
//! so callers read a file inside [`without_panic`](crate::work::without_panic).

mod bits;
mod budget;
mod chunk;
mod coded;
mod columns;
mod conversion;
mod cursor;
mod entries;
mod error;
mod file;
mod footer;
mod layout;
mod lists;
mod mapping;
mod mending;
mod naming;
mod numbers;
mod page;
mod page_checks;
mod presence;
mod records;
mod runs;
mod statistics;
mod thrift_tree;
mod trust;
mod values;

pub use budget::Reservation;
pub use chunk::Chunk;
pub use coded::{Coded, PerEntry};
pub use conversion::{Conversion, PhysicalValue};
pub use entries::Entries;
pub use error::{damaged, too_few_rows, wrong_type};
pub use file::{ParquetFile, deleted_in};
pub use footer::NO_FOOTER;
pub use layout::Source;
pub use lists::List;
pub use mapping::MappedField;
pub use naming::Naming;
pub use page::DataPage;
pub use records::{RecordFile, RecordFooter, RowSpan};
pub use runs::Runs;
pub use values::EncodedValues;
