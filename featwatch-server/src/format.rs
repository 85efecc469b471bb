//! Figures and times as people read them.

use chrono::DateTime;
use featwatch::kvstore::{DAY_MILLIS, HOUR_MILLIS};

pub(crate) const UNKNOWN: &str = "unknown";

/// Only all is 100%, and only none is 0%.
pub(crate) fn percent(share: f64) -> String {
    match share * 100.0 {
        percent if percent > 99.99 && percent < 100.0 => ">99.99%".into(),
        percent if percent > 0.0 && percent < 0.01 => "<0.01%".into(),
        percent => format!("{}%", decimals(percent, 2)),
    }
}

/// At most `places` decimals, without trailing zeros.
pub(crate) fn decimals(value: f64, places: usize) -> String {
    let text = format!("{value:.places$}");
    let text = if places > 0 { text.trim_end_matches('0').trim_end_matches('.') } else { &text };
    if text == "-0" { "0" } else { text }.to_owned()
}

/// A length of time, roughly.
pub(crate) fn duration(millis: i64) -> String {
    match millis.max(0) {
        short if short < 2 * HOUR_MILLIS => format!("{} min", short / 60_000),
        medium if medium < 2 * DAY_MILLIS => format!("{} h", medium / HOUR_MILLIS),
        long => format!("{} days", long / DAY_MILLIS),
    }
}

/// `2025-08-01 13:05`.
pub(crate) fn minute(millis: i64) -> String {
    let text = DateTime::from_timestamp_millis(millis).map(|time| time.naive_utc().to_string());
    text.and_then(|text| Some(text.rsplit_once(':')?.0.to_owned())).unwrap_or_else(|| millis.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_never_hides_a_few_nulls_or_a_few_values() {
        let shown = [0.0, 1e-9, 0.1, 0.12345, 1.0 - 1e-9, 1.0].map(percent);
        assert_eq!(shown, ["0%", "<0.01%", "10%", "12.35%", ">99.99%", "100%"]);
    }

    #[test]
    fn a_time_is_shown_to_the_minute() {
        assert_eq!(minute(1_754_053_530_250), "2025-08-01 13:05");
    }
}
