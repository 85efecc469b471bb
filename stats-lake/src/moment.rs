//! Reads a time from a value: a date, a timestamp, or text or a number that spells one, as partitions often do.

use chrono::NaiveDate;
use stats_core::{Grain, Notation, Scalar, Unit, time};

/// A time, and how precisely it is known. The text `2025-08` gives the start of that month, with the grain of a month.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

    /// Reads any spelling that puts the year first, such as `2025-08-01`, `2025080113` or RFC 3339.
    pub fn parse(text: &str) -> Option<Self> {
        // Plain dates are the usual case, and are spared the attempt.
        if text.contains(':')
            && let Some(millis) = time::parse_zoned(text)
        {
            return Some(Self { millis, grain: Grain::Hour });
        }
        let mut groups = text.trim_end_matches(['Z', 'z']).split(['-', '/', '_', '.', ' ', 'T', 't', ':']);
        let first = groups.next().filter(|first| first.bytes().all(|byte| byte.is_ascii_digit()))?;
        let (year, packed) = first.split_at_checked(4)?;
        // Without separators, only a likely year tells a date from any other number.
        if !packed.is_empty() && (packed.len() % 2 != 0 || !matches!(&year[..2], "19" | "20" | "21" | "99")) {
            return None;
        }
        let packed = (0..packed.len()).step_by(2).map(|index| &packed[index..index + 2]);
        let parts: Option<Vec<u32>> =
            [year].into_iter().chain(packed).chain(groups).map(|part| part.parse().ok()).collect();
        // More than seven parts are a time zone offset in a spelling that was not understood.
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
    }
}
