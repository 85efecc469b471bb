//! Spans of time, and the hours that they select.

use std::ops::RangeInclusive;

use kvstore_api::HOUR_MILLIS;
use stats_core::{Error, Result};

/// A span of time in epoch milliseconds, with both ends included. It selects every hour that it touches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TimeRange {
    /// `None` is from the oldest record.
    pub from: Option<i64>,
    /// `None` is up to the newest record.
    pub to: Option<i64>,
}

/// The start of the hour that `millis` lies in.
pub(crate) fn hour_of(millis: i64) -> i64 {
    millis.saturating_sub(millis.rem_euclid(HOUR_MILLIS))
}

impl TimeRange {
    /// A range that contains the start of every selected hour.
    pub(crate) fn hours(self) -> Result<RangeInclusive<i64>> {
        let from = self.from.unwrap_or(i64::MIN);
        let to = self.to.unwrap_or(i64::MAX);
        if from > to { Err(Error::invalid("the time range ends before it starts")) } else { Ok(hour_of(from)..=to) }
    }
}
