//! Reads a time from a value: a date, a timestamp, or text or a number that spells one, as partitions often do.

use std::ops::Range;

use chrono::NaiveDate;
use stats_core::{Grain, Notation, Scalar, Unit, time};

/// From 1980 to 2100, in epoch milliseconds. It is narrow enough that a count lies within it in only one unit.
const LIKELY_EPOCHS: Range<i64> = 3652 * time::DAY..47_482 * time::DAY;
/// Days, seconds, milliseconds, microseconds and nanoseconds, each as a fraction of milliseconds.
const EPOCH_UNITS: [(i64, i64); 5] = [(time::DAY, 1), (time::SECOND, 1), (1, 1), (1, 1000), (1, 1_000_000)];

/// A time, and how precisely it is known. The text `2025-08` gives the start of that month, with the grain of a month.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Moment {
    /// In epoch milliseconds.
    pub millis: i64,
    /// Anything more precise than an hour counts as an hour.
    pub grain: Grain,
}

impl Moment {
    /// The time in a date, a timestamp, or a string or integer that spells one with the year first.
    #[inline]
    pub fn of(value: &Scalar) -> Option<Self> {
        match value {
            Scalar::Integer(_, Unit::Date) => Some(Self { millis: value.as_millis()?, grain: Grain::Day }),
            Scalar::Integer(digits, Unit::Plain) => Self::parse(&digits.to_string()),
            Scalar::Bytes(text, Notation::Text) => Self::parse(str::from_utf8(text).ok()?.trim()),
            _ => Some(Self { millis: value.as_millis()?, grain: Grain::Hour }),
        }
    }

    /// The time that a number, or text of digits, counts since 1970. Its size tells its unit: days, seconds,
    /// milliseconds, microseconds or nanoseconds. A number that is no time from 1980 to 2100 in any unit gives `None`.
    pub fn of_epoch(value: &Scalar) -> Option<Self> {
        let millis = |count: i64, (millis, per): (i64, i64)| Some(count.checked_mul(millis)? / per);
        let count = match value {
            Scalar::Integer(count, Unit::Plain) => *count,
            Scalar::Bytes(text, Notation::Text) => {
                let text = str::from_utf8(text).ok()?.trim();
                text.split_once('.').map_or(text, |(whole, _)| whole).parse().ok()?
            }
            Scalar::Decimal(count, 0) => (*count).try_into().ok()?,
            other => other.as_f64()? as i64,
        };
        let mut readings = EPOCH_UNITS.into_iter().filter_map(|unit| Some((millis(count, unit)?, unit.0)));
        let (millis, unit) = readings.find(|(millis, _)| LIKELY_EPOCHS.contains(millis))?;
        Some(Self { millis, grain: if unit == time::DAY { Grain::Day } else { Grain::Hour } })
    }

    /// Reads any spelling that puts the year first, such as `2025-08-01`, `2025080113` or `2025-08-01 15:00:00+02`.
    pub fn parse(text: &str) -> Option<Self> {
        if let Some(millis) = time::parse_date_and_time(text) {
            return Some(Self { millis, grain: Grain::Hour });
        }
        // After a time of day, a minus sign starts an offset. It must not pass for one more part.
        if text.split_once(':').is_some_and(|(_, rest)| rest.contains('-')) {
            return None;
        }
        let mut groups = text.trim_end_matches(['Z', 'z']).split(['-', '/', '_', '.', ' ', 'T', 't', ':']);
        let first = groups.next().filter(|first| first.bytes().all(|byte| byte.is_ascii_digit()))?;
        let (year, packed) = first.split_at_checked(4)?;
        // Without separators, only a likely year tells a date from any other number. Ten digits or more that start with
        // 19 are a count since 1970.
        let is_likely =
            matches!(&year[..2], "20" | "21") || year == "9999" || year.starts_with("19") && packed.len() <= 4;
        if !packed.is_empty() && (packed.len() % 2 != 0 || !is_likely) {
            return None;
        }
        let packed = (0..packed.len()).step_by(2).map(|index| &packed[index..index + 2]);
        let parts: Option<Vec<u32>> =
            [year].into_iter().chain(packed).chain(groups).map(|part| part.parse().ok()).collect();
        Self::from_parts(&parts.filter(|parts| (2..=7).contains(&parts.len()))?)
    }

    /// From a year and any of month, day and hour. Finer parts make no difference.
    pub fn from_parts(parts: &[u32]) -> Option<Self> {
        let part = |index: usize, absent| parts.get(index).copied().unwrap_or(absent);
        let date = NaiveDate::from_ymd_opt((*parts.first()?).try_into().ok()?, part(1, 1), part(2, 1))?;
        let grain = [Grain::Year, Grain::Month, Grain::Day].get(parts.len() - 1).copied().unwrap_or(Grain::Hour);
        Some(Self { millis: date.and_hms_opt(part(3, 0), 0, 0)?.and_utc().timestamp_millis(), grain })
    }

    /// Rounds it down to its own grain or to `least`, whichever is coarser.
    #[inline]
    pub fn at_least(self, least: Grain) -> Self {
        let grain = self.grain.max(least);
        Self { millis: grain.floor(self.millis), grain }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_are_read_in_every_spelling_that_puts_the_year_first() {
        let label = |text| Moment::parse(text).map(|moment| moment.grain.label(moment.grain.floor(moment.millis)));
        for day in ["2025-08-01", "20250801", "2025/08/01", "2025_08_01", "2025.08.01", "2025-8-1"] {
            assert_eq!(label(day).unwrap(), "2025-08-01", "{day}");
        }
        for hour in ["2025-08-01-13", "2025080113", "20250801T13", "2025-08-01 13:45:10.5", "2025-08-01T15:00:00+02:00"]
        {
            assert_eq!(label(hour).unwrap(), "2025-08-01 13:00", "{hour}");
        }
        assert_eq!((label("2025-08").unwrap(), label("202508").unwrap()), ("2025-08".into(), "2025-08".into()));
        for other in
            ["", "2025", "01/08/2025", "2025-02-30", "12340101", "1754006400", "latest", "202é-08", "2025-08-01-24"]
        {
            assert_eq!(label(other), None, "{other}");
        }
        assert_eq!(label("2025-08-01 08:00:00-05").unwrap(), "2025-08-01 13:00");
        assert_eq!(label("2025/08/01/08:00:00-05"), None);
    }

    #[test]
    fn a_count_since_1970_is_read_in_any_unit_and_type() {
        let mut rng = fastrand::Rng::with_seed(1);
        for seconds in (0..1000).map(|_| rng.i64(LIKELY_EPOCHS) / 1000) {
            for count in [1, 1000, 1_000_000, 1_000_000_000].map(|factor| seconds * factor) {
                let text = Scalar::Bytes(format!("{count}.0").into_bytes().into(), Notation::Text);
                for value in [Scalar::Integer(count, Unit::Plain), Scalar::Decimal(count.into(), 0), text] {
                    assert_eq!(Moment::of_epoch(&value), Some(Moment { millis: seconds * 1000, grain: Grain::Hour }));
                }
            }
            assert_eq!(Moment::of_epoch(&Scalar::Float(seconds as f64 + 0.5)).unwrap().millis, seconds * 1000);
        }
        let days = Moment::of_epoch(&Scalar::Integer(20_301, Unit::Plain));
        assert_eq!(days, Moment::parse("2025-08-01"));
        for other in [0.0, -1.0, 2025.0, 1e6, f64::NAN, f64::INFINITY] {
            assert_eq!(Moment::of_epoch(&Scalar::Float(other)), None, "{other}");
        }
    }
}
