//! A served value, as far as sampling tells values apart.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

/// One feature's value in a response. Numbers, booleans, strings and options of them convert to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// No value.
    Null,
    /// A floating-point number. NaN is not null, and has no place among the percentiles.
    Float(f64),
    /// A whole number, or a boolean as 0 or 1.
    Integer(i64),
    /// Text or binary data, which only has a distinct count.
    Bytes(&'a [u8]),
    /// A list, a map or anything else that is only counted.
    Other,
}

/// What a sample keeps of a value. Text is hashed at once, so it neither fills the queue nor outlives the response.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Kept {
    Float(f64),
    Integer(i64),
    Hash([u8; 8]),
}

impl Value<'_> {
    #[inline]
    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    #[inline]
    pub(crate) fn keep(self) -> Option<Kept> {
        match self {
            Self::Null | Self::Other => None,
            Self::Float(number) => Some(Kept::Float(number)),
            Self::Integer(number) => Some(Kept::Integer(number)),
            Self::Bytes(bytes) => Some(Kept::Hash(FixedState::default().hash_one(bytes).to_le_bytes())),
        }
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
