//! Reads a folder's files by the columns of the table that they are meant to join.

use foldhash::HashMap;
use stats_core::{Error, Result, names};

use super::table::Folder;
use crate::field::Field;
use crate::files::{Outline, PartitionKey};
use crate::named::NamedSchema;
use crate::parquet::{MappedField, Naming};

/// The columns and the partitioning of that table.
#[derive(Clone)]
pub(super) struct Destination {
    fields: Vec<Field>,
    partition_fields: Vec<Field>,
    partition_keys: Vec<PartitionKey>,
}

impl Folder {
    /// The same files, as a part of the table that has this outline.
    pub(crate) fn staged_for(self, table: &Outline) -> Result<Self> {
        if let Some(field) = self.files.keys.iter().find_map(|key| named(&key.name, &table.fields)) {
            let (folder, column) = (&self.location, &field.name);
            return Err(Error::invalid(format!("{folder} is partitioned by {column}, and the table is not")));
        }
        // No writer has yet held the files to what the table requires.
        let unchecked = |field: &Field| Field { never_null: false, ..field.clone() };
        let destination = Destination {
            fields: table.fields.iter().map(unchecked).collect(),
            partition_fields: table.partition_fields.clone(),
            partition_keys: table.partition_keys.clone(),
        };
        Ok(Self { destination: Some(destination), ..self })
    }
}

impl Destination {
    /// Puts the table's columns into the outline of a folder that has the columns `own`.
    pub(super) fn adopt(&self, outline: &mut Outline, own: &NamedSchema) {
        let all = self.fields.iter().chain(&self.partition_fields);
        let ids: HashMap<_, _> =
            all.filter_map(|field| Some((named(&field.name, &own.fields)?.id, field.id))).collect();
        outline.naming = Naming::by_name(with_ids(&own.mapping, &ids)).into();
        outline.fields.clone_from(&self.fields);
        outline.partition_keys.clone_from(&self.partition_keys);

        // The folder's keys keep their positions, by which its files name them.
        let keys = &mut outline.partition_fields;
        keys.iter_mut().for_each(|key| key.id = ids.get(&key.id).copied().unwrap_or(key.id));
        for field in &self.partition_fields {
            match keys.iter_mut().find(|key| key.id == field.id) {
                Some(key) => key.clone_from(field),
                None => keys.push(field.clone()),
            }
        }
    }
}

fn named<'a>(name: &str, fields: &'a [Field]) -> Option<&'a Field> {
    names::find(name, fields.iter().map(|field| field.name.as_str())).map(|position| &fields[position])
}

fn with_ids(mapping: &[MappedField], ids: &HashMap<i32, i32>) -> Vec<MappedField> {
    let mapped = |field: &MappedField| MappedField {
        id: field.id.and_then(|id| ids.get(&id).copied()),
        names: field.names.clone(),
        stored_id: None,
        fields: with_ids(&field.fields, ids),
    };
    mapping.iter().map(mapped).collect()
}
