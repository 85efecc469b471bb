//! Parses an Avro schema into the little that a decoder needs of it.

use std::collections::HashMap;

use serde_json::Value;
use stats_core::{Error, Result};

/// An Avro schema, reduced to what decides its encoding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Null,
    Boolean,
    /// An int, a long or an enum.
    Long,
    Float,
    Double,
    /// Bytes or a string.
    Bytes,
    Fixed(usize),
    Array(Box<Shape>),
    Map(Box<Shape>),
    Union(Vec<Shape>),
    Record(Vec<Member>),
}

/// A field of a record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Member {
    /// The `field-id` property.
    pub(crate) id: Option<i32>,
    pub(crate) name: String,
    pub(crate) shape: Shape,
}

/// Named types are copied where they are used, so a small schema could otherwise expand without limit.
const MAX_REFERENCES: usize = 16;

#[derive(Default)]
struct SchemaParser<'a> {
    /// The named types so far. A type is added only once it is complete, so it cannot refer to itself.
    named: HashMap<&'a str, Shape>,
    record_references: usize,
}

impl Shape {
    pub(crate) fn parse(json: &[u8]) -> Result<Self> {
        let schema = serde_json::from_slice(json).map_err(|_| Error::invalid("its Avro schema is not JSON"))?;
        SchemaParser::default()
            .shape(&schema)
            .ok_or_else(|| Error::invalid("its Avro schema is not one that Iceberg uses"))
    }

    /// Gives an id from `names` to each member that its writer left without one. The members within the one that has
    /// the id `except` are left alone, because users choose their names.
    pub(crate) fn fill_in_ids(&mut self, names: &[(&str, i32)], except: Option<i32>) {
        match self {
            Self::Array(item) => item.fill_in_ids(names, except),
            Self::Union(branches) => branches.iter_mut().for_each(|branch| branch.fill_in_ids(names, except)),
            Self::Record(members) => {
                for member in members {
                    let by_name = || names.iter().find(|(name, _)| *name == member.name).map(|(_, id)| *id);
                    member.id = member.id.or_else(by_name);
                    if except.is_none() || member.id != except {
                        member.shape.fill_in_ids(names, except);
                    }
                }
            }
            _ => {}
        }
    }
}

impl<'a> SchemaParser<'a> {
    fn shape(&mut self, schema: &'a Value) -> Option<Shape> {
        let unqualified = |name: &'a str| name.rsplit('.').next();
        let kind = match schema {
            Value::Array(branches) => {
                return branches.iter().map(|branch| self.shape(branch)).collect::<Option<_>>().map(Shape::Union);
            }
            Value::String(kind) => kind,
            _ => match schema.get("type")? {
                Value::String(kind) => kind,
                nested => return self.shape(nested),
            },
        };
        let shape = match kind.as_str() {
            "null" => Shape::Null,
            "boolean" => Shape::Boolean,
            "int" | "long" | "enum" => Shape::Long,
            "float" => Shape::Float,
            "double" => Shape::Double,
            "bytes" | "string" => Shape::Bytes,
            "fixed" => Shape::Fixed(schema.get("size")?.as_u64()?.try_into().ok()?),
            "array" => Shape::Array(self.shape(schema.get("items")?)?.into()),
            "map" => Shape::Map(self.shape(schema.get("values")?)?.into()),
            "record" => {
                let fields = schema.get("fields")?.as_array()?;
                Shape::Record(fields.iter().map(|field| self.member(field)).collect::<Option<_>>()?)
            }
            name => {
                let shape = self.named.get(unqualified(name)?)?;
                self.record_references += usize::from(matches!(shape, Shape::Record(_)));
                return (self.record_references <= MAX_REFERENCES).then(|| shape.clone());
            }
        };
        if let Some(name) = schema.get("name").and_then(Value::as_str) {
            self.named.insert(unqualified(name)?, shape.clone());
        }
        Some(shape)
    }

    fn member(&mut self, field: &'a Value) -> Option<Member> {
        let id = field.get("field-id").and_then(|id| id.as_i64().or_else(|| id.as_str()?.parse().ok()));
        let name = field.get("name")?.as_str()?.to_owned();
        Some(Member { id: id.and_then(|id| id.try_into().ok()), name, shape: self.shape(field.get("type")?)? })
    }
}
