//! Rules, anomaly detection and alerts over stored table statistics and coverage.
//!
//! [`Checker`] does one run: it reads, judges, keeps each subject's [`Incident`] in the store and sends alerts.
//! [`backtest`] and [`Detector`] judge without touching any state, and [`incidents`] reads what runs have recorded.
//! [`Profiles`] measures a table's column profiles. A [`Policy`] says what to check and whom to tell; the `featwatch`
//! crate reads one from `featwatch.yaml`.
//!
//! ```
//! use stats_checks::{Checker, Policy};
//!
//! # async fn example(store: std::sync::Arc<dyn kvstore_api::KVStore>) -> stats_core::Result<()> {
//! // Each subject is checked by the settings that are stored with it.
//! let report = Checker::new(&store, &Policy::default()).run(&[]).await?;
//! for result in report.results().filter(|result| result.is_problem()) {
//!     println!("{} {}: {}", result.table, result.test, result.message());
//! }
//! # Ok(()) }
//! ```

mod alerts;
mod bookmark;
mod check;
mod detector;
mod distances;
mod export;
mod formats;
mod http;
mod incident;
mod judge;
mod named_enum;
pub mod policy;
mod profiles;
mod report;
mod result;
mod run;
mod shared_record;
mod streams;
mod subject;
mod subject_settings;
mod table_profiles;

pub use alerts::{incidents, incidents_of, note_collected};
pub use check::Check;
pub use detector::{Band, Detector, Measure, Sample, usual_step};
pub use distances::Distances;
pub use incident::{Ending, Event, Finding, Incident, Silence, Silenced, Silences};
pub use judge::backtest;
pub use policy::Policy;
pub use report::{Report, StatusCounts, SubjectReport};
pub use result::{CheckResult, Expected, Outcome, Status, Test};
pub use run::{
    Acceptance, CheckRun, Checker, Settlement, backtest_stream, no_such_subject, remembered_subjects, subjects,
    subjects_named,
};
pub use subject::{Subject, SubjectKind};
pub use subject_settings::reset_settings;
pub use table_profiles::{ColumnFigure, Merged, PeriodSummary, Profiles};
