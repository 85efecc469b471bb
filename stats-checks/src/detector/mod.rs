//! What range a series' next value should fall in, given only the values before it.
//!
//! A [`Baseline`] walks through a series and decides which values to trust. Each judgement is a robust `fit` of the
//! trusted ones: `seasons` finds their level and seasons, and `spread` the noise around those. All of it follows from the
//! series, so `check` and `backtest` agree, and there is no model to store.
//!
//! The many figures of profiles are judged by the simpler [`Envelope`] of their past.

mod band;
mod baseline;
mod calendar;
mod departures;
mod envelope;
mod fit;
mod samples;
mod screen;
mod seasons;
mod spread;
#[cfg(test)]
mod tests;
mod watch;

pub(crate) use band::LevelShift;
pub use band::{Band, Detector, Measure};
pub(crate) use baseline::{Assessment, Baseline, Prior};
pub(crate) use envelope::{Envelope, Reach, Scale};
pub use samples::{Sample, usual_step};
pub(crate) use watch::Watch;
