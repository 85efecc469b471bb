//! Flattens an Iceberg schema into columns.

use serde::Deserialize;
use serde_json::Value;
use stats_core::{Error, Notation, Result, Scalar, Unit};

use crate::field::{Field, FieldKind, Parent, tell_apart};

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
        tell_apart(&mut fields);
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
        let name = format!("{prefix}{}", field.name);
        let never_null = required && field.required;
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
        let default = default.transpose()?;
        let parents = parents.clone();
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

fn kind(data_type: &str) -> FieldKind {
    match data_type {
        "int" | "long" => FieldKind::Integer(Unit::Plain),
        "float" | "double" => FieldKind::Float,
        "string" => FieldKind::Bytes(Notation::Text),
        "boolean" => FieldKind::Integer(Unit::Boolean),
        "date" => FieldKind::Integer(Unit::Date),
        "time" => FieldKind::Integer(Unit::Time),
        "timestamp" | "timestamptz" => FieldKind::Integer(Unit::Micros),
        "timestamp_ns" | "timestamptz_ns" => FieldKind::Integer(Unit::Nanos),
        "uuid" => FieldKind::Bytes(Notation::Uuid),
        other if other == "binary" || other.starts_with("fixed[") => FieldKind::Bytes(Notation::Hex),
        other => FieldKind::of_decimal(other).unwrap_or(FieldKind::Opaque),
    }
}

/// Reads the specification's JSON form of a single value.
fn default(json: &Value, kind: FieldKind, single_precision: bool) -> Option<Scalar<'static>> {
    match (json, kind) {
        (Value::String(text), _) => kind.parse(text, single_precision),
        (Value::Number(number), FieldKind::Integer(unit)) => Some(Scalar::Integer(number.as_i64()?, unit)),
        (_, FieldKind::Bytes(_)) => None,
        (other, _) => kind.parse(&other.to_string(), single_precision),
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
