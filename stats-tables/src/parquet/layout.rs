//! Finds a table's columns in a file's schema, by field id.

use foldhash::HashMap;
use kvstore_api::{DAY_MILLIS, Error, Result};
use parquet::basic::{ConvertedType, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::file::metadata::ParquetMetaData;
use parquet::schema::types::{ColumnDescriptor, Type};
use serde::Deserialize;
use stats_core::{Scalar, Unit};

use crate::field::{Field, Kind, PRESENT, Raw};

/// The field id of a column in files that record none.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct MappedField {
    #[serde(rename = "field-id")]
    pub(crate) id: Option<i32>,
    pub(crate) names: Vec<String>,
    #[serde(default)]
    pub(crate) fields: Vec<MappedField>,
}

/// Where a column's values come from in one file.
#[derive(Clone, Debug)]
pub(crate) enum Source {
    /// Every row has this value.
    Constant(Option<Scalar<'static>>),
    /// The values of a leaf.
    Values { leaf: usize, conversion: Conversion },
    /// `value` in the rows where a leaf is defined to `level` at least, and null in the others.
    Presence { leaf: usize, level: i16, value: Scalar<'static> },
}

/// Turns a leaf's values into those of the table's column, whose type may be wider or in another unit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conversion {
    pub(super) kind: Kind,
    pub(super) unsigned: bool,
    multiplier: i64,
    divisor: i64,
}

struct Node {
    first_leaf: usize,
    leaves: usize,
    /// The definition level at which it is not null.
    level: i16,
    is_value: bool,
}

pub(super) struct Layout {
    nodes: HashMap<i32, Node>,
}

impl Layout {
    pub(super) fn new(schema: &Type, mapping: &[MappedField]) -> Self {
        let mut layout = Self { nodes: HashMap::default() };
        layout.nodes.reserve(schema.get_fields().len());
        layout.add_children(schema, mapping, 0, &mut 0);
        layout
    }

    pub(super) fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    fn add_children(&mut self, group: &Type, mapping: &[MappedField], parent_level: i16, next_leaf: &mut usize) {
        let mut by_name = None;
        for child in group.get_fields() {
            let info = child.get_basic_info();
            let names = || mapping.iter().flat_map(|field| field.names.iter().map(move |name| (name.as_str(), field)));
            let mapped = match info.has_id() && child.is_primitive() {
                true => None,
                false => by_name.get_or_insert_with(|| names().collect::<HashMap<_, _>>()).get(info.name()).copied(),
            };
            let level = parent_level + i16::from(info.repetition() == Repetition::OPTIONAL);
            let (first_leaf, repeated) = (*next_leaf, info.repetition() == Repetition::REPEATED);
            if child.is_primitive() {
                *next_leaf += 1;
            } else {
                let mapping = mapped.map_or(&[][..], |field| &field.fields);
                self.add_children(child, mapping, level + i16::from(repeated), next_leaf);
            }
            if let Some(id) = if info.has_id() { Some(info.id()) } else { mapped.and_then(|field| field.id) }
                && *next_leaf > first_leaf
            {
                let is_value = child.is_primitive() && !repeated;
                self.nodes.insert(id, Node { first_leaf, leaves: *next_leaf - first_leaf, level, is_value });
            }
        }
    }

    pub(super) fn source(&self, field: &Field, metadata: &ParquetMetaData) -> Result<Source> {
        let presence = |node: &Node, value| {
            let size = |leaf: &usize| metadata.row_groups().first().map(|group| group.column(*leaf).compressed_size());
            let smallest = (node.first_leaf..node.first_leaf + node.leaves).min_by_key(size);
            match node.level {
                0 => Source::Constant(Some(value)),
                level => Source::Presence { leaf: smallest.unwrap_or(node.first_leaf), level, value },
            }
        };
        match self.nodes.get(&field.id) {
            Some(node) if field.kind == Kind::Opaque => Ok(presence(node, PRESENT)),
            Some(node) if node.is_value => {
                let descriptor = &metadata.file_metadata().schema_descr().columns()[node.first_leaf];
                Ok(Source::Values { leaf: node.first_leaf, conversion: Conversion::new(descriptor, field.kind) })
            }
            Some(_) => Err(Error::invalid(format!("its column {} is not of type {}", field.name, field.data_type))),
            None => {
                let Some(default) = field.default.clone() else { return Ok(Source::Constant(None)) };
                for parent in field.parents.iter().rev() {
                    match self.nodes.get(&parent.id) {
                        Some(node) => return Ok(presence(node, default)),
                        None if parent.has_default => {}
                        None => return Ok(Source::Constant(None)),
                    }
                }
                Ok(Source::Constant(Some(default)))
            }
        }
    }
}

impl Source {
    pub(super) fn leaf(&self) -> Option<usize> {
        match self {
            Self::Constant(_) => None,
            Self::Values { leaf, .. } | Self::Presence { leaf, .. } => Some(*leaf),
        }
    }
}

impl Conversion {
    fn new(leaf: &ColumnDescriptor, kind: Kind) -> Self {
        const MICROS: i64 = 1000;
        const MILLIS: i64 = 1_000_000;
        // The nanoseconds in one unit of the file, and in one of the table.
        let stored = match (leaf.logical_type_ref(), leaf.converted_type()) {
            (Some(LogicalType::Timestamp(time) | LogicalType::Time(time)), _) => Some(match time.unit {
                TimeUnit::MILLIS => MILLIS,
                TimeUnit::MICROS => MICROS,
                TimeUnit::NANOS => 1,
            }),
            (_, ConvertedType::TIMESTAMP_MILLIS | ConvertedType::TIME_MILLIS) => Some(MILLIS),
            (_, ConvertedType::DATE) => Some(DAY_MILLIS * MILLIS),
            (_, ConvertedType::TIMESTAMP_MICROS | ConvertedType::TIME_MICROS) => Some(MICROS),
            _ => None,
        };
        let wanted = match kind {
            Kind::Integer(Unit::Time | Unit::Micros) => Some(MICROS),
            Kind::Integer(Unit::Nanos) => Some(1),
            _ => None,
        };
        let (multiplier, divisor) =
            stored.zip(wanted).map_or((1, 1), |(from, to)| ((from / to).max(1), (to / from).max(1)));
        let unsigned = leaf.physical_type() == Physical::INT32 && leaf.converted_type() == ConvertedType::UINT_32;
        Self { kind, unsigned, multiplier, divisor }
    }

    #[inline(always)]
    pub(super) fn scalar(self, raw: Raw<'_>) -> Option<Scalar<'_>> {
        self.kind.scalar(match raw {
            Raw::Integer(value) if self.unsigned => Raw::Integer((value as u32).into()),
            Raw::Integer(value) if self.divisor > 1 => Raw::Integer(value.div_euclid(self.divisor)),
            Raw::Integer(value) => Raw::Integer(value.saturating_mul(self.multiplier)),
            other => other,
        })
    }
}
