//! Serving-time null rates over OpenTelemetry, under Chronon's metric names, and the distributions of sampled values.
//!
//! A feature server calls [`Metrics::record`] once per response. Each thread counts on its own, and the counts are
//! added up only when they are exported.
//!
//! ```
//! use stats_serving::{Context, Metrics};
//!
//! # fn main() -> Result<(), stats_serving::Error> {
//! let metrics = Metrics::builder().start()?; // off unless FEATWATCH_METRICS_ENABLED=true
//! let context = Context::join("ranking.v1").team("search").production(true);
//!
//! metrics.record(&context, [("user_age", false), ("last_click", true)]); // (name, is null)
//!
//! let features = metrics.register(&context, ["user_age", "last_click"]); // faster, for a fixed list
//! features.record(&[false, true])?;
//!
//! metrics.record_values(&context, [("user_age", Some(31)), ("clicks", None)]); // also sampled, if that is on
//!
//! metrics.shutdown()
//! # }
//! ```

#[cfg(feature = "arrow")]
mod arrow;
mod builder;
mod context;
mod environment;
mod error;
mod export;
pub mod exposition;
mod list;
mod list_tally;
mod metrics;
mod per_thread;
mod registry;
mod sampling;
mod series;
mod tally;
mod totals;

pub use builder::Builder;
pub use context::Context;
pub use error::Error;
pub use list::FeatureList;
pub use metrics::Metrics;
pub use series::{DEFAULT_MAX_SERIES, MAX_ENVIRONMENTS, MAX_NAME_BYTES};
pub use stats_sketches::Value;
