//! What range a series' next value should fall in, given only the values before it.
//!
//! Every judgement is a fresh, robust fit of the recent past. So `check` and `backtest` agree, and there is no model to
//! store. `seasons` finds the level and the seasons, `spread` the noise around them, and `band` makes a range of both.

mod band;
mod samples;
mod seasons;
mod spread;
#[cfg(test)]
mod tests;

pub use band::{Band, Detector, Measure};
pub use samples::{Sample, usual_step};
