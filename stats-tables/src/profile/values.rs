//! A file's values as a profile takes them.

use kvstore_api::DAY_MILLIS;
use stats_core::{Error, Notation, Result, Scalar, Unit};
use stats_lake::field::{Kind, Raw};
use stats_lake::parquet::Conversion;
use stats_sketches::{self as sketches, Profile, Value, ValueBatch};

/// `None` for a column that has no profile.
pub(super) fn kind(kind: Kind) -> Option<sketches::ValueKind> {
    Some(match kind {
        Kind::Integer(Unit::Plain) | Kind::Float | Kind::Decimal(_) => sketches::ValueKind::Number,
        Kind::Integer(Unit::Boolean) => sketches::ValueKind::Boolean,
        Kind::Integer(Unit::Date) => sketches::ValueKind::Date,
        Kind::Integer(Unit::Time) => sketches::ValueKind::Time,
        Kind::Integer(Unit::Micros | Unit::Nanos) => sketches::ValueKind::Timestamp,
        Kind::Bytes(Notation::Text) => sketches::ValueKind::Text,
        Kind::Bytes(Notation::Hex | Notation::Uuid) => sketches::ValueKind::Binary,
        Kind::Opaque => return None,
    })
}

/// Profiles keep times in milliseconds: this is the factor to an unscaled decimal of them, and its scale.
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
    // What the first value is, all are. So the common cases are settled once, and not for each value.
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
            let mismatch = || Error::invalid("a column's values do not have the type that the table gives it");
            add(ValueBatch::Values(&scalars.ok_or_else(mismatch)?.iter().map(value).collect::<Vec<_>>()));
        }
    }
    Ok(())
}
