//! Reads single values and lists of names from Arrow arrays, whichever of Arrow's many layouts they have.

use std::borrow::Cow;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    Array, ArrayAccessor, ArrayRef, GenericListViewArray, OffsetSizeTrait, downcast_integer_array, downcast_run_array,
};
use arrow_buffer::{ArrowNativeType, NullBuffer};
use arrow_schema::{DataType, TimeUnit};
use kvstore_api::DAY_MILLIS;
use stats_core::{Notation, Scalar, Unit};

use super::values;
use crate::Label;

/// Gives the value in a row of an array. The row must not be null.
///
/// The array's type is looked at once, when this is made, and not for each row.
pub(super) type ValueReader<'a> = Box<dyn Fn(usize) -> Scalar<'a> + 'a>;

/// `None` for a type that cannot be a time, an experiment, a label or a name.
pub(super) fn value_reader(array: &dyn Array) -> Option<ValueReader<'_>> {
    use DataType::*;
    let instant = |micros| Scalar::Integer(micros, Unit::Micros);
    let millis = move |millis: i64| instant(millis.saturating_mul(1000));
    Some(match array.data_type() {
        Timestamp(TimeUnit::Second, _) => {
            numbers::<TimestampSecondType>(array, move |s| millis(s.saturating_mul(1000)))
        }
        Timestamp(TimeUnit::Millisecond, _) => numbers::<TimestampMillisecondType>(array, millis),
        Timestamp(TimeUnit::Microsecond, _) => numbers::<TimestampMicrosecondType>(array, instant),
        Timestamp(TimeUnit::Nanosecond, _) => {
            numbers::<TimestampNanosecondType>(array, move |nanos| instant(nanos.div_euclid(1000)))
        }
        Date32 => numbers::<Date32Type>(array, move |days| millis(i64::from(days) * DAY_MILLIS)),
        Date64 => numbers::<Date64Type>(array, millis),
        Float16 => numbers::<Float16Type>(array, |number| Scalar::Float(number.to_f64())),
        Float32 => numbers::<Float32Type>(array, |number| Scalar::Float(number.into())),
        Float64 => numbers::<Float64Type>(array, Scalar::Float),
        &Decimal32(_, scale) => numbers::<Decimal32Type>(array, move |digits| decimal(digits.into(), scale)),
        &Decimal64(_, scale) => numbers::<Decimal64Type>(array, move |digits| decimal(digits.into(), scale)),
        &Decimal128(_, scale) => numbers::<Decimal128Type>(array, move |digits| decimal(digits, scale)),
        Boolean => {
            let flags = array.as_boolean();
            Box::new(|row| Scalar::Integer(flags.value(row).into(), Unit::Boolean))
        }
        // Every row is null, so this is never called.
        Null => Box::new(|_| integer(0)),
        Utf8 => texts(array.as_string::<i32>()),
        LargeUtf8 => texts(array.as_string::<i64>()),
        Utf8View => texts(array.as_string_view()),
        Binary => texts(array.as_binary::<i32>()),
        LargeBinary => texts(array.as_binary::<i64>()),
        BinaryView => texts(array.as_binary_view()),
        FixedSizeBinary(_) => texts(array.as_fixed_size_binary()),
        Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let entry = value_reader(dictionary.values())?;
            let keys = dictionary.keys();
            downcast_integer_array!(
                keys => Box::new(move |row| entry(keys.value(row).as_usize())),
                _ => return None,
            )
        }
        RunEndEncoded(..) => downcast_run_array!(
            array => {
                let run = value_reader(array.values())?;
                Box::new(move |row| run(array.get_physical_index(row)))
            },
            _ => return None,
        ),
        _ => downcast_integer_array!(
            array => Box::new(|row| integer(array.value(row).into())),
            _ => return None,
        ),
    })
}

fn numbers<'a, T: ArrowPrimitiveType>(
    array: &'a dyn Array,
    scalar: impl Fn(T::Native) -> Scalar<'a> + 'a,
) -> ValueReader<'a> {
    let numbers: &[T::Native] = array.as_primitive::<T>().values();
    Box::new(move |row| scalar(numbers[row]))
}

fn texts<'a, T: AsRef<[u8]> + ?Sized + 'a>(array: impl ArrayAccessor<Item = &'a T> + 'a) -> ValueReader<'a> {
    Box::new(move |row| Scalar::Bytes(array.value(row).as_ref().into(), Notation::Text))
}

/// A number too large for an `i64` becomes text, because an experiment's id must keep every digit.
#[inline]
fn integer(number: i128) -> Scalar<'static> {
    match i64::try_from(number) {
        Ok(number) => Scalar::Integer(number, Unit::Plain),
        Err(_) => Scalar::Bytes(number.to_string().into_bytes().into(), Notation::Text),
    }
}

fn decimal(digits: i128, scale: i8) -> Scalar<'static> {
    if scale == 0 { integer(digits) } else { Scalar::Float(digits as f64 / 10_f64.powi(scale.into())) }
}

