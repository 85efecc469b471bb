use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;

use chrono::{DateTime, NaiveTime, SecondsFormat, TimeDelta};
use kvstore_api::DAY_MILLIS;

/// One value of a column. It carries what it needs to be printed, so it outlives a change of the column's type.
#[derive(Clone, Debug, PartialEq)]
pub enum Scalar<'a> {
    /// A whole number of some unit.
    Integer(i64, Unit),
    /// A floating-point number.
    Float(f64),
    /// An unscaled decimal and its number of fraction digits.
    Decimal(i128, u8),
    /// Text or binary data, ordered byte by byte.
    Bytes(Cow<'a, [u8]>, Notation),
}

/// What a [`Scalar::Integer`] counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    /// Nothing in particular.
    Plain,
    /// 0 is false and 1 is true.
    Boolean,
    /// Days since 1970.
    Date,
    /// Microseconds since midnight.
    Time,
    /// Microseconds since 1970.
    Micros,
    /// Nanoseconds since 1970.
    Nanos,
}

/// How a [`Scalar::Bytes`] is printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Notation {
    /// As UTF-8.
    Text,
    /// As hexadecimal digits.
    Hex,
    /// As hexadecimal digits in a UUID's groups.
    Uuid,
}

impl Scalar<'_> {
    /// The same value, borrowing nothing.
    pub fn into_owned(self) -> Scalar<'static> {
        match self {
            Self::Integer(value, unit) => Scalar::Integer(value, unit),
            Self::Float(value) => Scalar::Float(value),
            Self::Decimal(unscaled, scale) => Scalar::Decimal(unscaled, scale),
            Self::Bytes(bytes, notation) => Scalar::Bytes(Cow::Owned(bytes.into_owned()), notation),
        }
    }

    /// The order of two values of one column. `None` for a NaN, and for values of different types.
    #[inline(always)]
    pub fn compare(&self, other: &Scalar<'_>) -> Option<Ordering> {
        match (self, other) {
            (Self::Integer(a, _), Scalar::Integer(b, _)) => Some(a.cmp(b)),
            (Self::Float(a), Scalar::Float(b)) => a.partial_cmp(b),
            (Self::Decimal(a, _), Scalar::Decimal(b, _)) => Some(a.cmp(b)),
            (Self::Bytes(a, _), Scalar::Bytes(b, _)) => Some(a.cmp(b)),
            _ => None,
        }
    }

    /// Whether this is a floating-point NaN.
    #[inline]
    pub fn is_nan(&self) -> bool {
        matches!(self, Self::Float(value) if value.is_nan())
    }

    /// The nearest `f64` of a number or a boolean.
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Integer(value, Unit::Plain | Unit::Boolean) => Some(value as f64),
            Self::Float(value) => Some(value),
            Self::Decimal(..) => self.to_string().parse().ok(),
            _ => None,
        }
    }

    /// A date or timestamp in epoch milliseconds.
    pub fn as_millis(&self) -> Option<i64> {
        match *self {
            Self::Integer(days, Unit::Date) => days.checked_mul(DAY_MILLIS),
            Self::Integer(micros, Unit::Micros) => Some(micros.div_euclid(1000)),
            Self::Integer(nanos, Unit::Nanos) => Some(nanos.div_euclid(1_000_000)),
            _ => None,
        }
    }
}

impl fmt::Display for Scalar<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value, unit) => f.write_str(&in_unit(*value, *unit).unwrap_or_else(|| value.to_string())),
            // `Debug` switches to an exponent where `Display` would print hundreds of digits.
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Decimal(unscaled, scale) => stats_sketches::write_decimal(f, *unscaled, *scale),
            Self::Bytes(bytes, Notation::Text) => f.write_str(&String::from_utf8_lossy(bytes)),
            Self::Bytes(bytes, notation) => bytes.iter().enumerate().try_for_each(|(index, byte)| {
                let dash = if *notation == Notation::Uuid && matches!(index, 4 | 6 | 8 | 10) { "-" } else { "" };
                write!(f, "{dash}{byte:02x}")
            }),
        }
    }
}

fn in_unit(value: i64, unit: Unit) -> Option<String> {
    Some(match unit {
        Unit::Plain => value.to_string(),
        Unit::Boolean => (value != 0).to_string(),
        Unit::Date => DateTime::from_timestamp_millis(value.checked_mul(DAY_MILLIS)?)?.date_naive().to_string(),
        Unit::Time => (NaiveTime::MIN + TimeDelta::microseconds(value)).to_string(),
        Unit::Micros => DateTime::from_timestamp_micros(value)?.to_rfc3339_opts(SecondsFormat::AutoSi, true),
        Unit::Nanos => DateTime::from_timestamp_nanos(value).to_rfc3339_opts(SecondsFormat::AutoSi, true),
    })
}
