//! Delta Lake.
//!
//! A table's *log* records every file that was added or removed, with the file's partition and statistics. The library
//! `delta_kernel` replays the log and decodes deletion vectors. The statistics are parsed here.

mod error;
mod listing;
mod log;
mod schema;
mod stats;
mod table;
mod versions;

pub(crate) use listing::DeltaListing;
pub(crate) use table::DeltaTable;
