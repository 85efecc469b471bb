//! A Delta table's columns, under their logical names and found in files by their physical ones.

use delta_kernel::schema::{DataType, PrimitiveType, StructField};
use delta_kernel::table_features::ColumnMappingMode;
use stats_core::{Notation, Unit};

use crate::field::FieldKind;
use crate::named::NamedColumn;

/// The id comes from the physical name, which stays when a column is renamed or column mapping is turned on.
pub(super) fn column(field: &StructField, mode: ColumnMappingMode) -> NamedColumn {
    let physical = field.physical_name(mode);
    let (data_type, members) = match field.data_type() {
        DataType::Struct(members) => (None, members.fields().map(|member| column(member, mode)).collect()),
        other => (Some((name(other), kind(&name(other)))), Vec::new()),
    };
    NamedColumn {
        name: field.name().clone(),
        key: physical.to_lowercase(),
        spellings: vec![physical.to_owned(), physical.to_lowercase()],
        stored_id: field.column_mapping_id().filter(|_| mode == ColumnMappingMode::Id).map(|id| id as i32),
        is_required: !field.is_nullable(),
        data_type,
        members,
    }
}

/// The type's name as Delta spells it. It is stored and hashed, so it must never change.
fn name(data_type: &DataType) -> String {
    match data_type {
        DataType::Primitive(primitive) => primitive_name(primitive),
        DataType::Array(array) => format!("array<{}>", name(array.element_type())),
        DataType::Map(map) => format!("map<{},{}>", name(map.key_type()), name(map.value_type())),
        DataType::Struct(members) => {
            let members: Vec<_> = members.fields().map(|f| format!("{}:{}", f.name(), name(f.data_type()))).collect();
            format!("struct<{}>", members.join(","))
        }
        DataType::Variant(_) => "variant".to_owned(),
    }
}

fn primitive_name(primitive: &PrimitiveType) -> String {
    let name = match primitive {
        PrimitiveType::String => "string",
        PrimitiveType::Long => "long",
        PrimitiveType::Integer => "integer",
        PrimitiveType::Short => "short",
        PrimitiveType::Byte => "byte",
        PrimitiveType::Float => "float",
        PrimitiveType::Double => "double",
        PrimitiveType::Boolean => "boolean",
        PrimitiveType::Binary => "binary",
        PrimitiveType::Date => "date",
        PrimitiveType::Timestamp => "timestamp",
        PrimitiveType::Void => "void",
        PrimitiveType::TimestampNtz => "timestamp_ntz",
        PrimitiveType::IntervalYearMonth => "interval year to month",
        PrimitiveType::IntervalDayTime => "interval day to second",
        PrimitiveType::Geometry(_) => "geometry",
        PrimitiveType::Geography(_) => "geography",
        PrimitiveType::Decimal(decimal) => return format!("decimal({},{})", decimal.precision(), decimal.scale()),
    };
    name.to_owned()
}

fn kind(data_type: &str) -> FieldKind {
    match data_type {
        "byte" | "short" | "integer" | "long" => FieldKind::Integer(Unit::Plain),
        "float" | "double" => FieldKind::Float,
        "string" => FieldKind::Bytes(Notation::Text),
        "binary" => FieldKind::Bytes(Notation::Hex),
        "boolean" => FieldKind::Integer(Unit::Boolean),
        "date" => FieldKind::Integer(Unit::Date),
        "timestamp" | "timestamp_ntz" => FieldKind::Integer(Unit::Micros),
        other => FieldKind::of_decimal(other).unwrap_or(FieldKind::Opaque),
    }
}
