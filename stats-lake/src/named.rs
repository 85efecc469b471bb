//! The columns of formats whose files know them by name.
//!
//! Figures are stored by field id, which these formats lack. So a column's id is a hash of its name. That gives it the
//! same id in every run and on every machine, without keeping any record.

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::field::{Field, FieldKind, Parent, tell_apart};
use crate::parquet::MappedField;

/// A column, or a struct of some.
pub(crate) struct NamedColumn {
    /// The name that users see.
    pub(crate) name: String,
    /// What its id is made from. It differs from that of every other member of its struct.
    pub(crate) key: String,
    /// Its names in files.
    pub(crate) spellings: Vec<String>,
    /// The field id that files record for it, if that is how they are to be matched.
    pub(crate) stored_id: Option<i32>,
    pub(crate) is_required: bool,
    /// Its type's name and kind, unless it is only a struct.
    pub(crate) data_type: Option<(String, FieldKind)>,
    pub(crate) members: Vec<NamedColumn>,
}

/// A table's columns, and how to find them in its files.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct NamedSchema {
    /// The members of structs are here too, under dotted names.
    pub(crate) fields: Vec<Field>,
    pub(crate) mapping: Vec<MappedField>,
}

impl NamedSchema {
    pub(crate) fn of(columns: &[NamedColumn]) -> Self {
        let mut flattener = Flattener { ids: ids(columns), parents: Vec::new(), fields: Vec::new() };
        let mapping = flattener.add(columns, 0, "", true);
        tell_apart(&mut flattener.fields);
        Self { fields: flattener.fields, mapping }
    }
}

impl NamedColumn {
    fn hash(&self, parent: u64) -> u64 {
        xxh3_64_with_seed(self.key.as_bytes(), parent)
    }
}

/// The field id for the hash of each column. It is the hash's first 30 bits or, if those are taken, the next free
/// number.
fn ids(columns: &[NamedColumn]) -> HashMap<u64, i32> {
    fn gather(columns: &[NamedColumn], parent: u64, hashes: &mut Vec<u64>) {
        for column in columns {
            hashes.push(column.hash(parent));
            gather(&column.members, column.hash(parent), hashes);
        }
    }
    let mut hashes = Vec::new();
    let mut last = 0;
    gather(columns, 0, &mut hashes);
    hashes.sort_unstable();
    let with_id = |hash: u64| {
        last = ((hash >> 34) as i32).max(last + 1);
        (hash, last)
    };
    hashes.into_iter().map(with_id).collect()
}

/// Turns nested columns into a flat list of fields.
struct Flattener {
    ids: HashMap<u64, i32>,
    parents: Vec<Parent>,
    fields: Vec<Field>,
}

impl Flattener {
    fn add(&mut self, columns: &[NamedColumn], parent: u64, prefix: &str, is_required: bool) -> Vec<MappedField> {
        let add = |column: &NamedColumn| {
            let hash = column.hash(parent);
            let name = format!("{prefix}{}", column.name);
            let id = self.ids[&hash];
            let never_null = is_required && column.is_required;
            if let Some((data_type, kind)) = column.data_type.clone() {
                let parents = self.parents.clone();
                self.fields.push(Field { data_type, never_null, parents, ..Field::new(id, &name, kind) });
            }
            self.parents.push(Parent { id, has_default: false });
            let fields = self.add(&column.members, hash, &format!("{name}."), never_null);
            self.parents.pop();
            MappedField { id: Some(id), names: column.spellings.clone(), stored_id: column.stored_id, fields }
        };
        columns.iter().map(add).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schema(names: impl Iterator<Item = String>) -> HashMap<String, i32> {
        let column = |name: String| NamedColumn {
            key: name.clone(),
            name,
            spellings: Vec::new(),
            stored_id: None,
            is_required: false,
            data_type: Some((String::new(), FieldKind::Float)),
            members: Vec::new(),
        };
        let fields = NamedSchema::of(&names.map(column).collect::<Vec<_>>()).fields;
        fields.into_iter().map(|field| (field.name, field.id)).collect()
    }

    /// Stored figures are filed under these, so they must never change.
    #[test]
    fn ids_are_those_of_earlier_releases() {
        assert_eq!(schema(["user_id".to_owned()].into_iter())["user_id"], 894_784_093);
    }

    #[test]
    fn colliding_names_get_their_own_ids_in_any_order() {
        let names = || (0..100_000).map(|number| format!("f{number}"));
        let ids = schema(names());
        assert!(names().any(|name| ids[&name] != (xxh3_64_with_seed(name.as_bytes(), 0) >> 34) as i32));
        assert_eq!(ids.values().collect::<foldhash::HashSet<_>>().len(), 100_000);
        assert_eq!(ids, schema(names().rev()));
    }
}
