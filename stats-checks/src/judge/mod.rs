//! From statistics to results. Nothing here reads a store or a clock.
//!
//! A `Judge` gathers the results of one series of periods. Each kind of check adds methods to it in a file of its own,
//! and `table` and `stream` call them in turn.

mod anomalies;
mod drift;
mod empty;
mod findings;
mod freshness;
mod judgement;
mod memory;
mod metrics;
mod missing;
mod profiled;
mod progress;
mod rules;
mod schedule;
mod schema;
mod series;
mod signals;
mod slices;
mod stream;
mod table;
mod timeline;

pub(crate) use judgement::{Circumstances, Judgement};
pub(crate) use memory::Memory;
pub(crate) use progress::{ChangedColumn, CheckProgress, SeenPeriod, SeriesProgress, Standing};
pub(crate) use stream::{Experiment, StreamCase};
pub use table::backtest;
pub(crate) use table::{TableCase, backtest_profiles};
