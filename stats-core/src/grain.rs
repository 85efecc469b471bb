use std::fmt;
use std::ops::RangeInclusive;

use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveTime};
use kvstore_api::{DAY_MILLIS, HOUR_MILLIS};
use serde::Serialize;

/// What one point of a series covers, from finest to coarsest. Periods start on UTC boundaries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Grain {
    /// The whole of a table that has no time partition, dated at the hour of its snapshot.
    Snapshot,
    /// The rows of one hour.
    Hour,
    /// The rows of one day.
    Day,
    /// The rows of one calendar month.
    Month,
    /// The rows of one calendar year.
    Year,
}

impl Grain {
    /// The start of the period that holds `millis`.
    pub fn floor(self, millis: i64) -> i64 {
        let round_down = |step: i64| millis.saturating_sub(millis.rem_euclid(step));
        match self {
            Self::Snapshot | Self::Hour => round_down(HOUR_MILLIS),
            Self::Day => round_down(DAY_MILLIS),
            Self::Month => on_calendar(millis, |date| date.with_day(1)).unwrap_or(millis),
            Self::Year => on_calendar(millis, |date| date.with_ordinal(1)).unwrap_or(millis),
        }
    }

    /// The start of the period after the one that holds `millis`.
    pub fn next(self, millis: i64) -> i64 {
        let start = self.floor(millis);
        let after = |months| on_calendar(start, |date| date.checked_add_months(Months::new(months)));
        match self {
            Self::Snapshot | Self::Hour => start.saturating_add(HOUR_MILLIS),
            Self::Day => start.saturating_add(DAY_MILLIS),
            Self::Month => after(1).unwrap_or(i64::MAX),
            Self::Year => after(12).unwrap_or(i64::MAX),
        }
    }

    /// Whether the period that starts at `start` has any moment of `span`.
    pub fn touches(self, start: i64, span: &RangeInclusive<i64>) -> bool {
        start <= *span.end() && self.next(start) > *span.start()
    }

    /// The period that starts at `start`, as people write it: `2025-08-01` or `2025-08-01 13:00`.
    pub fn label(self, start: i64) -> String {
        let Some(time) = DateTime::from_timestamp_millis(start) else { return start.to_string() };
        let mut label = time.naive_utc().to_string();
        let unwanted = match self {
            Self::Snapshot | Self::Hour => ":00",
            Self::Day => " 00:00:00",
            Self::Month => "-01 00:00:00",
            Self::Year => "-01-01 00:00:00",
        };
        label.truncate(label.strip_suffix(unwanted).map_or(label.len(), str::len));
        label
    }
}

fn on_calendar(millis: i64, change: impl FnOnce(NaiveDate) -> Option<NaiveDate>) -> Option<i64> {
    let date = change(DateTime::from_timestamp_millis(millis)?.date_naive())?;
    Some(date.and_time(NaiveTime::MIN).and_utc().timestamp_millis())
}

impl fmt::Display for Grain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Snapshot => "snapshot",
            Self::Hour => "hour",
            Self::Day => "day",
            Self::Month => "month",
            Self::Year => "year",
        })
    }
}
