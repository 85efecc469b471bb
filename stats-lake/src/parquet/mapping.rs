//! A table's name mapping, which gives field ids to the columns of files that lack them or have other ones.

use foldhash::HashMap;
use parquet::schema::types::BasicTypeInfo;
use serde::Deserialize;

/// The id that a table gives to a column of its files. It is read from Iceberg's JSON for a name mapping.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct MappedField {
    /// The table's id for the column.
    #[serde(rename = "field-id")]
    pub id: Option<i32>,
    /// The names that the column has had in files.
    pub names: Vec<String>,
    /// The field id that files record for it, if that differs from the table's. It takes precedence over the names.
    #[serde(skip)]
    pub stored_id: Option<i32>,
    /// Its members, if it is nested.
    #[serde(default)]
    pub fields: Vec<MappedField>,
}

/// The mapped fields of one struct, indexed for lookup.
pub(super) struct Members<'a> {
    by_name: HashMap<&'a str, &'a MappedField>,
    by_stored_id: HashMap<i32, &'a MappedField>,
}

impl<'a> Members<'a> {
    pub(super) fn new(mapping: &'a [MappedField]) -> Self {
        let names = mapping.iter().flat_map(|field| field.names.iter().map(move |name| (name.as_str(), field)));
        let ids = mapping.iter().filter_map(|field| Some((field.stored_id?, field)));
        Self { by_name: names.collect(), by_stored_id: ids.collect() }
    }

    pub(super) fn find(&self, info: &BasicTypeInfo, in_any_case: bool) -> Option<&'a MappedField> {
        if info.has_id() && !self.by_stored_id.is_empty() {
            return self.by_stored_id.get(&info.id()).copied();
        }
        let lowered = || self.by_name.get(info.name().to_lowercase().as_str()).filter(|_| in_any_case);
        self.by_name.get(info.name()).or_else(lowered).copied()
    }
}
