//! featwatch tells an ML platform team whether its features are healthy.
//!
//! This crate is the whole product without a face. The command, the server and the jar only parse a request, call
//! [`Service`] and print its answer, and a program of yours can do the same.
//!
//! # Collect a table, check it, and read it back
//!
//! ```
//! use featwatch::answers::ShowOptions;
//! use featwatch::tables::CollectOptions;
//! use featwatch::{CheckOptions, Config, Service};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let [store_url, location] = ["store", "users"].map(|name| folder.path().join(name).display().to_string());
//! # let now = featwatch::kvstore::Clock::now_millis(&featwatch::kvstore::SystemClock);
//! # featwatch::tables::write_sample_table(location.as_ref(), now)?;
//! let config = Config::parse("tables: [{name: users, profile: true, rules: [row_count: {min: 1000}]}]")?;
//! let service = Service::open(&store_url).await?.with_config(config);
//!
//! let collection = service.collect(&location.as_str().into(), &CollectOptions::default()).await?;
//! println!("{collection}");
//!
//! let report = service.check(&CheckOptions::default()).await?;
//! for problem in report.results().filter(|result| result.is_problem()) {
//!     println!("{} {}: {}", problem.table, problem.test, problem.message());
//! }
//!
//! let options = ShowOptions { column: Some("churn_score".into()), ..ShowOptions::default() };
//! let shown = service.show("users", &options).await?;
//! assert!(shown.profile.is_some());
//!
//! // Settings are stored with the table. A service without the configuration still knows its source and profiles it.
//! let plain = Service::open(&store_url).await?;
//! assert!(plain.collect(&"users".into(), &CollectOptions::default()).await?.profile.is_some());
//! # Ok(()) }
//! ```
//!
//! A call's options override the [`Config`], which overrides the stored settings, which override the defaults.
//!
//! # Count the coverage of samples
//!
//! ```
//! use featwatch::Service;
//! use featwatch::coverage::{IngestOptions, Query};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let store_url = folder.path().display().to_string();
//! let service = Service::open(&store_url).await?;
//! let now = service.store().now_millis();
//! let samples = format!("{{\"ts\": {now}, \"age\": 31}}\n{{\"ts\": {now}, \"age\": null}}\n");
//!
//! let stream = service.stream("clicks")?;
//! let mut ingest = stream.ingest(IngestOptions::default())?;
//! ingest.reader("samples", std::io::Cursor::new(samples)).await?;
//! ingest.finish().await?;
//!
//! let hours = stream.query(&Query::parse(["age"])?).await?;
//! assert_eq!(hours[0].coverage(), Some(0.5));
//! # Ok(()) }
//! ```
//!
//! # Errors and logs
//!
//! An [`Error`] has a [kind](ErrorKind), a message, and [hints](Hint) on what the user can do. The libraries print
//! nothing: they log through `tracing`. They need a Tokio runtime, and dropping a future stops its work. Only the
//! [`hook`] for batch jobs brings a runtime of its own.
//!
//! ```
//! use featwatch::{ErrorKind, Hint, Service};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let service = Service::open(&folder.path().display().to_string()).await?;
//! let error = service.schema("users").await.unwrap_err();
//! assert_eq!(error.kind(), ErrorKind::UnknownName);
//! assert_eq!(error.hints(), [Hint::ListTables]);
//! # Ok(()) }
//! ```
//!
//! # Cargo features
//!
//! | Feature | Adds |
//! |---|---|
//! | `embedded` (default), `bigtable`, `dynamo`, `cassandra`, `postgres`, `redis` | That backend of the store |
//! | `checks` | [`Service`] with the configuration, checks, health and all answers. It needs no Arrow. |
//! | `tables` | Collecting, explaining and auditing local Iceberg tables and Parquet folders, the schedule, and the [`hook`] |
//! | `delta`, `cloud`, `catalogs` | Delta tables; S3, GCS and Azure; REST, SQL, Glue and Hive catalogs |
//! | `coverage`, `kafka` | Ingesting samples; from Kafka too |
//! | `serving` | Counting nulls in a feature server |

#[cfg(feature = "checks")]
pub mod answers;
mod api;
#[cfg(feature = "tables")]
mod audit;
#[cfg(feature = "checks")]
mod check;
pub mod chronon;
#[cfg(feature = "tables")]
mod collect;
#[cfg(feature = "checks")]
mod config;
#[cfg(feature = "checks")]
mod decisions;
#[cfg(feature = "tables")]
pub mod explain;
#[cfg(feature = "checks")]
pub mod health;
#[cfg(feature = "tables")]
pub mod hook;
mod open;
#[cfg(feature = "checks")]
mod redact;
#[cfg(feature = "tables")]
mod schedule;
#[cfg(feature = "checks")]
mod service;

pub use api::{Api, StoreApi};
#[cfg(feature = "tables")]
pub use audit::Audit;
#[cfg(feature = "tables")]
pub use collect::{Collected, NotCollected, Proposal, TableRef, inspect, propose};
pub use kvstore_api::{self as kvstore, KVStore, KVStoreExt, Store};
pub use open::{DEFAULT_STATS_DATASET, connect, open, open_dataset, open_with};
#[cfg(feature = "tables")]
pub use schedule::RunEvent;
pub use stats_core::{self as stats, Error, ErrorKind, Hint, Result, time, wording};
#[cfg(feature = "coverage")]
pub use stats_coverage as coverage;
#[cfg(feature = "serving")]
pub use stats_serving as serving;
pub use stats_sketches as sketches;
#[cfg(feature = "tables")]
pub use stats_tables as tables;
#[cfg(feature = "checks")]
pub use {check::CheckOptions, config::Config, decisions::Forgotten, redact::Redacted, service::Service};

/// Rules, the anomaly detector, incidents and alerts, and the configuration that sets them up.
#[cfg(feature = "checks")]
pub mod checks {
    pub use stats_checks::*;

    pub use crate::config::Config;
}
