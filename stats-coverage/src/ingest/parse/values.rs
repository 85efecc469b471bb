//! The spellings of times and labels in records.
//!
//! A record's time is stricter than one that a user types: it needs a zone, because nobody is there to confirm a guess.

use stats_core::time::parse_zoned;

use crate::{Label, names};

/// A smaller number is epoch seconds. As seconds this one would be in the year 5138, and as milliseconds it is in 1973.
const FIRST_MILLIS: i64 = 100_000_000_000;

fn shown(text: &[u8]) -> String {
    format!("{:?}", names::excerpt(&String::from_utf8_lossy(text)))
}

#[inline]
pub(super) fn integer_time(number: i64) -> i64 {
    if number < FIRST_MILLIS { number.saturating_mul(1000) } else { number }
}

pub(super) fn float_time(number: f64) -> Option<i64> {
    number.is_finite().then(|| if number < FIRST_MILLIS as f64 { number * 1000.0 } else { number }.floor() as i64)
}

pub(super) fn no_time(field: &str) -> String {
    format!("the record has no time in the field {field:?}")
}

pub(super) fn time(text: &[u8], field: &str) -> Result<i64, String> {
    let trimmed = str::from_utf8(text).unwrap_or("?").trim();
    if trimmed.is_empty() {
        return Err(no_time(field));
    }
    let parsed = (trimmed.parse().ok().map(integer_time))
        .or_else(|| parse_zoned(trimmed))
        .or_else(|| float_time(trimmed.parse().ok()?));
    parsed.ok_or_else(|| {
        format!(
            "the time {} is not epoch milliseconds, epoch seconds or RFC 3339 with a zone (2025-08-01T12:00:00Z)",
            shown(text)
        )
    })
}

pub(super) fn numeric_label(number: f64) -> Result<Label, String> {
    match number {
        0.0 => Ok(Label::Negative),
        1.0 => Ok(Label::Positive),
        // Data frames write a missing number as NaN.
        _ if number.is_nan() => Ok(Label::Unlabelled),
        _ => Err(format!("the label {number} is not 0, 1, false or true")),
    }
}

#[inline]
pub(super) fn label(text: &[u8]) -> Result<Label, String> {
    match text.trim_ascii() {
        b"0" => Ok(Label::Negative),
        b"1" => Ok(Label::Positive),
        b"" => Ok(Label::Unlabelled),
        word if word.eq_ignore_ascii_case(b"false") => Ok(Label::Negative),
        word if word.eq_ignore_ascii_case(b"true") => Ok(Label::Positive),
        word => match str::from_utf8(word).ok().and_then(|number| number.replace(',', ".").parse().ok()) {
            Some(number) => numeric_label(number),
            None => Err(format!("the label {} is not 0, 1, false or true", shown(text))),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_time_agree() {
        let numbers = ["1754006400000", "1754006400", " 1754006400.0 ", "1754006400000.0", "1.7540064e12"];
        let texts = ["2025-08-01T00:00:00Z", "2025-08-01 02:00:00+02:00", "2025-08-01t00:00:00.0004z"];
        for text in numbers.into_iter().chain(texts) {
            assert_eq!(time(text.as_bytes(), "ts"), Ok(1_754_006_400_000), "{text}");
        }
    }

    #[test]
    fn a_time_that_needs_a_guess_is_refused() {
        for text in ["", "2025-08-01 00:00:00", "01/08/2025", "NaN", "inf", "noon"] {
            assert!(time(text.as_bytes(), "ts").is_err(), "{text}");
        }
    }
}
