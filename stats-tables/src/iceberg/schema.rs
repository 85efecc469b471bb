//! Flattens an Iceberg schema into columns.

use std::collections::HashSet;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};
use kvstore_api::{Error, Result};
use serde::Deserialize;
use serde_json::Value;
use stats_core::{Notation, Scalar, Unit};

use crate::field::{Field, Kind, PRESENT, Parent};

#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Schema {
    #[serde(default)]
    pub(super) schema_id: i32,
    fields: Vec<NestedField>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct NestedField {
    id: i32,
    name: String,
    #[serde(default)]
    required: bool,
    #[serde(rename = "type")]
    data_type: Type,
    initial_default: Option<Value>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum Type {
    Primitive(String),
    Struct { fields: Vec<NestedField> },
    List { element: Box<Type> },
    Map { key: Box<Type>, value: Box<Type> },
}

impl Schema {
    /// The number of primitive fields, those within lists and maps included, which is what writers' limits count.
    pub(super) fn leaves(&self) -> usize {
        self.fields.iter().map(|field| field.data_type.leaves()).sum()
    }

    /// The primitive fields, lists and maps, with those in structs under dotted names.
    pub(super) fn fields(&self) -> Result<Vec<Field>> {
        let mut fields = Vec::with_capacity(self.fields.len());
        flatten(&self.fields, "", &mut Vec::new(), true, &mut fields)?;
        // The field `b` of a struct `a` and a column named `a.b` must not share a name in the output.
        if fields.iter().any(|field| !field.parents.is_empty()) {
            let mut taken = HashSet::new();
            for field in &mut fields {
                if !taken.insert(field.name.clone()) {
                    field.name = format!("{} (field {})", field.name, field.id);
                }
            }
        }
        Ok(fields)
    }
}

fn flatten(
    nested: &[NestedField],
    prefix: &str,
    parents: &mut Vec<Parent>,
    required: bool,
    fields: &mut Vec<Field>,
) -> Result<()> {
    for field in nested {
        let (name, never_null) = (format!("{prefix}{}", field.name), required && field.required);
        if let Type::Struct { fields: children } = &field.data_type {
            parents.push(Parent { id: field.id, has_default: field.initial_default.is_some() });
            flatten(children, &format!("{name}."), parents, never_null, fields)?;
            parents.pop();
            continue;
        }
        let data_type = field.data_type.name();
        let kind = kind(&data_type);
        let default = field.initial_default.as_ref().map(|json| {
            let unreadable = || Error::invalid(format!("the default of column {name}, {json}, is not a {data_type}"));
            default(json, kind, data_type == "float").ok_or_else(unreadable)
        });
        let (default, parents) = (default.transpose()?, parents.clone());
        fields.push(Field { id: field.id, name, data_type, kind, never_null, default, parents });
    }
    Ok(())
}

impl Type {
    fn leaves(&self) -> usize {
        match self {
            Self::Primitive(_) => 1,
            Self::List { element } => element.leaves(),
            Self::Map { key, value } => key.leaves() + value.leaves(),
            Self::Struct { fields } => fields.iter().map(|field| field.data_type.leaves()).sum(),
        }
    }

    fn name(&self) -> String {
        match self {
            // Writers differ in the space after a decimal's comma, which must not look like a change of type.
            Self::Primitive(name) => name.to_ascii_lowercase().replace(' ', ""),
            Self::List { element } => format!("list<{}>", element.name()),
            Self::Map { key, value } => format!("map<{},{}>", key.name(), value.name()),
            Self::Struct { fields } => {
                let fields: Vec<_> = fields.iter().map(|f| format!("{}:{}", f.name, f.data_type.name())).collect();
                format!("struct<{}>", fields.join(","))
            }
        }
    }
}

fn kind(data_type: &str) -> Kind {
    match data_type {
        "int" | "long" => Kind::Integer(Unit::Plain),
        "float" | "double" => Kind::Float,
        "string" => Kind::Bytes(Notation::Text),
        "boolean" => Kind::Integer(Unit::Boolean),
        "date" => Kind::Integer(Unit::Date),
        "time" => Kind::Integer(Unit::Time),
        "timestamp" | "timestamptz" => Kind::Integer(Unit::Micros),
        "timestamp_ns" | "timestamptz_ns" => Kind::Integer(Unit::Nanos),
        "uuid" => Kind::Bytes(Notation::Uuid),
        other if other == "binary" || other.starts_with("fixed[") => Kind::Bytes(Notation::Hex),
        other => {
            let scale = || other.strip_prefix("decimal(")?.strip_suffix(')')?.split_once(',')?.1.parse().ok();
            scale().map_or(Kind::Opaque, Kind::Decimal)
        }
    }
}

/// Reads the specification's JSON form of a single value.
fn default(json: &Value, kind: Kind, single_precision: bool) -> Option<Scalar<'static>> {
    let text = json.as_str();
    Some(match kind {
        Kind::Opaque => PRESENT,
        Kind::Integer(unit) => Scalar::Integer(integer(json, unit)?, unit),
        Kind::Float => {
            let value = json.as_f64().or_else(|| text?.parse().ok())?;
            Scalar::Float(if single_precision { (value as f32).into() } else { value })
        }
        Kind::Decimal(scale) => {
            let (digits, exponent) = text?.split_once(['E', 'e']).unwrap_or((text?, "0"));
            let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
            let shift = i64::from(scale) - fraction.len() as i64 + i64::from(exponent.parse::<i32>().ok()?);
            let unscaled: i128 = format!("{whole}{fraction}").parse().ok()?;
            Scalar::Decimal(unscaled.checked_mul(10i128.checked_pow(shift.try_into().ok()?)?)?, scale)
        }
        Kind::Bytes(Notation::Text) => Scalar::Bytes(text?.as_bytes().to_vec().into(), Notation::Text),
        Kind::Bytes(notation) => {
            let hex = text?.replace('-', "");
            let byte = |index| u8::from_str_radix(hex.get(index..index + 2)?, 16).ok();
            Scalar::Bytes((0..hex.len()).step_by(2).map(byte).collect::<Option<Vec<_>>>()?.into(), notation)
        }
    })
}

