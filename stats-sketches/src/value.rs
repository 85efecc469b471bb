//! What goes into a profile.

use std::cmp::Ordering;
use std::fmt;

use chrono::{DateTime, SecondsFormat};
use serde::{Deserialize, Serialize};

/// What a profile's values mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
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

/// A number, without rounding.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Number {
    /// A floating-point number of any width.
    Float(f64),
    /// An unscaled decimal and its number of fraction digits. An integer has none.
    Decimal(i128, u8),
}

/// One value that is not null.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// It has a place among the quantiles, unless it is NaN.
    Number(Number),
    /// A profile keeps only its hash, unless it keeps frequent values.
    Bytes(&'a [u8]),
}

/// Many values. Thousands at a time are added many times faster than one by one.
#[derive(Clone, Copy, Debug)]
pub enum Batch<'a> {
    /// Floating-point numbers.
    Floats(&'a [f64]),
    /// Unscaled decimals and their number of fraction digits. Integers have none.
    Decimals(&'a [i64], u8),
    /// Any values.
    Values(&'a [Value<'a>]),
}

impl Kind {
    /// A number of this kind, as people write it.
    pub fn format(self, number: f64) -> String {
        let time = DateTime::from_timestamp_micros((number * 1000.0).round() as i64).filter(|_| number.is_finite());
        match (self, time) {
            (Self::Boolean, _) => (number != 0.0).to_string(),
            (Self::Date, Some(time)) => time.date_naive().to_string(),
            (Self::Timestamp, Some(time)) => time.to_rfc3339_opts(SecondsFormat::AutoSi, true),
            (Self::Time, Some(time)) => time.time().to_string(),
            _ => Number::Float(number).to_string(),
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

impl Number {
    /// The nearest `f64`, or for more than 15 digits one next to it.
    #[inline]
    pub fn as_f64(self) -> f64 {
        match self {
            Self::Float(number) => number + 0.0,
            Self::Decimal(unscaled, scale) => unscaled as f64 / power_of_ten(scale),
        }
    }

    /// The same number with no zero at the end of its fraction.
    #[inline]
    pub(crate) fn reduced(mut self) -> Self {
        while let Self::Decimal(unscaled, scale @ 1..) = self
            && unscaled % 10 == 0
        {
            self = Self::Decimal(unscaled / 10, scale - 1);
        }
        self
    }

    pub(crate) fn order(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Decimal(a, scale), Self::Decimal(b, other_scale)) if scale == other_scale => a.cmp(b),
            _ => self.as_f64().total_cmp(&other.as_f64()),
        }
    }
}

#[inline]
pub(crate) fn power_of_ten(scale: u8) -> f64 {
    10f64.powi(scale.into())
}

/// The same digits for the same number, whatever its type.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.reduced() {
            Self::Float(number) if number == 0.0 || (1e-6..1e21).contains(&number.abs()) => (number + 0.0).fmt(f),
            Self::Float(number) => write!(f, "{number:e}"),
            Self::Decimal(whole, 0) => whole.fmt(f),
            Self::Decimal(unscaled, scale) => {
                let mut digits = format!("{:01$}", unscaled.unsigned_abs(), usize::from(scale) + 1);
                digits.insert(digits.len() - usize::from(scale), '.');
                f.pad_integral(unscaled >= 0, "", &digits)
            }
        }
    }
}

impl<'a> Batch<'a> {
    pub(crate) fn len(self) -> usize {
        match self {
            Self::Floats(values) => values.len(),
            Self::Decimals(values, _) => values.len(),
            Self::Values(values) => values.len(),
        }
    }

    pub(crate) fn values(self) -> impl ExactSizeIterator<Item = Value<'a>> {
        (0..self.len()).map(move |index| match self {
            Self::Floats(values) => values[index].into(),
            Self::Decimals(values, scale) => Number::Decimal(values[index].into(), scale).into(),
            Self::Values(values) => values[index],
        })
    }
}

impl From<Number> for Value<'_> {
    fn from(number: Number) -> Self {
        Self::Number(number)
    }
}

impl From<f64> for Value<'_> {
    #[inline]
    fn from(number: f64) -> Self {
        Self::Number(Number::Float(number))
    }
}

impl From<i64> for Value<'_> {
    fn from(number: i64) -> Self {
        Self::Number(Number::Decimal(number.into(), 0))
    }
}

impl From<bool> for Value<'_> {
    fn from(flag: bool) -> Self {
        i64::from(flag).into()
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Bytes(text.as_bytes())
    }
}

impl<'a> From<&'a [u8]> for Value<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self::Bytes(bytes)
    }
}
