//! The spellings of times and labels in records.

use stats_core::time::{Zone, parse_local};

use crate::ingest::spellings::{Labels, is_among};
use crate::{Label, names};

/// From these counts on, a time is in milliseconds, microseconds and nanoseconds. Each is in the year 1973 in its own
/// unit, and would be in 5138 in the one before.
const FIRST_MILLIS: i64 = 100_000_000_000;
const FIRST_MICROS: i64 = 1000 * FIRST_MILLIS;
const FIRST_NANOS: i64 = 1000 * FIRST_MICROS;
/// Every reason for which a label is refused starts with this.
pub(in crate::ingest) const ABOUT_LABEL: &str = "the label";

fn shown(text: &[u8]) -> String {
    format!("{:?}", names::excerpt(&String::from_utf8_lossy(text)))
}

#[inline]
pub(super) fn integer_time(number: i64, zone: Option<Zone>) -> i64 {
    match number {
        FIRST_MILLIS..FIRST_MICROS => number,
        FIRST_MICROS..FIRST_NANOS => number / 1000,
        FIRST_NANOS.. => number / 1_000_000,
        // A date such as 20250801. As seconds it would be in 1970.
        19_700_101..=20_991_231 => parse_local(&number.to_string(), zone).unwrap_or(number * 1000),
        _ => number.saturating_mul(1000),
    }
}

pub(super) fn float_time(number: f64, zone: Option<Zone>) -> Option<i64> {
    let has_parts_of_seconds = number < FIRST_MILLIS as f64 && number.fract() != 0.0;
    let millis =
        if has_parts_of_seconds { (number * 1000.0).floor() as i64 } else { integer_time(number as i64, zone) };
    number.is_finite().then_some(millis)
}

pub(super) fn no_time(field: &str) -> String {
    format!("the record has no time in the field {field:?}")
}

pub(super) fn skipped_time() -> String {
    "the time does not exist in the given zone, whose clocks skip it".to_owned()
}

pub(in crate::ingest) fn time(text: &[u8], field: &str, zone: Option<Zone>) -> Result<i64, String> {
    let trimmed = str::from_utf8(text).unwrap_or("?").trim();
    if trimmed.is_empty() {
        return Err(no_time(field));
    }
    let parsed = (trimmed.parse().ok().map(|number| integer_time(number, zone)))
        .or_else(|| float_time(trimmed.parse().ok()?, zone))
        .or_else(|| parse_local(trimmed, zone));
    parsed.ok_or_else(|| match parse_local(trimmed, None) {
        Some(_) => skipped_time(),
        None => format!(
            "the time {} is not a count since 1970, nor a date with the year first (2025-08-01 12:00:00)",
            shown(text)
        ),
    })
}

/// `None` if `labels` does not say what the number is.
#[inline]
pub(super) fn numeric_label(number: f64, labels: &Labels) -> Option<Label> {
    match labels {
        // Data frames write a missing number as NaN.
        _ if number.is_nan() => Some(Label::Unlabelled),
        Labels::ZeroOrOne if number == 0.0 => Some(Label::Negative),
        Labels::ZeroOrOne if number == 1.0 => Some(Label::Positive),
        Labels::Above(threshold) => Some(if number > *threshold { Label::Positive } else { Label::Negative }),
        _ => None,
    }
}

#[inline]
pub(in crate::ingest) fn label(text: &[u8], labels: &Labels) -> Result<Label, String> {
    match (text.trim_ascii(), labels) {
        (b"0", Labels::ZeroOrOne) => Ok(Label::Negative),
        (b"1", Labels::ZeroOrOne) => Ok(Label::Positive),
        (b"", _) => Ok(Label::Unlabelled),
        (word, _) => str::from_utf8(word).ok().and_then(|word| other_label(word, labels)).ok_or_else(|| {
            let expected = match labels {
                Labels::ZeroOrOne => "0, 1, false or true",
                Labels::Listed { .. } => "listed as positive or negative",
                Labels::Above(_) => "a number",
            };
            format!("{ABOUT_LABEL} {} is not {expected}", shown(text))
        }),
    }
}

fn other_label(word: &str, labels: &Labels) -> Option<Label> {
    let as_number = || numeric_label(word.replace(',', ".").parse().ok()?, labels);
    match labels {
        Labels::ZeroOrOne if word.eq_ignore_ascii_case("false") => Some(Label::Negative),
        Labels::ZeroOrOne if word.eq_ignore_ascii_case("true") => Some(Label::Positive),
        Labels::Listed { positive, .. } if is_among(word, positive) => Some(Label::Positive),
        Labels::Listed { negative, .. } if is_among(word, negative) => Some(Label::Negative),
        Labels::Listed { negative, .. } if negative.is_empty() => as_number().or(Some(Label::Negative)),
        Labels::Listed { positive, .. } if positive.is_empty() => as_number().or(Some(Label::Positive)),
        _ => as_number(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIDNIGHT: i64 = 1_754_006_400_000;

    #[test]
    fn spellings_of_one_time_agree() {
        let counts = ["1754006400000", "1754006400", "1754006400000999", "1754006400000999999"];
        let floats = [" 1754006400.0 ", "1754006400.0001", "1754006400000.0", "1.7540064e12", "1.7540064e18"];
        let zoned = ["2025-08-01T00:00:00Z", "2025-08-01 02:00:00+02", "2025-08-01t00:00:00.0004z"];
        let exported = ["2025-08-01 00:00:00 UTC", "2025-07-31T19:00:00.000000-0500", "2025-08-01 00:00:00.000 Z"];
        for text in [&counts[..], &floats, &zoned, &exported].concat() {
            assert_eq!(time(text.as_bytes(), "ts", None), Ok(MIDNIGHT), "{text}");
            assert_eq!(time(text.as_bytes(), "ts", "Asia/Tokyo".parse().ok()), Ok(MIDNIGHT), "{text}");
        }
    }

    #[test]
    fn a_time_without_a_zone_is_in_the_given_one_or_in_utc() {
        let berlin = "Europe/Berlin".parse().ok();
        for text in ["2025-08-01 00:00:00", "2025-08-01T00:00", "2025-08-01", "2025/08/01", "20250801"] {
            assert_eq!(time(text.as_bytes(), "ts", None), Ok(MIDNIGHT), "{text}");
            assert_eq!(time(text.as_bytes(), "ts", berlin), Ok(MIDNIGHT - 7_200_000), "{text}");
        }
        assert!(time(b"2025-03-30 02:30:00", "ts", berlin).unwrap_err().contains("skip"));
    }

    #[test]
    fn a_time_that_needs_a_guess_is_refused() {
        for text in ["", "2025-08-01 00:00:00 PST", "01/08/2025", "25-08-01", "NaN", "inf", "noon"] {
            assert!(time(text.as_bytes(), "ts", None).is_err(), "{text}");
        }
    }
}
