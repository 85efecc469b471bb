//! What the values of a profile mean.

use chrono::{DateTime, SecondsFormat};
use serde::Serialize;

use crate::value::Value;

/// What a profile's values mean. It decides how they are printed, and which profiles can be compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ValueKind {
    /// Integers, decimals and floating-point numbers.
    Number,
    /// 0 is false and 1 is true.
    Boolean,
    /// Midnights, in epoch milliseconds.
    Date,
    /// Epoch milliseconds, with any finer part as a fraction.
    Timestamp,
    /// Milliseconds since midnight.
    Time,
    /// Strings.
    Text,
    /// Other bytes, shown as hexadecimal digits.
    Binary,
    /// The merge of kinds that have no common order. It has no quantiles.
    Mixed,
}

impl ValueKind {
    /// A number of this kind, as people write it.
    pub fn format(self, number: f64) -> String {
        let time = DateTime::from_timestamp_micros((number * 1000.0).round() as i64).filter(|_| number.is_finite());
        match (self, time) {
            (Self::Boolean, _) => (number != 0.0).to_string(),
            (Self::Date, Some(time)) => time.date_naive().to_string(),
            (Self::Timestamp, Some(time)) => time.to_rfc3339_opts(SecondsFormat::AutoSi, true),
            (Self::Time, Some(time)) => time.time().to_string(),
            _ => Value::Float(number).number_text(),
        }
    }

    /// The kind that holds the values of both.
    pub(crate) fn with(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Number | Self::Boolean, Self::Number | Self::Boolean) => Self::Number,
            (Self::Date | Self::Timestamp, Self::Date | Self::Timestamp) => Self::Timestamp,
            (Self::Text | Self::Binary, Self::Text | Self::Binary) => Self::Binary,
            _ => Self::Mixed,
        }
    }
}
