//! Reads data where it lies: object storage, catalogs, the live files of Iceberg tables, Delta tables and folders, and
//! Parquet. It computes no statistics and stores nothing.
//!
//! A [`Table`] comes from a location, from a [`Catalog`], or from Arrow batches. Its [`Listing`] has its columns and
//! its live data files, each with its partition values and its deletes:
//!
//! ```
//! use stats_lake::Table;
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # stats_lake::write_sample_table(folder.path(), 1_754_006_400_000)?;
//! # let location = folder.path().to_str().unwrap();
//! let (listing, files) = Table::open(location).await?.live_files().await?;
//!
//! let day = &listing.outline().partition_fields[0];
//! assert_eq!(files[0].stored.partition_value(day).flatten().unwrap().to_string(), "2025-06-20");
//!
//! // Reading a file blocks, so it is done off the runtime.
//! let first = stats_lake::work::detached(move |_| listing.open_rows(&files[0])).await?.expect("it is Parquet");
//! assert_eq!(first.count(), first.parquet.rows() - first.deleted.len());
//! # Ok(())
//! # }
//! ```
//!
//! The Cargo feature `delta` adds Delta tables, `cloud` adds S3, GCS and Azure, and `catalogs` adds REST, SQL, AWS Glue
//! and Hive catalogs. An error of the kind `InvalidInput` means that a table is missing or damaged. Any other kind means that
//! it is out of reach.

mod avro;
#[cfg(any(feature = "cloud", feature = "catalogs"))]
mod aws;
mod batches;
mod catalog;
pub mod csv;
#[cfg(feature = "delta")]
mod delta;
pub mod field;
pub mod figures;
pub mod files;
mod folder;
mod iceberg;
mod listing;
mod locate;
pub mod moment;
mod named;
pub mod parquet;
mod partitioned;
pub mod progress;
mod record_view;
mod sample;
pub mod storage;
mod table;
pub mod threads;
mod versions;
pub mod work;

pub use catalog::Catalog;
pub use folder::{JobState, is_log_folder, partition_values, uncommitted_files};
pub use iceberg::{DeleteIndex, NAME_MAPPING};
pub use listing::{Listing, LiveRows};
pub use locate::absolute;
pub use record_view::RecordView;
pub use sample::{SAMPLE_SPIKE_COLUMN, write_sample_table};
pub use table::Table;
pub use versions::{Commit, Revision};
