//! The values that go into a profile.

use std::cmp::Ordering;
use std::fmt;

/// One value of a column or a feature. Numbers, booleans, strings, JSON values and options of them convert to it.
///
/// It does not say what it means: a date is a number here, and the profile's [`ValueKind`](crate::ValueKind) tells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// No value. A profile leaves it out.
    Null,
    /// A floating-point number. NaN is not null, and has no place among the quantiles.
    Float(f64),
    /// A whole number, or a boolean as 0 or 1.
    Integer(i64),
    /// An unscaled decimal and its number of fraction digits.
    Decimal(i128, u8),
    /// Text or binary data. A profile keeps only its hash, unless it keeps frequent values.
    Bytes(&'a [u8]),
    /// A list, a map or anything else that is not null but cannot be profiled. A profile leaves it out.
    Other,
}

/// Many values. Thousands at a time are added many times faster than one by one.
#[derive(Clone, Copy, Debug)]
pub enum ValueBatch<'a> {
    /// Floating-point numbers.
    Floats(&'a [f64]),
    /// Unscaled decimals and their number of fraction digits. Integers have none.
    Decimals(&'a [i64], u8),
    /// Any values.
    Values(&'a [Value<'a>]),
}

impl Value<'_> {
    /// Whether this is [`Value::Null`].
    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The nearest `f64` of a number. For a decimal of more than 15 digits it may be the next nearest.
    #[inline]
    pub fn as_f64(self) -> Option<f64> {
        match self {
            // Adding zero turns -0 into 0.
            Self::Float(number) => Some(number + 0.0),
            Self::Integer(number) => Some(number as f64),
            Self::Decimal(unscaled, scale) => Some(unscaled as f64 / power_of_ten(scale)),
            Self::Null | Self::Bytes(_) | Self::Other => None,
        }
    }

    /// A number as a `Float` or a `Decimal`, the two forms in which a profile keeps its least and greatest.
    #[inline]
    pub(crate) fn as_number(self) -> Option<Value<'static>> {
        match self {
            Self::Float(number) => Some(Value::Float(number)),
            Self::Integer(number) => Some(Value::Decimal(number.into(), 0)),
            Self::Decimal(unscaled, scale) => Some(Value::Decimal(unscaled, scale)),
            Self::Null | Self::Bytes(_) | Self::Other => None,
        }
    }

    /// The order of two numbers. It is exact for decimals of one scale.
    #[inline]
    pub(crate) fn order(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Decimal(a, scale), Self::Decimal(b, other_scale)) if scale == other_scale => a.cmp(b),
            (Self::Float(a), Self::Float(b)) => (a + 0.0).total_cmp(&(b + 0.0)),
            _ => self.as_f64().partial_cmp(&other.as_f64()).unwrap_or(Ordering::Equal),
        }
    }
}

#[inline]
pub(crate) fn power_of_ten(scale: u8) -> f64 {
    10f64.powi(scale.into())
}

/// The same decimal with no zero at the end of its fraction.
#[inline]
pub(crate) fn without_trailing_zeros(mut unscaled: i128, mut scale: u8) -> (i128, u8) {
    while scale > 0 && unscaled % 10 == 0 {
        unscaled /= 10;
        scale -= 1;
    }
    (unscaled, scale)
}

/// Writes a decimal with exactly `scale` fraction digits, so 150 at scale 2 is `1.50`.
pub fn write_decimal(out: &mut fmt::Formatter<'_>, unscaled: i128, scale: u8) -> fmt::Result {
    if scale == 0 {
        return fmt::Display::fmt(&unscaled, out);
    }
    let fraction_digits = usize::from(scale);
    let mut digits = format!("{:01$}", unscaled.unsigned_abs(), fraction_digits + 1);
    digits.insert(digits.len() - fraction_digits, '.');
    out.pad_integral(unscaled >= 0, "", &digits)
}

impl Value<'_> {
    /// A number with the same digits whatever its type. Frequent values are stored under this text, so it must not
    /// change.
    pub(crate) fn number_text(self) -> String {
        struct Digits<'a>(Value<'a>);
        impl fmt::Display for Digits<'_> {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.write_number(out)
            }
        }
        Digits(self).to_string()
    }

    fn write_number(self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Float(number) if number == 0.0 || (1e-6..1e21).contains(&number.abs()) => {
                fmt::Display::fmt(&(number + 0.0), out)
            }
            Self::Float(number) => write!(out, "{number:e}"),
            Self::Integer(number) => fmt::Display::fmt(&number, out),
            Self::Decimal(unscaled, scale) => {
                let (unscaled, scale) = without_trailing_zeros(unscaled, scale);
                write_decimal(out, unscaled, scale)
            }
            Self::Null | Self::Bytes(_) | Self::Other => Ok(()),
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => out.pad("null"),
            Self::Bytes(bytes) => out.pad(&String::from_utf8_lossy(bytes)),
            Self::Other => out.pad("…"),
            number => number.write_number(out),
        }
    }
}

impl<'a> ValueBatch<'a> {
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
            Self::Decimals(values, scale) => Value::Decimal(values[index].into(), scale),
            Self::Values(values) => values[index],
        })
    }
}

macro_rules! convert {
    ($variant:ident: $($type:ty),*) => {$(
        impl<'a> From<$type> for Value<'a> {
            #[inline]
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

convert!(Float: f32, f64);
convert!(Integer: bool, i8, i16, i32, i64, u8, u16, u32);
convert!(Bytes: &'a [u8]);

impl From<u64> for Value<'_> {
    #[inline]
    fn from(number: u64) -> Self {
        number.try_into().map_or(Self::Float(number as f64), Self::Integer)
    }
}

impl<'a> From<&'a str> for Value<'a> {
    #[inline]
    fn from(text: &'a str) -> Self {
        Self::Bytes(text.as_bytes())
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    #[inline]
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<'a> From<&'a serde_json::Value> for Value<'a> {
    #[inline]
    fn from(value: &'a serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match value {
            Json::Null => Self::Null,
            Json::Bool(flag) => (*flag).into(),
            Json::Number(number) => {
                number.as_i64().map_or_else(|| number.as_f64().map_or(Self::Other, Self::Float), Self::Integer)
            }
            Json::String(text) => text.as_str().into(),
            Json::Array(_) | Json::Object(_) => Self::Other,
        }
    }
}
