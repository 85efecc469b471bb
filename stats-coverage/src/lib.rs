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

mod bits;
mod counts;
mod cpu;
mod format;
mod ingest;
pub mod limits;
mod names;
mod query;
mod segment;
mod storage;
mod stream;
mod upkeep;

pub use counts::{Counts, Label};
#[cfg(feature = "kafka")]
pub use ingest::KafkaSource;
pub use ingest::{EncodedSamples, Fields, Ingest, IngestOptions, IngestReport, NO_EXPERIMENT, Notify, Samples};
pub use query::{Coverage, Expression, FeatureCounts, FeatureTable, Query, Rollup};
pub use stats_core::{Error, Result};
pub use stream::{Stream, StreamInfo, TimeRange};
pub use upkeep::{Compaction, Deletion};
