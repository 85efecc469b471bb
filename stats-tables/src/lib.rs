//! Exact row counts, null counts and value ranges of an Iceberg table, a Delta table, a folder of Parquet files or some
//! Arrow batches, per time period, at the least cost. The crate `stats-lake` does the reading.
//!
//! Each figure comes from the first of three steps that can settle it: the table's manifests or log, the Parquet
//! footers, or the columns themselves.
//!
//! ```no_run
//! use stats_tables::{ScanOptions, Table};
//!
//! # async fn run() -> stats_core::Result<()> {
//! let table = Table::open("s3://warehouse/features/user_features").await?;
//! for period in table.inspect(&ScanOptions::default()).await?.stats.periods {
//!     println!("{}: {:?} rows", period.grain.label(period.start), period.rows);
//! }
//! # Ok(())
//! # }
//! ```
//!
//! The Cargo feature `delta` adds Delta tables, `cloud` adds S3, GCS and Azure, and `catalogs` adds REST, SQL, Hive and
//! AWS Glue catalogs. An error of the kind `InvalidInput` means that the table is missing or its metadata damaged; any other,
//! that it or the store is out of reach.

mod catalog;
mod collect;
mod collection;
pub mod explain;
mod fingerprint;
mod given_period;
mod options;
pub mod profile;
mod request;
mod scan;
mod table;
mod time_column;
mod timeline;
mod unpublished;

pub use catalog::Catalog;
pub use collect::CollectOptions;
pub use collection::Collection;
pub use options::{Depth, Format, ScanOptions, ScanReport, Steps};
pub use stats_lake::progress::ProgressFn;
pub use stats_lake::{Commit, Revision, SAMPLE_SPIKE_COLUMN, write_sample_table};
pub use table::{Inspection, Table};
pub use unpublished::{Difference, Unpublished};
