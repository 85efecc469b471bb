//! Lengths of time in milliseconds, and how they are shown.

use chrono::{DateTime, SecondsFormat};
pub(crate) use kvstore_api::{DAY_MILLIS as DAY, HOUR_MILLIS as HOUR};

pub(crate) const WEEK: i64 = 7 * DAY;

pub(crate) fn rfc3339(millis: i64) -> String {
    DateTime::from_timestamp_millis(millis).unwrap_or_default().to_rfc3339_opts(SecondsFormat::Millis, true)
}

/// A length of time, roughly: `45 minutes`, `30 hours` or `3 days`.
pub(crate) fn roughly(millis: i64) -> String {
    match millis.max(0) {
        short if short < 2 * HOUR => format!("{} minutes", short / 60_000),
        medium if medium < 3 * DAY => format!("{} hours", medium / HOUR),
        long => format!("{} days", long / DAY),
    }
}
