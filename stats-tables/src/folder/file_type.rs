//! The type that a file gives to a column, and the one type that holds those of all files.

use parquet::basic::{ConvertedType as Converted, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::schema::types::Type;
use stats_core::{Notation, Unit};
use stats_lake::field::Kind;

const MAX_PRECISION: u8 = 38;

/// Of two that go together, the first is the narrower.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum FileType {
    /// That of a column with nothing but nulls, which goes with any other.
    Null,
    Int,
    Long,
    /// With its digits before and after the point.
    Decimal(u8, u8),
    Float,
    Double,
    Date,
    Nanos,
    Timestamp,
    /// Older writers do not mark text as such.
    Binary,
    Text,
    Boolean,
    Time,
    Uuid,
    Struct,
    /// One without an order, by its name.
    Opaque(&'static str),
}

impl FileType {
    pub(super) fn of(column: &Type) -> Self {
        let info = column.get_basic_info();
        match (info.logical_type_ref(), info.converted_type()) {
            (_, Converted::MAP | Converted::MAP_KEY_VALUE) => Self::Opaque("map"),
            (_, converted) if converted == Converted::LIST || info.repetition() == Repetition::REPEATED => {
                Self::Opaque("list")
            }
            (Some(LogicalType::Variant(_)), _) => Self::Opaque("variant"),
            _ if column.is_group() => Self::Struct,
            (Some(LogicalType::Unknown), _) => Self::Null,
            (Some(LogicalType::Uuid), _) => Self::Uuid,
            (Some(LogicalType::Float16), _) => Self::Opaque("float16"),
            (Some(LogicalType::Geometry(_) | LogicalType::Geography(_)), _) => Self::Opaque("geometry"),
            (Some(LogicalType::Timestamp(time)), _) if time.unit == TimeUnit::NANOS => Self::Nanos,
            (Some(LogicalType::Timestamp(_)), _) | (_, Converted::TIMESTAMP_MILLIS | Converted::TIMESTAMP_MICROS) => {
                Self::Timestamp
            }
            (Some(LogicalType::Time(_)), _) | (_, Converted::TIME_MILLIS | Converted::TIME_MICROS) => Self::Time,
            (_, Converted::UTF8 | Converted::ENUM | Converted::JSON) => Self::Text,
            (_, Converted::DATE) => Self::Date,
            (_, Converted::INTERVAL) => Self::Opaque("interval"),
            (_, Converted::UINT_32) => Self::Long,
            (_, Converted::UINT_64) => Self::Decimal(20, 0),
            (_, Converted::DECIMAL) => match [column.get_precision(), column.get_scale()].map(u8::try_from) {
                [Ok(precision @ ..=MAX_PRECISION), Ok(scale)] => Self::Decimal(precision.saturating_sub(scale), scale),
                _ => Self::Opaque("decimal"),
            },
            _ => match column.get_physical_type() {
                Physical::BOOLEAN => Self::Boolean,
                Physical::INT32 => Self::Int,
                Physical::INT64 => Self::Long,
                Physical::INT96 => Self::Timestamp,
                Physical::FLOAT => Self::Float,
                Physical::DOUBLE => Self::Double,
                Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY => Self::Binary,
            },
        }
    }

    /// The name and kind of a column that has these types, in order. `None` for a struct.
    pub(super) fn unite(types: &[Self]) -> Option<(String, Kind)> {
        match types.iter().copied().try_fold(Self::Null, Self::with) {
            Some(Self::Struct) => None,
            Some(united) => Some((united.name(), united.kind())),
            None => {
                let names: Vec<_> = types.iter().filter(|each| **each != Self::Null).map(|each| each.name()).collect();
                Some((format!("mixed<{}>", names.join(",")), Kind::Opaque))
            }
        }
    }

    /// The type that holds the values of both.
    fn with(self, other: Self) -> Option<Self> {
        let digits = |number| match number {
            Self::Decimal(whole, fraction) => (whole, fraction),
            _ => (if number == Self::Int { 10 } else { 19 }, 0),
        };
        match (self.min(other), self.max(other)) {
            (narrower, wider) if narrower == wider || narrower == Self::Null => Some(wider),
            (Self::Int, Self::Long) => Some(Self::Long),
            (narrower, wider @ Self::Decimal(..)) => {
                let (a, b) = (digits(narrower), digits(wider));
                let (whole, fraction) = (a.0.max(b.0), a.1.max(b.1));
                Some(if whole + fraction <= MAX_PRECISION { Self::Decimal(whole, fraction) } else { Self::Double })
            }
            (_, Self::Float | Self::Double) => Some(Self::Double),
            // Nanoseconds would not reach the year 9999.
            (Self::Date | Self::Nanos, Self::Nanos | Self::Timestamp) => Some(Self::Timestamp),
            (Self::Binary, Self::Text) => Some(Self::Text),
            _ => None,
        }
    }

    /// As Iceberg spells it.
    fn name(self) -> String {
        match self {
            Self::Decimal(whole, fraction) => format!("decimal({},{fraction})", whole + fraction),
            Self::Nanos => "timestamp_ns".to_owned(),
            Self::Text => "string".to_owned(),
            Self::Opaque(name) => name.to_owned(),
            other => format!("{other:?}").to_lowercase(),
        }
    }

    fn kind(self) -> Kind {
        match self {
            Self::Int | Self::Long => Kind::Integer(Unit::Plain),
            Self::Decimal(_, scale) => Kind::Decimal(scale),
            Self::Float | Self::Double => Kind::Float,
            Self::Date => Kind::Integer(Unit::Date),
            Self::Nanos => Kind::Integer(Unit::Nanos),
            Self::Timestamp => Kind::Integer(Unit::Micros),
            Self::Binary => Kind::Bytes(Notation::Hex),
            Self::Text => Kind::Bytes(Notation::Text),
            Self::Boolean => Kind::Integer(Unit::Boolean),
            Self::Time => Kind::Integer(Unit::Time),
            Self::Uuid => Kind::Bytes(Notation::Uuid),
            Self::Null | Self::Struct | Self::Opaque(_) => Kind::Opaque,
        }
    }
}
