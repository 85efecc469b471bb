//! The decoded values of a dictionary or of a page.

use std::ops::Range;

use bytes::Bytes;
use parquet::basic::{Encoding, Type as Physical};
use parquet::data_type::{
    BoolType, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType, Int32Type, Int64Type, Int96Type,
};
use parquet::schema::types::ColumnDescriptor;
use stats_core::{Notation, Result, Scalar, Unit};

use super::conversion::{Conversion, PhysicalValue};
use super::error::wrong_type;
use super::values::EncodedValues;
use crate::field::{FieldKind, Raw};

/// Values of one column. A value's *code* is its position, and the code after the last stands for null.
#[derive(Clone, Debug)]
pub enum Entries {
    /// As [`Scalar::Integer`].
    Integers(Vec<i64>, Unit),
    /// As [`Scalar::Float`].
    Floats(Vec<f64>),
    /// As [`Scalar::Decimal`].
    Decimals(Vec<i128>, u8),
    /// Stretches of one buffer.
    Bytes(Bytes, Vec<Range<usize>>, Notation),
}

impl Entries {
    /// One value, or none.
    pub(super) fn of(value: Option<&Scalar>) -> Self {
        let mut entries = match value {
            None | Some(Scalar::Float(_)) => Self::Floats(Vec::new()),
            Some(Scalar::Integer(_, unit)) => Self::Integers(Vec::new(), *unit),
            Some(Scalar::Decimal(_, scale)) => Self::Decimals(Vec::new(), *scale),
            Some(Scalar::Bytes(bytes, notation)) => return Self::joined([&bytes[..]].into_iter(), *notation),
        };
        value.into_iter().for_each(|value| entries.push_number(value));
        entries
    }

    /// What false and true become in a table's column.
    pub fn booleans(conversion: Conversion) -> Result<Self> {
        let [no, yes] = [0, 1].map(|bit| conversion.scalar(Raw::Integer(bit)).ok_or_else(wrong_type));
        let mut entries = Self::of(Some(&no?));
        entries.push_number(&yes?);
        Ok(entries)
    }

    /// The values of a page of `leaf`, or of its dictionary.
    pub fn decode(values: &EncodedValues, leaf: &ColumnDescriptor, conversion: Conversion) -> Result<Self> {
        if let (FieldKind::Bytes(notation @ (Notation::Text | Notation::Hex)), Encoding::PLAIN, Physical::BYTE_ARRAY) =
            (conversion.kind, values.encoding, leaf.physical_type())
        {
            return Ok(Self::Bytes(values.bytes.clone(), values.plain_string_places()?, notation));
        }
        let decode = match leaf.physical_type() {
            Physical::BOOLEAN => Self::decode_as::<BoolType>,
            Physical::INT32 => Self::decode_as::<Int32Type>,
            Physical::INT64 => Self::decode_as::<Int64Type>,
            Physical::INT96 => Self::decode_as::<Int96Type>,
            Physical::FLOAT => Self::decode_as::<FloatType>,
            Physical::DOUBLE => Self::decode_as::<DoubleType>,
            Physical::BYTE_ARRAY => Self::decode_as::<ByteArrayType>,
            Physical::FIXED_LEN_BYTE_ARRAY => Self::decode_as::<FixedLenByteArrayType>,
        };
        decode(values, leaf, conversion)
    }

    fn decode_as<T: DataType<T: PhysicalValue>>(
        values: &EncodedValues,
        leaf: &ColumnDescriptor,
        conversion: Conversion,
    ) -> Result<Self> {
        let mut decoded = Vec::new();
        values.decode::<T>(leaf, &mut decoded)?;
        let raw = || decoded.iter().map(|value| value.raw(conversion));
        let Some(first) = raw().next() else { return Ok(Self::of(None)) };
        // All the values have the type of the first, so the common types are recognised once and not for each value.
        Ok(match (first, conversion.scalar(first).ok_or_else(wrong_type)?) {
            (Raw::Integer(_), Scalar::Integer(_, unit)) if conversion.is_identity() => {
                Self::Integers(raw().map(|raw| if let Raw::Integer(number) = raw { number } else { 0 }).collect(), unit)
            }
            (Raw::Float(_), Scalar::Float(_)) => {
                Self::Floats(raw().map(|raw| if let Raw::Float(number) = raw { number } else { 0.0 }).collect())
            }
            (_, Scalar::Bytes(_, notation)) => {
                raw().try_for_each(|raw| conversion.scalar(raw).map(drop)).ok_or_else(wrong_type)?;
                Self::joined(raw().map(|raw| if let Raw::Bytes(bytes) = raw { bytes } else { &[] }), notation)
            }
            (_, first) => {
                let mut entries = Self::of(Some(&first));
                for raw in raw().skip(1) {
                    entries.push_number(&conversion.scalar(raw).ok_or_else(wrong_type)?);
                }
                entries
            }
        })
    }

    fn joined<'a>(values: impl Iterator<Item = &'a [u8]>, notation: Notation) -> Self {
        let mut buffer = Vec::new();
        let place = |value: &[u8]| {
            buffer.extend_from_slice(value);
            buffer.len() - value.len()..buffer.len()
        };
        let places = values.map(place).collect();
        Self::Bytes(buffer.into(), places, notation)
    }

    #[inline(always)]
    fn push_number(&mut self, value: &Scalar) {
        match (self, value) {
            (Self::Integers(all, _), Scalar::Integer(number, _)) => all.push(*number),
            (Self::Floats(all), Scalar::Float(number)) => all.push(*number),
            (Self::Decimals(all, _), Scalar::Decimal(number, _)) => all.push(*number),
            _ => debug_assert!(false, "a column's values have one type"),
        }
    }

    /// The code that stands for null, which is also the number of values.
    pub fn null_code(&self) -> u32 {
        (match self {
            Self::Integers(all, _) => all.len(),
            Self::Floats(all) => all.len(),
            Self::Decimals(all, _) => all.len(),
            Self::Bytes(_, all, _) => all.len(),
        }) as u32
    }

    /// The value of a code.
    #[inline(always)]
    pub fn get(&self, code: u32) -> Option<Scalar<'_>> {
        let code = code as usize;
        Some(match self {
            Self::Integers(all, unit) => Scalar::Integer(*all.get(code)?, *unit),
            Self::Floats(all) => Scalar::Float(*all.get(code)?),
            Self::Decimals(all, scale) => Scalar::Decimal(*all.get(code)?, *scale),
            Self::Bytes(buffer, all, notation) => Scalar::Bytes(buffer[all.get(code)?.clone()].into(), *notation),
        })
    }

    /// Something for each code, that of null included.
    #[inline(always)]
    pub fn map<T>(&self, mut of: impl FnMut(Option<&Scalar>) -> T) -> Vec<T> {
        let mut mapped = Vec::with_capacity(self.null_code() as usize + 1);
        // Each type has a loop of its own, in which the compiler knows the kind of scalar.
        match self {
            Self::Integers(all, unit) => mapped.extend(all.iter().map(|it| of(Some(&Scalar::Integer(*it, *unit))))),
            Self::Floats(all) => mapped.extend(all.iter().map(|it| of(Some(&Scalar::Float(*it))))),
            Self::Decimals(..) | Self::Bytes(..) => {
                mapped.extend((0..self.null_code()).map(|it| of(self.get(it).as_ref())))
            }
        }
        mapped.push(of(None));
        mapped
    }
}
