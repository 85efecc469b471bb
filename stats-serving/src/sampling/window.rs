//! The sketches of one stretch of time.

use std::sync::Arc;

use stats_sketches::{Profile, Value, ValueKind};

use crate::series::SeriesId;

const RANKS: [f64; 6] = [0.0, 0.05, 0.5, 0.95, 0.99, 1.0];
/// A profile grows by at most about 32 bytes for each value, and stops growing once it has this many.
const GROWING: u64 = 4096;
/// A window ends early once this many values have made its profiles grow. That keeps them under 256 MiB.
const MAX_GROWTH: usize = 8 << 20;

/// The figures of one series' sampled values.
#[derive(Clone, Debug)]
pub(crate) struct SampleFigures {
    pub(crate) samples: u64,
    pub(crate) distinct: u64,
    /// The minimum, the 5th, 50th, 95th and 99th percentiles, and the maximum. `None` if no value was a number.
    pub(crate) quantiles: Option<[f64; RANKS.len()]>,
}

#[derive(Default)]
pub(super) struct SampleWindow {
    /// By series.
    profiles: Vec<Option<Box<Profile>>>,
    growth: usize,
}

impl SampleWindow {
    pub(super) fn add<'a>(&mut self, values: impl Iterator<Item = (SeriesId, Value<'a>)>) {
        for (series, value) in values {
            if series >= self.profiles.len() {
                self.profiles.resize_with(series + 1, || None);
            }
            let profile = self.profiles[series].get_or_insert_with(|| Profile::new(ValueKind::Number).into());
            self.growth += usize::from(profile.count() < GROWING);
            profile.add(value);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.profiles.is_empty()
    }

    pub(super) fn is_full(&self) -> bool {
        self.growth >= MAX_GROWTH
    }

    pub(super) fn summarise(self) -> Arc<[Option<SampleFigures>]> {
        let summary = |profile: Box<Profile>| SampleFigures {
            samples: profile.count(),
            distinct: profile.distinct(),
            quantiles: profile.quantiles(&RANKS).and_then(|quantiles| quantiles.try_into().ok()),
        };
        self.profiles.into_iter().map(|profile| profile.map(summary)).collect()
    }
}
