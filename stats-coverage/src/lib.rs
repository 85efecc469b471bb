//! Exact hourly coverage of any combination of features, by experiment and label, in any `KVStore`.
//!
//! ```
//! # use std::sync::Arc;
//! use stats_coverage::{IngestOptions, Query, Stream};
//!
//! # #[tokio::main]
//! # async fn main() -> stats_coverage::Result<()> {
//! # let clock = kvstore_api::ManualClock::at(1_754_010_000_000);
//! # let store = Arc::new(kvstore_api::Store::in_memory(Arc::new(clock)).await?);
//! let samples = r#"
//! {"ts": "2025-08-01T00:10:00Z", "experiment": "a", "label": 1, "age": 31, "user": {"city": "Oslo"}}
//! {"ts": "2025-08-01T00:20:00Z", "experiment": "a", "label": 0, "age": 45}
//! "#;
//! let stream = Stream::new(store, "clicks")?;
//! let mut ingest = stream.ingest(IngestOptions::default())?;
//! ingest.reader("samples", samples.as_bytes()).await?;
//! ingest.finish().await?;
//!
//! let rows = stream.query(&Query::parse(["age & user.city"])?).await?;
//! assert_eq!((rows[0].coverage(), rows[0].positive_share()), (Some(0.5), Some(1.0)));
//! # Ok(())
//! # }
//! ```
//!
//! Adding records needs the Cargo feature `ingest`, which brings in Arrow and Parquet. Queries and upkeep do not.
//!
//! # How it works
//!
//! A [`Stream`] keeps only which features each record has, never their values. The records of one experiment in one
//! hour form a *bucket*. A bucket has *counters*, which answer questions about a single feature, and *segments*, which
//! hold one bitmap for each feature and answer questions about combinations.
//!
//! An ingest writes new segments, and then publishes them in one atomic commit, together with how far its source has
//! been read. That is why no record counts twice, even when processes race or die.

// Without ingest, the code that only writes new records has no caller.
#![cfg_attr(not(feature = "ingest"), allow(dead_code, unused_imports))]

mod bits;
mod counts;
mod formats;
mod info;
#[cfg(feature = "ingest")]
mod ingest;
pub mod limits;
mod names;
mod query;
mod segment;
mod storage;
mod stream;
mod time_range;
mod time_sample;
mod upkeep;

/// The version of Arrow that [`Ingest::batches`] takes.
#[cfg(feature = "ingest")]
pub use arrow_array;
pub use counts::{Counts, Label};
pub use info::StreamInfo;
#[cfg(feature = "kafka")]
pub use ingest::KafkaSource;
#[cfg(feature = "ingest")]
pub use ingest::{
    EncodedSamples, Fields, Ingest, IngestOptions, IngestReport, Labels, NO_EXPERIMENT, Notify, Samples, Spellings,
};
pub use query::{Coverage, Expression, FeatureCounts, FeatureTable, Query, Rollup};
use stats_core::cpu;
pub use stats_core::{Error, Result};
pub use storage::Overlap;
pub use stream::Stream;
pub use time_range::TimeRange;
pub use upkeep::{Compaction, Deletion};
