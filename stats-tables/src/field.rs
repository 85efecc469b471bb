//! Columns and their values, whatever the table format.

use stats_core::{Column, Notation, Scalar, Unit};

/// How a column's values are compared and shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Integer(Unit),
    Float,
    /// With its scale.
    Decimal(u8),
    Bytes(Notation),
    /// A list, a map, or another type without an order. Only its nulls are counted.
    Opaque,
}

/// Stands for any value of a [`Kind::Opaque`] column.
pub(crate) const PRESENT: Scalar<'static> = Scalar::Integer(1, Unit::Boolean);

/// A value as a file holds it, before its column's type gives it a meaning.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Raw<'a> {
    Integer(i64),
    Float(f64),
    Bytes(&'a [u8]),
}

/// A column, with what it takes to read it from a file.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Field {
    pub(crate) id: i32,
    pub(crate) name: String,
    pub(crate) data_type: String,
    pub(crate) kind: Kind,
    /// Whether it and all the structs around it are required.
    pub(crate) never_null: bool,
    /// Its value in files written before it was added.
    pub(crate) default: Option<Scalar<'static>>,
    /// The structs around it, outermost first.
    pub(crate) parents: Vec<Parent>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Parent {
    pub(crate) id: i32,
    /// Whether it is other than null in files written before it was added.
    pub(crate) has_default: bool,
}

impl Field {
    /// An optional field outside any struct.
    pub(crate) fn new(id: i32, name: &str, kind: Kind) -> Self {
        let (name, data_type) = (name.to_owned(), String::new());
        Self { id, name, data_type, kind, never_null: false, default: None, parents: Vec::new() }
    }

    pub(crate) fn column(&self) -> Column {
        Column { id: self.id, name: self.name.clone(), data_type: Some(self.data_type.clone()) }
    }
}

impl Kind {
    /// `None` if a value of this kind cannot be stored like that.
    #[inline(always)]
    pub(crate) fn scalar(self, raw: Raw<'_>) -> Option<Scalar<'_>> {
        Some(match (self, raw) {
            (Self::Integer(unit), Raw::Integer(value)) => Scalar::Integer(value, unit),
            (Self::Float, Raw::Float(value)) => Scalar::Float(value),
            (Self::Decimal(scale), Raw::Integer(unscaled)) => Scalar::Decimal(unscaled.into(), scale),
            (Self::Decimal(scale), Raw::Bytes(bytes)) => Scalar::Decimal(big_endian(bytes)?, scale),
            (Self::Bytes(Notation::Uuid), Raw::Bytes(bytes)) if bytes.len() != 16 => return None,
            (Self::Bytes(notation), Raw::Bytes(bytes)) => Scalar::Bytes(bytes.into(), notation),
            (Self::Opaque, _) => PRESENT,
            _ => return None,
        })
    }
}

/// A two's-complement number of any width that fits.
fn big_endian(bytes: &[u8]) -> Option<i128> {
    let (first, rest) = bytes.split_first()?;
    rest.iter().try_fold(i128::from(*first as i8), |value, byte| Some(value.checked_mul(256)? + i128::from(*byte)))
}

/// Appends a value to a key, such that keys are equal when their values are.
pub(crate) fn push_key(key: &mut Vec<u8>, value: Option<&Scalar>) {
    key.push(value.is_some().into());
    match value {
        None => {}
        Some(Scalar::Integer(value, _)) => key.extend(value.to_le_bytes()),
        Some(Scalar::Float(value)) => key.extend(if value.is_nan() { f64::NAN } else { *value }.to_le_bytes()),
        Some(Scalar::Decimal(unscaled, _)) => key.extend(unscaled.to_le_bytes()),
        Some(Scalar::Bytes(bytes, _)) => {
            key.extend((bytes.len() as u32).to_le_bytes());
            key.extend_from_slice(bytes);
        }
    }
}
