//! Finds a table's columns in a file's schema.

use foldhash::HashMap;
use parquet::basic::{LogicalType, Repetition};
use parquet::file::metadata::ParquetMetaData;
use parquet::schema::types::Type;
use stats_core::{Error, Result, Scalar};

use super::conversion::Conversion;
use super::mapping::{MappedField, Members};
use crate::field::{Field, FieldKind, PRESENT};

/// Where a column's values come from in one file.
#[derive(Clone, Debug)]
pub enum Source {
    /// Every row has this value.
    Constant(Option<Scalar<'static>>),
    /// The values of a leaf.
    Values {
        /// The index of the leaf in the file.
        leaf: usize,
        /// How its values become the column's.
        conversion: Conversion,
    },
    /// The same value in every row that is not null. This is a list or a map, of which only the nulls are counted, or
    /// the default of a column that was added to a struct after the file was written.
    Presence {
        /// The index of a leaf within the list, map or struct.
        leaf: usize,
        /// The leaf's least definition level in a row that is not null.
        level: i16,
        /// The value of those rows.
        value: Scalar<'static>,
    },
}

/// A field of the file's schema, at any depth.
struct Node {
    first_leaf: usize,
    leaves: usize,
    /// The definition level at which it is not null.
    level: i16,
    /// Whether it is a leaf with at most one value in each row.
    is_value: bool,
    /// Whether it has the type that writers give to a column of nothing but nulls.
    is_null: bool,
}

/// The fields of one schema, by the table's field ids.
pub(super) struct Layout {
    nodes: HashMap<i32, Node>,
    by_id: bool,
}

impl Layout {
    /// `by_id` says whether the file's own field ids are the table's.
    pub(super) fn new(schema: &Type, mapping: &[MappedField], by_id: bool) -> Self {
        let mut layout = Self { nodes: HashMap::default(), by_id };
        layout.nodes.reserve(schema.get_fields().len());
        layout.add_children(schema, mapping, 0, &mut 0);
        layout
    }

    pub(super) fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    fn add_children(&mut self, group: &Type, mapping: &[MappedField], parent_level: i16, next_leaf: &mut usize) {
        let mut members = None;
        for child in group.get_fields() {
            let info = child.get_basic_info();
            let own_id = (self.by_id && info.has_id()).then(|| info.id());
            let mapped = match own_id.is_some() && child.is_primitive() {
                true => None,
                false => members.get_or_insert_with(|| Members::new(mapping)).find(info, !self.by_id),
            };
            let level = parent_level + i16::from(info.repetition() == Repetition::OPTIONAL);
            let repeated = info.repetition() == Repetition::REPEATED;
            let first_leaf = *next_leaf;
            if child.is_primitive() {
                *next_leaf += 1;
            } else {
                let mapping = mapped.map_or(&[][..], |field| &field.fields);
                self.add_children(child, mapping, level + i16::from(repeated), next_leaf);
            }
            if let Some(id) = own_id.or(mapped.and_then(|field| field.id))
                && *next_leaf > first_leaf
            {
                let is_value = child.is_primitive() && !repeated;
                let is_null = is_value && info.logical_type_ref() == Some(&LogicalType::Unknown);
                self.nodes.insert(id, Node { first_leaf, leaves: *next_leaf - first_leaf, level, is_value, is_null });
            }
        }
    }

    /// The index of the first leaf of a table's column, if the file has that column.
    pub(super) fn first_leaf(&self, field: &Field) -> Option<usize> {
        Some(self.nodes.get(&field.id)?.first_leaf)
    }

    /// The last leaf of a table's column, which has a list's elements or a map's values. With it comes the definition
    /// level at which the column is not null.
    pub(super) fn last_leaf(&self, field: &Field) -> Option<(usize, i16)> {
        self.nodes.get(&field.id).map(|node| (node.first_leaf + node.leaves - 1, node.level))
    }

    pub(super) fn source(&self, field: &Field, metadata: &ParquetMetaData) -> Result<Source> {
        let presence = |node: &Node, value| {
            // Any leaf within the node tells whether the node is null, so the cheapest one is read.
            let size = |leaf: &usize| metadata.row_groups().first().map(|group| group.column(*leaf).compressed_size());
            let smallest = (node.first_leaf..node.first_leaf + node.leaves).min_by_key(size);
            match node.level {
                0 => Source::Constant(Some(value)),
                level => Source::Presence { leaf: smallest.unwrap_or(node.first_leaf), level, value },
            }
        };
        match self.nodes.get(&field.id) {
            Some(node) if node.is_null => Ok(Source::Constant(None)),
            Some(node) if field.kind == FieldKind::Opaque => Ok(presence(node, PRESENT)),
            Some(node) if node.is_value => {
                let descriptor = &metadata.file_metadata().schema_descr().columns()[node.first_leaf];
                Ok(Source::Values { leaf: node.first_leaf, conversion: Conversion::new(descriptor, field.kind) })
            }
            Some(_) => Err(Error::invalid(format!("its column {} is not of type {}", field.name, field.data_type))),
            // The column was added after the file was written. It has its default wherever the structs around it exist.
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
    /// The leaf that has to be read, if any.
    pub fn leaf(&self) -> Option<usize> {
        match self {
            Self::Constant(_) => None,
            Self::Values { leaf, .. } | Self::Presence { leaf, .. } => Some(*leaf),
        }
    }
}