fn integer(json: &Value, unit: Unit) -> Option<i64> {
    let Some(text) = json.as_str() else { return json.as_i64().or(json.as_bool().map(i64::from)) };
    let timestamp = || {
        let local = || Some(text.parse::<NaiveDateTime>().ok()?.and_utc());
        let midnight = || Some(text.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN).and_utc());
        DateTime::parse_from_rfc3339(text).ok().map(|time| time.to_utc()).or_else(local).or_else(midnight)
    };
    match unit {
        Unit::Plain | Unit::Boolean => None,
        Unit::Date => Some((timestamp()? - DateTime::UNIX_EPOCH).num_days()),
        Unit::Time => (text.parse::<NaiveTime>().ok()? - NaiveTime::MIN).num_microseconds(),
        Unit::Micros => Some(timestamp()?.timestamp_micros()),
        Unit::Nanos => timestamp()?.timestamp_nanos_opt(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn defaults_of_every_type_are_read() {
        for (data_type, json, shown) in [
            ("boolean", json!(true), "true"),
            ("long", json!(-34), "-34"),
            ("float", json!(0.1), "0.10000000149011612"),
            ("decimal(9,2)", json!("-0.2"), "-0.20"),
            ("decimal(20,10)", json!("1E-10"), "0.0000000001"),
            ("date", json!("1969-11-16"), "1969-11-16"),
            ("time", json!("22:31:08.123456"), "22:31:08.123456"),
            ("timestamp", json!("2017-11-16T22:31:08"), "2017-11-16T22:31:08Z"),
            ("timestamptz_ns", json!("2017-11-16T22:31:08.123456789+00:00"), "2017-11-16T22:31:08.123456789Z"),
            ("uuid", json!("f79c3e09-677c-4bbd-a479-3f349cb785e7"), "f79c3e09-677c-4bbd-a479-3f349cb785e7"),
            ("fixed[2]", json!("00FF"), "00ff"),
        ] {
            assert_eq!(default(&json, kind(data_type), data_type == "float").unwrap().to_string(), shown);
        }
    }
}