/// The value as JSON would spell it, without quotes. A timestamp is spelled in epoch milliseconds.
#[inline]
pub(super) fn text(value: Scalar<'_>) -> Cow<'_, [u8]> {
    let spelled = match value {
        Scalar::Bytes(bytes, _) => return bytes,
        Scalar::Integer(micros, Unit::Micros) => micros.div_euclid(1000).to_string(),
        Scalar::Integer(flag, Unit::Boolean) => (flag != 0).to_string(),
        Scalar::Integer(number, _) => number.to_string(),
        Scalar::Float(number) => number.to_string(),
        Scalar::Decimal(..) => value.to_string(),
    };
    spelled.into_bytes().into()
}

/// The value in epoch milliseconds. `field` names the time's field in an error.
#[inline]
pub(super) fn time(value: Scalar<'_>, field: &str) -> Result<i64, String> {
    match value {
        Scalar::Integer(micros, Unit::Micros) => Ok(micros.div_euclid(1000)),
        Scalar::Integer(number, Unit::Plain) => Ok(values::integer_time(number)),
        Scalar::Float(number) => values::float_time(number).ok_or_else(|| values::no_time(field)),
        other => values::time(&text(other), field),
    }
}

#[inline]
pub(super) fn label(value: Scalar<'_>) -> Result<Label, String> {
    match value {
        Scalar::Integer(number, Unit::Plain | Unit::Boolean) => values::numeric_label(number as f64),
        Scalar::Float(number) => values::numeric_label(number),
        other => values::label(&text(other)),
    }
}

/// Whether the type is a list of strings, or a map whose keys are strings.
pub(super) fn holds_names(data_type: &DataType) -> bool {
    use DataType::*;
    let name = match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _) => item,
        Map(entries, _) if let Struct(parts) = entries.data_type() => &parts[0],
        _ => return false,
    };
    match name.data_type() {
        Dictionary(_, entries) => entries.is_string(),
        other => other.is_string(),
    }
}

/// The names in an array whose type [`holds_names`].
pub(super) struct NameLists {
    /// For each row, the indexes of its entries in `names`.
    rows: Vec<Range<usize>>,
    pub(super) names: ArrayRef,
    null_names: Option<NullBuffer>,
    /// The nulls among a map's values. Such an entry names a feature that is absent.
    null_values: Option<NullBuffer>,
}

impl NameLists {
    pub(super) fn new(array: &dyn Array) -> Option<Self> {
        use DataType::*;
        let (mut rows, names) = match array.data_type() {
            List(_) => (between(array.as_list::<i32>().offsets()), array.as_list::<i32>().values()),
            LargeList(_) => (between(array.as_list::<i64>().offsets()), array.as_list::<i64>().values()),
            ListView(_) => viewed(array.as_list_view::<i32>()),
            LargeListView(_) => viewed(array.as_list_view::<i64>()),
            FixedSizeList(_, size) => {
                let size = size.as_usize();
                let rows = (0..array.len()).map(|row| row * size..(row + 1) * size).collect();
                (rows, array.as_fixed_size_list().values())
            }
            Map(..) => (between(array.as_map().offsets()), array.as_map().keys()),
            _ => return None,
        };
        // A slice of an array still has the entries of all rows. Finding their nulls would repeat for every slice.
        let first = rows.iter().map(|row| row.start).min().unwrap_or(0);
        let count = rows.iter().map(|row| row.end - first).max().unwrap_or(0);
        rows.iter_mut().for_each(|row| *row = row.start - first..row.end - first);
        let names = names.slice(first, count);
        let null_values = array.as_map_opt().and_then(|map| map.values().slice(first, count).logical_nulls());
        Some(Self { rows, null_names: names.logical_nulls(), names, null_values })
    }

    /// For each name in a row, its index in [`Self::names`] and whether that feature is present.
    pub(super) fn entries(&self, row: usize) -> impl Iterator<Item = (usize, bool)> {
        let named = self.rows[row].clone().filter(|entry| is_valid(&self.null_names, *entry));
        named.map(|entry| (entry, is_valid(&self.null_values, entry)))
    }
}

#[inline]
pub(super) fn is_valid(nulls: &Option<NullBuffer>, index: usize) -> bool {
    nulls.as_ref().is_none_or(|nulls| nulls.is_valid(index))
}

fn between<O: OffsetSizeTrait>(offsets: &[O]) -> Vec<Range<usize>> {
    offsets.windows(2).map(|ends| ends[0].as_usize()..ends[1].as_usize()).collect()
}

fn viewed<O: OffsetSizeTrait>(list: &GenericListViewArray<O>) -> (Vec<Range<usize>>, &ArrayRef) {
    let range = |(start, size): (&O, &O)| start.as_usize()..start.as_usize() + size.as_usize();
    (list.offsets().iter().zip(list.sizes()).map(range).collect(), list.values())
}
