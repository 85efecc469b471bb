//! Turns a file's values into those that a profile takes.

use kvstore_api::DAY_MILLIS;
use stats_core::{Notation, Result, Scalar, Unit};
use stats_lake::field::{FieldKind, Raw};
use stats_lake::parquet::{Conversion, wrong_type};
use stats_sketches::{Profile, Value, ValueBatch, ValueKind};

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
fn in_millis(unit: Unit) -> (i64, u8) {
    match unit {
        Unit::Plain | Unit::Boolean => (1, 0),
        Unit::Date => (DAY_MILLIS, 0),
        Unit::Time | Unit::Micros => (1, 3),
        Unit::Nanos => (1, 6),
    }
}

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

/// Adds values of one physical type, each once or as often as `counts` says.
#[inline(always)]
pub(super) fn add<'a>(
    profile: &mut Profile,
    values: impl Iterator<Item = Raw<'a>> + Clone,
    counts: Option<&[u64]>,
    conversion: Conversion,
) -> Result<()> {
    let mut add = |batch: ValueBatch| match counts {
        Some(counts) => profile.add_counted(batch, counts),
        None => profile.add_batch(batch),
    };
    let Some(first) = values.clone().next() else { return Ok(()) };
    let integers = |factor: i64| -> Vec<_> {
        let integer = |raw| if let Raw::Integer(number) = raw { number } else { 0 };
        let integers = values.clone().map(integer);
        if factor == 1 { integers.collect() } else { integers.map(|it| it.saturating_mul(factor)).collect() }
    };
    // All the values have the type of the first, so the common types are recognised once and not for each value.
    match (first, conversion.scalar(first).filter(|_| conversion.is_identity())) {
        (Raw::Integer(_), Some(Scalar::Integer(_, unit))) => {
            let (factor, scale) = in_millis(unit);
            add(ValueBatch::Decimals(&integers(factor), scale));
        }
        (Raw::Integer(_), Some(Scalar::Decimal(_, scale))) => add(ValueBatch::Decimals(&integers(1), scale)),
        (Raw::Float(_), Some(Scalar::Float(_))) => {
            let float = |raw| if let Raw::Float(number) = raw { number } else { 0.0 };
            add(ValueBatch::Floats(&values.map(float).collect::<Vec<_>>()));
        }
        (Raw::Bytes(_), Some(Scalar::Bytes(..))) => {
            let bytes = |raw| Value::Bytes(if let Raw::Bytes(bytes) = raw { bytes } else { &[] });
            add(ValueBatch::Values(&values.map(bytes).collect::<Vec<_>>()));
        }
        _ => {
            let scalars: Option<Vec<_>> = values.map(|raw| conversion.scalar(raw)).collect();
            add(ValueBatch::Values(&scalars.ok_or_else(wrong_type)?.iter().map(value).collect::<Vec<_>>()));
        }
    }
    Ok(())
}
