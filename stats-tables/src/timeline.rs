//! Places rows in time by the values of their time columns.

use chrono::{DateTime, NaiveDate};
use kvstore_api::HOUR_MILLIS;
use stats_core::{Grain, Notation, Scalar, Unit};
use stats_lake::field::{Field, Kind};
use xxhash_rust::xxh3::xxh3_64;

/// A time in epoch milliseconds, and how precisely it is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Moment {
    pub(crate) millis: i64,
    pub(crate) grain: Grain,
}

impl Moment {
    /// The start of its period, at its own grain or at `least`, whichever is coarser.
    pub(crate) fn at_least(self, least: Grain) -> Self {
        let grain = self.grain.max(least);
        Self { millis: grain.floor(self.millis), grain }
    }
}

/// The columns that say when a row belongs.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Timeline {
    /// A date or timestamp and perhaps an hour; or, if `in_parts`, a year and perhaps a month, a day and an hour.
    pub(crate) fields: Vec<Field>,
    pub(crate) in_parts: bool,
    /// Whether it is one timestamp column that the table is partitioned by as it is.
    pub(crate) is_timestamp: bool,
    /// The finest grain for rows that no partition places.
    pub(crate) grain: Grain,
}

impl Timeline {
    pub(crate) fn name(&self) -> String {
        self.fields.iter().map(|field| field.name.as_str()).collect::<Vec<_>>().join("+")
    }

    /// A hash of what the rows' periods depend on.
    pub(crate) fn fingerprint(&self) -> u64 {
        let fields: Vec<_> = self.fields.iter().map(Field::fingerprint).collect();
        xxh3_64(format!("{:?}", (fields, self.in_parts, self.grain)).as_bytes())
    }

    /// The first and last period of a file, given the `bounds` of those of its columns that have no nulls.
    pub(crate) fn span<'a>(&self, bounds: impl Fn(&Field) -> Option<[Scalar<'a>; 2]>) -> Option<[Moment; 2]> {
        let ends = self.fields.iter().map(|field| {
            let [lower, upper] = bounds(field)?;
            // Text need not sort as its dates do: 2025-1-9 lies after 2025-1-10.
            let is_ordered = lower == upper || self.fields.len() == 1 && !matches!(field.kind, Kind::Bytes(_));
            is_ordered.then_some((lower, upper))
        });
        let (lower, upper): (Vec<_>, Vec<_>) = ends.collect::<Option<_>>()?;
        let [first, last] = [self.place(&lower)?, self.place(&upper)?].map(|moment| moment.at_least(self.grain));
        (first.millis <= last.millis).then_some([first, last])
    }

    /// A column of timestamps that are all at midnight holds days.
    pub(crate) fn shown_grain(&self, grain: Grain, mut starts: impl Iterator<Item = i64>) -> Grain {
        let holds_days =
            self.is_timestamp && grain == Grain::Hour && starts.all(|start| Grain::Day.floor(start) == start);
        if holds_days { Grain::Day } else { grain }
    }

    /// The moment that the values of the first few fields give.
    pub(crate) fn place(&self, values: &[Scalar]) -> Option<Moment> {
        if self.in_parts {
            return from_parts(&values.iter().map(number).collect::<Option<Vec<_>>>()?);
        }
        let moment = moment(values.first()?)?;
        match values.get(1) {
            Some(hour) if Grain::Day.floor(moment.millis) == moment.millis => {
                let hour = number(hour).filter(|hour| *hour < 24)?;
                Some(Moment { millis: moment.millis + i64::from(hour) * HOUR_MILLIS, grain: Grain::Hour })
            }
            _ => Some(moment),
        }
    }
}

/// The time in a date, a timestamp, or a string or integer that spells one with the year first.
pub(crate) fn moment(value: &Scalar) -> Option<Moment> {
    match value {
        Scalar::Integer(_, Unit::Date) => Some(Moment { millis: value.as_millis()?, grain: Grain::Day }),
        Scalar::Integer(digits, Unit::Plain) => parse(&digits.to_string()),
        Scalar::Bytes(text, Notation::Text) => parse(str::from_utf8(text).ok()?.trim()),
        _ => Some(Moment { millis: value.as_millis()?, grain: Grain::Hour }),
    }
}

pub(crate) fn parse(text: &str) -> Option<Moment> {
    if let Ok(time) = DateTime::parse_from_rfc3339(text) {
        return Some(Moment { millis: time.timestamp_millis(), grain: Grain::Hour });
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
    from_parts(&parts.filter(|parts| (2..=7).contains(&parts.len()))?)
}

/// From a year and any of month, day and hour. Finer parts make no difference.
fn from_parts(parts: &[u32]) -> Option<Moment> {
    let part = |index: usize, absent| parts.get(index).copied().unwrap_or(absent);
    let date = NaiveDate::from_ymd_opt((*parts.first()?).try_into().ok()?, part(1, 1), part(2, 1))?;
    let grain = [Grain::Year, Grain::Month, Grain::Day].get(parts.len() - 1).copied().unwrap_or(Grain::Hour);
    Some(Moment { millis: date.and_hms_opt(part(3, 0), 0, 0)?.and_utc().timestamp_millis(), grain })
}

fn number(value: &Scalar) -> Option<u32> {
    match value {
        Scalar::Integer(value, _) => (*value).try_into().ok(),
        Scalar::Bytes(text, _) => str::from_utf8(text).ok()?.trim().parse().ok(),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_are_read_in_every_spelling_that_puts_the_year_first() {
        let label = |text| parse(text).map(|moment| moment.grain.label(moment.grain.floor(moment.millis)));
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
