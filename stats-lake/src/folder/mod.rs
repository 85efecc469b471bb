//! A folder of Parquet files, partitioned as Hive does it: `ds=2025-08-01/part-0.parquet`.
//!
//! Only the files' footers say which columns there are. To avoid reading every footer twice, a listing guesses the
//! columns from a few files, and compares each file that is opened later with the guess. If one differs, the caller
//! starts again with a better guess.

mod columns;
mod date_folders;
mod file_type;
mod files;
mod job_marks;
mod listing;
mod other_tables;
mod samples;
mod staging;
mod stream_log;
mod table;

pub use files::partition_values;
pub(crate) use files::without_parquet_extension;
pub use job_marks::JobState;
pub(crate) use listing::FolderListing;
pub(crate) use other_tables::DELTA_LOG;
pub use samples::{is_log_folder, uncommitted_files};
pub(crate) use table::Folder;
