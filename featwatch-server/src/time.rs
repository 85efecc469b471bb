//! Times and durations as users type them, on the command line and in URLs. All are UTC.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat};
use featwatch::kvstore::{Clock, DAY_MILLIS, HOUR_MILLIS, SystemClock};

const UNITS: [(char, i64); 6] =
    [('y', 365 * DAY_MILLIS), ('w', 7 * DAY_MILLIS), ('d', DAY_MILLIS), ('h', HOUR_MILLIS), ('m', 60_000), ('s', 1000)];

/// A moment in epoch milliseconds. A date is its first moment, and `7d` is seven days ago.
pub fn parse_time(text: &str) -> Result<i64, String> {
    let text = text.trim();
    if let Some(midnight) = parse_date(text) {
        return Ok(midnight);
    }
    if let Ok(millis) = text.parse() {
        return Ok(millis);
    }
    if let Ok(age) = parse_duration(text) {
        return Ok(SystemClock.now_millis() - age);
    }
    if let Ok(time) = DateTime::parse_from_rfc3339(text) {
        return Ok(time.timestamp_millis());
    }
    let local = text.to_uppercase().replace(' ', "T");
    ["%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M"]
        .iter()
        .find_map(|format| NaiveDateTime::parse_from_str(local.trim_end_matches('Z'), format).ok())
        .map(|time| time.and_utc().timestamp_millis())
        .ok_or_else(|| "expected a date (2025-08-01), RFC 3339, epoch milliseconds, or an age such as 7d".to_owned())
}

/// Like [`parse_time`], for the end of a range: a date is its last moment.
pub fn parse_end(text: &str) -> Result<i64, String> {
    parse_date(text.trim()).map_or_else(|| parse_time(text), |midnight| Ok(midnight + DAY_MILLIS - 1))
}

/// Only dates that start with a four-digit year: any other order is ambiguous.
fn parse_date(text: &str) -> Option<i64> {
    let compact = text.len() == 8 && (text.starts_with("19") || text.starts_with("20"));
    let formats: &[&str] = if compact { &["%Y%m%d", "%Y-%m-%d", "%Y/%m/%d"] } else { &["%Y-%m-%d", "%Y/%m/%d"] };
    let date = formats.iter().find_map(|format| NaiveDate::parse_from_str(text, format).ok())?;
    text.bytes().take(4).all(|b| b.is_ascii_digit()).then(|| date.and_time(NaiveTime::MIN).and_utc().timestamp_millis())
}

/// A length of time such as `90d` or `12h`, in milliseconds.
pub fn parse_duration(text: &str) -> Result<i64, String> {
    if text.trim().ends_with('M') {
        return Err("M could be minutes or months: write 3m for minutes, and 90d for months".to_owned());
    }
    let text = text.trim().to_lowercase();
    UNITS
        .iter()
        .find_map(|(unit, millis)| {
            i64::from(text.strip_suffix(*unit)?.trim().parse::<u32>().ok()?).checked_mul(*millis)
        })
        .ok_or_else(|| "expected a whole number and a unit (s, m, h, d, w or y), such as 90d".to_owned())
}

/// A duration in the largest unit up to days that divides it.
pub fn format_duration(millis: i64) -> String {
    let unit = UNITS.iter().find(|(_, size)| *size <= DAY_MILLIS && millis % size == 0);
    unit.map_or_else(|| format!("{millis}ms"), |(unit, size)| format!("{}{unit}", millis / size))
}

/// RFC 3339, or the bare number when it is outside the calendar.
pub fn format_time(millis: i64) -> String {
    DateTime::from_timestamp_millis(millis)
        .map_or_else(|| millis.to_string(), |time| time.to_rfc3339_opts(SecondsFormat::AutoSi, true))
}

#[cfg(test)]
mod tests {
    use super::*;

    const AUGUST_FIRST: i64 = 1_754_006_400_000;

    #[test]
    fn spellings_of_one_moment_agree() {
        let dates = ["2025-08-01", " 2025/08/01 ", "20250801", "2025-8-1", "1754006400000"];
        let times = ["2025-08-01T02:00:00+02:00", "2025-08-01 00:00", "2025-08-01t00:00:00.000", "2025-08-01T00:00Z"];
        for text in dates.into_iter().chain(times) {
            assert_eq!(parse_time(text), Ok(AUGUST_FIRST), "{text}");
        }
    }

    #[test]
    fn an_end_date_includes_its_whole_day() {
        assert_eq!(parse_end("2025-08-01"), Ok(AUGUST_FIRST + DAY_MILLIS - 1));
        assert_eq!(parse_end("2025-08-01T00:00:00Z"), Ok(AUGUST_FIRST));
    }

    #[test]
    fn ambiguous_and_impossible_dates_are_refused() {
        for text in ["01/08/2025", "01/08/25", "2025-02-30", "yesterday", "", "7x", "3M", "99999999999999d"] {
            assert!(parse_time(text).is_err(), "{text}");
        }
    }

    #[test]
    fn durations_read_back() {
        assert_eq!(parse_duration("400D").map(format_duration), Ok("400d".to_owned()));
        assert_eq!(parse_duration("2w"), Ok(14 * DAY_MILLIS));
    }
}
