//! Rules, anomaly detection and alerts over stored table statistics and coverage.
//!
//! [`Checker`] does one run: it reads, judges, keeps each subject's [`Incident`] in the store and sends alerts.
//! [`backtest`] and [`Detector`] judge without touching any state, and [`incidents`] reads what runs have recorded.
//! [`Profiles`] gives a column's distribution and its drift.
//!
//! ```
//! use stats_checks::{Checker, Config};
//!
//! # async fn example(store: std::sync::Arc<dyn kvstore_api::KVStore>) -> stats_core::Result<()> {
//! let config = Config::parse("tables: [{name: users, rules: [row_count: {min: 1000}]}]")?;
//! let report = Checker::new(&store, &config).run(&[]).await?;
//! for result in report.results().filter(|result| result.is_problem()) {
//!     println!("{} {}: {}", result.table, result.test, result.message());
//! }
//! # Ok(()) }
//! ```

mod alerts;
mod bookmark;
mod checker;
mod config;
mod coverage;
mod detector;
mod export;
mod http;
mod judge;
mod profiles;
mod report;
mod result;
mod state;

pub use alerts::{Event, Finding, Incident, Silence, Silences, incidents, incidents_of};
pub use checker::{Checker, subjects};
pub use config::{Config, Patterns, TableConfig};
pub use detector::{Band, Detector, Measure, Sample, usual_step};
pub use judge::backtest;
pub use profiles::{Comparison, Distances, Distribution, PeriodSummary, Profiles, Quantile, Span};
pub use report::{Counts, Report, SubjectReport};
pub use result::{Check, CheckResult, Expected, Kind, Status, Subject, Test};
