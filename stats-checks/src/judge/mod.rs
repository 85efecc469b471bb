//! From statistics to results. Nothing here reads a store or a clock.
//!
//! A `Judge` gathers the results of one series of periods. Each kind of check adds methods to it in a file of its own,
//! and `table` and `stream` call them in turn.

mod arrival;
mod drift;
mod judgement;
mod profiled;
mod progress;
mod rules;
mod schedule;
mod schema;
mod series;
mod stream;
mod table;
mod timeline;

pub(crate) use judgement::Judgement;
pub(crate) use progress::{ChangedColumn, CheckProgress, SeenPeriod, SeriesProgress};
pub(crate) use stream::{Experiment, judge_experiment};
pub use table::backtest;
pub(crate) use table::{backtest_profiles, judge_table};
