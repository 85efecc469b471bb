//! The times, experiments and labels in Arrow arrays.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, StringArray};
use arrow_schema::{DataType, TimeUnit};
use kvstore_api::DAY_MILLIS;

use super::values;
use crate::Label;

/// A column's values in the widest type of their kind.
pub(super) enum Scalars {
    Millis(Vec<i64>),
    Integers(Vec<i64>),
    Floats(Vec<f64>),
    Booleans(Vec<bool>),
    /// Strings or bytes.
    Texts(ArrayRef),
}

fn widened<T: ArrowPrimitiveType, Wide>(array: &dyn Array, widen: impl Fn(T::Native) -> Wide) -> Vec<Wide> {
    array.as_primitive::<T>().values().iter().map(|value| widen(*value)).collect()
}

fn digits<T: ArrowPrimitiveType<Native: ToString>>(array: &dyn Array) -> ArrayRef {
    Arc::new(StringArray::from(widened::<T, _>(array, |number| number.to_string())))
}

impl Scalars {
    /// `None` for a type that cannot be a time, an experiment or a label.
    pub(super) fn new(array: &ArrayRef) -> Option<Self> {
        use DataType::*;
        Some(match array.data_type() {
            Timestamp(TimeUnit::Millisecond, _) => Self::Millis(widened::<TimestampMillisecondType, _>(array, |t| t)),
            Timestamp(TimeUnit::Microsecond, _) => {
                Self::Millis(widened::<TimestampMicrosecondType, _>(array, |t| t.div_euclid(1000)))
            }
            Timestamp(TimeUnit::Nanosecond, _) => {
                Self::Millis(widened::<TimestampNanosecondType, _>(array, |t| t.div_euclid(1_000_000)))
            }
            Date32 => Self::Millis(widened::<Date32Type, _>(array, |days| i64::from(days) * DAY_MILLIS)),
            Int8 => Self::Integers(widened::<Int8Type, _>(array, i64::from)),
            Int16 => Self::Integers(widened::<Int16Type, _>(array, i64::from)),
            Int32 => Self::Integers(widened::<Int32Type, _>(array, i64::from)),
            Int64 => Self::Integers(widened::<Int64Type, _>(array, i64::from)),
            UInt8 => Self::Integers(widened::<UInt8Type, _>(array, i64::from)),
            UInt16 => Self::Integers(widened::<UInt16Type, _>(array, i64::from)),
            UInt32 => Self::Integers(widened::<UInt32Type, _>(array, i64::from)),
            // No other kind holds every digit of an experiment's id.
            UInt64 => Self::Texts(digits::<UInt64Type>(array)),
            Decimal128(_, 0) => Self::Texts(digits::<Decimal128Type>(array)),
            Float32 => Self::Floats(widened::<Float32Type, _>(array, f64::from)),
            Float64 => Self::Floats(widened::<Float64Type, _>(array, f64::from)),
            Decimal128(_, scale) => {
                Self::Floats(widened::<Decimal128Type, _>(array, |n| n as f64 / 10_f64.powi((*scale).into())))
            }
            Boolean => Self::Booleans(array.as_boolean().values().iter().collect()),
            Null => Self::Integers(vec![0; array.len()]),
            Utf8 | Binary => Self::Texts(array.clone()),
            _ => return None,
        })
    }

    #[inline]
    pub(super) fn text(&self, row: usize) -> Cow<'_, [u8]> {
        let owned = |text: String| Cow::Owned(text.into_bytes());
        match self {
            Self::Texts(array) => match array.as_string_opt::<i32>() {
                Some(strings) => strings.value(row).as_bytes().into(),
                None => array.as_binary::<i32>().value(row).into(),
            },
            Self::Millis(numbers) | Self::Integers(numbers) => owned(numbers[row].to_string()),
            Self::Floats(numbers) => owned(numbers[row].to_string()),
            Self::Booleans(flags) => owned(flags[row].to_string()),
        }
    }

    #[inline]
    pub(super) fn time(&self, row: usize, field: &str) -> Result<i64, String> {
        match self {
            Self::Millis(times) => Ok(times[row]),
            Self::Integers(numbers) => Ok(values::integer_time(numbers[row])),
            Self::Floats(numbers) => values::float_time(numbers[row]).ok_or_else(|| values::no_time(field)),
            Self::Booleans(_) | Self::Texts(_) => values::time(&self.text(row), field),
        }
    }

    #[inline]
    pub(super) fn label(&self, row: usize) -> Result<Label, String> {
        match self {
            Self::Millis(numbers) | Self::Integers(numbers) => values::numeric_label(numbers[row] as f64),
            Self::Floats(numbers) => values::numeric_label(numbers[row]),
            Self::Booleans(flags) => values::numeric_label(flags[row].into()),
            Self::Texts(_) => values::label(&self.text(row)),
        }
    }
}
