//! What the fields of an Arrow schema mean to an ingest. A Parquet file is read by its Arrow schema too.
//!
//! Most fields are *flat features*: top-level columns of single values, of which only the nulls and NaNs matter. All other
//! fields are *decoded*: the time, experiment and label, and every struct, list and map.

use arrow_schema::{DataType, Field, Schema};
use stats_core::{Error, Result};
use stats_lake::RecordView;

use super::arrow_values::holds_names;
use crate::bits;
use crate::ingest::options::FieldRole;
use crate::ingest::piece::{ParseRules, ParsedPiece};
use crate::limits::{MAX_FEATURES, MAX_NESTING};

/// The most memory that the bitmaps of one piece may take.
const PIECE_BYTES: usize = 16 << 20;
/// The most rows in one piece.
const PIECE_ROWS: usize = 1 << 18;

/// A top-level column of single values that is a feature.
pub(super) struct FlatFeature {
    /// Its index in the schema.
    pub column: usize,
    pub bit: usize,
}

/// A decoded column, or a member of one at any depth.
pub(super) struct DecodedField {
    /// Its column's index among the decoded columns, followed by its index in each struct on the way down.
    pub path: Vec<usize>,
    /// With dots between the names of structs and their members.
    pub name: String,
    pub role: FieldRole,
    /// Unused unless `role` is that of a feature.
    pub bit: usize,
}

pub(in crate::ingest) struct RecordSchema {
    pub(super) flat: Vec<FlatFeature>,
    /// The indexes of the decoded columns in the schema, ascending.
    pub(super) decoded_columns: Vec<usize>,
    pub(super) decoded_fields: Vec<DecodedField>,
    /// The bits of all the features that the schema names.
    pub(super) named: Vec<u64>,
}

impl RecordSchema {
    /// Gives each feature of `schema` a bit in the ingest's dictionary.
    pub(in crate::ingest) fn new(schema: &Schema, rules: &ParseRules) -> Result<Self> {
        let mut flat_columns = Vec::new();
        let mut decoded_columns = Vec::new();
        let mut decoded_fields = Vec::new();
        for (column, field) in schema.fields().iter().enumerate().filter(|(_, field)| !RecordView::is_dropped(field)) {
            if !field.data_type().is_nested() && role_of(field.name(), field, rules) == FieldRole::Feature {
                flat_columns.push(column);
            } else {
                add_decoded(&mut decoded_fields, vec![decoded_columns.len()], field.name().clone(), field, rules)?;
                decoded_columns.push(column);
            }
        }
        if !decoded_fields.iter().any(|field| field.role == FieldRole::Time) && rules.folder.millis.is_none() {
            let time = &rules.fields.time;
            return Err(Error::invalid(format!("it has no column {time:?} for the time; name the time field")));
        }

        let mut nested: Vec<_> = decoded_fields.iter_mut().filter(|field| field.role == FieldRole::Feature).collect();
        let flat_names = flat_columns.iter().map(|column| schema.field(*column).name());
        let names: Vec<_> = flat_names.chain(nested.iter().map(|field| &field.name)).collect();
        let bits = rules.dictionary.bits_of(&names).map_err(Error::invalid)?;
        let mut named = Vec::new();
        bits.iter().for_each(|bit| bits::insert(&mut named, *bit));
        nested.iter_mut().zip(&bits[flat_columns.len()..]).for_each(|(field, bit)| field.bit = *bit);
        let flat = flat_columns.into_iter().zip(bits).map(|(column, bit)| FlatFeature { column, bit }).collect();
        Ok(Self { flat, decoded_columns, decoded_fields, named })
    }

    pub(in crate::ingest) fn has(&self, role: FieldRole) -> bool {
        self.decoded_fields.iter().any(|field| field.role == role)
    }

    /// No records, but the names of the schema's features. They become known even if they are always null.
    pub(in crate::ingest) fn names(&self) -> ParsedPiece {
        ParsedPiece { named: self.named.clone(), ..ParsedPiece::default() }
    }

    /// How many rows to parse in one job.
    pub(in crate::ingest) fn piece_rows(&self) -> usize {
        // A list may name any number of features, which widens every row.
        let least_words = if self.has(FieldRole::FeatureList) { bits::words_for(MAX_FEATURES) / 4 } else { 1 };
        (PIECE_BYTES / (8 * self.named.len().max(least_words))).min(PIECE_ROWS)
    }
}

fn role_of(name: &str, field: &Field, rules: &ParseRules) -> FieldRole {
    match rules.fields.role_of(name) {
        FieldRole::FeatureList if !holds_names(field.data_type()) => FieldRole::Feature,
        role => role,
    }
}

/// Adds a field to `all`, and the members too if it is a struct.
fn add_decoded(
    all: &mut Vec<DecodedField>,
    path: Vec<usize>,
    name: String,
    field: &Field,
    rules: &ParseRules,
) -> Result<()> {
    if path.len() > MAX_NESTING {
        return Err(Error::invalid(format!("its schema is nested more than {MAX_NESTING} deep")));
    }
    match field.data_type() {
        DataType::Struct(members) => {
            for (index, member) in members.iter().enumerate().filter(|(_, member)| !RecordView::is_dropped(member)) {
                add_decoded(all, [&path[..], &[index]].concat(), format!("{name}.{}", member.name()), member, rules)?;
            }
            for member in RecordView::defaulted_members(field) {
                all.push(DecodedField {
                    path: path.clone(),
                    role: FieldRole::Feature,
                    name: format!("{name}.{member}"),
                    bit: 0,
                });
            }
        }
        // Taking such a column for one feature would silently lose the members or names within it.
        encoded @ (DataType::Dictionary(..) | DataType::RunEndEncoded(..)) if encoded.is_nested() => {
            return Err(Error::invalid(format!(
                "the column {name:?} has the type {encoded}; cast it to its values' type"
            )));
        }
        _ => {}
    }
    all.push(DecodedField { path, role: role_of(&name, field, rules), name, bit: 0 });
    Ok(())
}
