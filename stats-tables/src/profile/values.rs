//! Turns a file's values into those that a profile takes.

use kvstore_api::DAY_MILLIS;
use stats_core::{Notation, Scalar, Unit};
use stats_lake::field::FieldKind;
use stats_sketches::{Value, ValueKind};

/// The kind of a column's profile. `None` for a column that has none.
pub(super) fn kind(kind: FieldKind) -> Option<ValueKind> {
    Some(match kind {
        FieldKind::Integer(Unit::Plain) | FieldKind::Float | FieldKind::Decimal(_) => ValueKind::Number,
        FieldKind::Integer(Unit::Boolean) => ValueKind::Boolean,
        FieldKind::Integer(Unit::Date) => ValueKind::Date,
        FieldKind::Integer(Unit::Time) => ValueKind::Time,
        FieldKind::Integer(Unit::Micros | Unit::Nanos) => ValueKind::Timestamp,
        FieldKind::Bytes(Notation::Text) => ValueKind::Text,
        FieldKind::Bytes(Notation::Hex | Notation::Uuid) => ValueKind::Binary,
        FieldKind::Opaque => return None,
    })
}

/// Profiles keep times as decimal numbers of milliseconds. For an integer in `unit`, this gives the factor that makes
/// it the digits of such a decimal, and how many of those digits follow the point.
pub(super) fn in_millis(unit: Unit) -> (i64, u8) {
    match unit {
        Unit::Plain | Unit::Boolean => (1, 0),
        Unit::Date => (DAY_MILLIS, 0),
        Unit::Time | Unit::Micros => (1, 3),
        Unit::Nanos => (1, 6),
    }
}

#[inline]
pub(super) fn value<'a>(scalar: &'a Scalar) -> Value<'a> {
    match scalar {
        Scalar::Integer(number, unit) => {
            let (factor, scale) = in_millis(*unit);
            Value::Decimal(number.saturating_mul(factor).into(), scale)
        }
        Scalar::Float(number) => (*number).into(),
        Scalar::Decimal(unscaled, scale) => Value::Decimal(*unscaled, *scale),
        Scalar::Bytes(bytes, _) => Value::Bytes(bytes),
    }
}

#[inline]
pub(super) fn value_or_null<'a>(scalar: Option<&'a Scalar>) -> Value<'a> {
    scalar.map_or(Value::Null, value)
}

pub(super) fn slice_name(value: &Scalar) -> String {
    const LONGEST: usize = 100;
    stats_core::wording::shortened(&value.to_string(), LONGEST)
}
