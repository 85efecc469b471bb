//! Columns and their values, whatever the table format.

use std::collections::HashSet;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};
use stats_core::{Column, Notation, Scalar, Unit};

/// How a column's values are compared and shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FieldKind {
    /// Whole numbers, which includes booleans, dates, times and timestamps.
    Integer(Unit),
    /// Floating-point numbers of any width.
    Float,
    /// Decimals with this many digits after the point.
    Decimal(u8),
    /// Text or binary data.
    Bytes(Notation),
    /// A list, a map, or another type without an order. Only its nulls are counted, and its range is unknown.
    Opaque,
}

/// Stands for any value of a [`FieldKind::Opaque`] column.
pub const PRESENT: Scalar<'static> = Scalar::Integer(1, Unit::Boolean);

/// A value as a file holds it, before its column's type gives it a meaning.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Raw<'a> {
    /// An integer of any width, or a boolean.
    Integer(i64),
    /// A floating-point number of any width.
    Float(f64),
    /// Text, binary data, or a decimal in big-endian bytes.
    Bytes(&'a [u8]),
}

/// A column, with what it takes to read it from a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// Stays the same when the column is renamed. Figures are stored under it.
    pub id: i32,
    /// For a member of a struct, the names of its parents and its own, joined by dots.
    pub name: String,
    /// The name of its type, as the table's format spells it.
    pub data_type: String,
    /// How its values are compared and shown.
    pub kind: FieldKind,
    /// Whether it and all the structs around it are required.
    pub never_null: bool,
    /// Its value in files written before it was added.
    pub default: Option<Scalar<'static>>,
    /// The structs around it, outermost first.
    pub parents: Vec<Parent>,
}

/// A struct that a column is a member of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parent {
    /// The field id of the struct.
    pub id: i32,
    /// Whether it is other than null in files written before it was added.
    pub has_default: bool,
}

impl Field {
    /// An optional field outside any struct.
    pub fn new(id: i32, name: &str, kind: FieldKind) -> Self {
        let name = name.to_owned();
        let data_type = String::new();
        Self { id, name, data_type, kind, never_null: false, default: None, parents: Vec::new() }
    }

    /// Whether it is a list, in the words of any format.
    pub fn is_list(&self) -> bool {
        ["list", "array"].iter().any(|name| self.data_type.starts_with(name))
    }

    /// The column as the store records it.
    pub fn column(&self) -> Column {
        Column { id: self.id, name: self.name.clone(), data_type: Some(self.data_type.clone()) }
    }
}

/// Renames the fields whose names are taken. That happens to the member `b` of a struct `a` beside a column `a.b`.
pub(crate) fn tell_apart(fields: &mut [Field]) {
    if fields.iter().any(|field| !field.parents.is_empty()) {
        let mut taken = HashSet::new();
        for field in fields {
            if !taken.insert(field.name.clone()) {
                field.name = format!("{} (field {})", field.name, field.id);
            }
        }
    }
}

impl FieldKind {
    /// The value that `raw` stands for in a column of this kind. It is `None` if such a column cannot hold it.
    #[inline(always)]
    pub fn scalar(self, raw: Raw<'_>) -> Option<Scalar<'_>> {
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

    /// Whether its values are dates or timestamps, or may spell them.
    pub fn may_hold_times(self) -> bool {
        matches!(
            self,
            Self::Integer(Unit::Date | Unit::Micros | Unit::Nanos | Unit::Plain) | Self::Bytes(Notation::Text)
        )
    }

    /// The kind of a type named `decimal(P,S)`.
    pub fn of_decimal(data_type: &str) -> Option<Self> {
        data_type.strip_prefix("decimal(")?.strip_suffix(')')?.split_once(',')?.1.trim().parse().ok().map(Self::Decimal)
    }

    /// Reads a value as table formats spell it in JSON, without quotes. `single_precision` is for a 32-bit float.
    pub fn parse(self, text: &str, single_precision: bool) -> Option<Scalar<'static>> {
        Some(match self {
            Self::Opaque => PRESENT,
            Self::Integer(unit) => Scalar::Integer(parse_integer(text, unit)?, unit),
            Self::Float => {
                let value: f64 = text.parse().ok()?;
                Scalar::Float(if single_precision { (value as f32).into() } else { value })
            }
            Self::Decimal(scale) => {
                let (digits, exponent) = text.split_once(['E', 'e']).unwrap_or((text, "0"));
                let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
                let fraction = fraction.trim_end_matches('0');
                let shift = i64::from(scale) - fraction.len() as i64 + i64::from(exponent.parse::<i32>().ok()?);
                let unscaled: i128 = format!("{whole}{fraction}").parse().ok()?;
                Scalar::Decimal(unscaled.checked_mul(10i128.checked_pow(shift.try_into().ok()?)?)?, scale)
            }
            Self::Bytes(Notation::Text) => Scalar::Bytes(text.as_bytes().to_vec().into(), Notation::Text),
            Self::Bytes(notation) => {
                let hex = text.replace('-', "");
                let byte = |index| u8::from_str_radix(hex.get(index..index + 2)?, 16).ok();
                Scalar::Bytes((0..hex.len()).step_by(2).map(byte).collect::<Option<Vec<_>>>()?.into(), notation)
            }
        })
    }
}

fn parse_integer(text: &str, unit: Unit) -> Option<i64> {
    let timestamp = || {
        let local = || Some(text.parse::<NaiveDateTime>().ok()?.and_utc());
        let midnight = || Some(text.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN).and_utc());
        DateTime::parse_from_rfc3339(text).ok().map(|time| time.to_utc()).or_else(local).or_else(midnight)
    };
    match unit {
        Unit::Plain => text.parse().ok(),
        Unit::Boolean => text.parse::<bool>().ok().map(i64::from),
        Unit::Date => Some((timestamp()? - DateTime::UNIX_EPOCH).num_days()),
        Unit::Time => (text.parse::<NaiveTime>().ok()? - NaiveTime::MIN).num_microseconds(),
        Unit::Micros => Some(timestamp()?.timestamp_micros()),
        Unit::Nanos => timestamp()?.timestamp_nanos_opt(),
    }
}

/// Reads a big-endian two's-complement number of any length. It is `None` if it does not fit.
pub fn big_endian(bytes: &[u8]) -> Option<i128> {
    let (first, rest) = bytes.split_first()?;
    rest.iter().try_fold(i128::from(*first as i8), |value, byte| Some(value.checked_mul(256)? + i128::from(*byte)))
}

/// Appends a value to a key, so that two keys are equal exactly when their values are.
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
