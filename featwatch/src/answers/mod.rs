//! What [`Service`](crate::Service) answers when it is asked about the store.
//!
//! Each type serializes as the `--json` output of its command, which is also the HTTP API's answer.

mod backtest;
mod distribution;
mod incidents;
mod lookups;
#[cfg(feature = "tables")]
mod series_file;
mod settings;
mod slices;
mod streams;
mod tables;

pub use backtest::{Backtest, BacktestPoint, ColumnHistory, SeriesPoint, backtest_series};
pub use distribution::{Comparison, Distribution, PeriodSpan, Quantile};
#[cfg(feature = "tables")]
pub use series_file::SeriesFile;
pub use settings::Settings;
pub use slices::{ShownSlice, ShownSlices};
pub use streams::FeatureTotal;
pub use tables::{ListedTable, Schema, ShowOptions, Shown, TableList};
