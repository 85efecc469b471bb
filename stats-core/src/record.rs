//! What is kept about a table besides its figures: which table it is, and how its schema has changed.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::{Column, SchemaChange, SchemaVersion};

const FORMAT: u32 = 1;
/// Older changes are pruned, so that the record does not grow without end.
const MAX_CHANGES: usize = 10_000;

/// The table that is about to be stored under a name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TableDescription {
    /// What tells it from every other table, also after it has moved. Folders and early Iceberg tables have none.
    pub uuid: Option<String>,
    /// Where it was found: a folder or a name in a catalog. A new table in the same place is a recreated one.
    pub origin: String,
    /// Every name that each field id is known to have had.
    pub names: HashMap<i32, HashSet<String>>,
}

/// The value of `<table>#FW_TABLE`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableRecord {
    /// As in [`TableDescription`].
    pub uuid: Option<String>,
    /// As in [`TableDescription`].
    pub origin: String,
    /// The Iceberg snapshot or Delta version last collected.
    pub snapshot_id: Option<i64>,
    /// The column that places rows in time.
    pub time_column: Option<String>,
    /// The number of the schema last collected.
    pub schema_id: Option<i32>,
    /// That schema's columns, those that the table is partitioned by included.
    pub schema: Vec<Column>,
    /// Oldest first.
    pub history: Vec<SchemaChange>,
    /// When each earlier table of this name was replaced, oldest first. Their statistics are kept apart.
    pub replaced: Vec<i64>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    table: T,
}

impl TableDescription {
    /// Whether statistics stored with this record and schema mapping are this table's.
    pub(crate) fn owns(&self, record: Option<&TableRecord>, mapping: &[Column]) -> bool {
        if let (Some(ours), Some(theirs)) = (&self.uuid, record.and_then(|record| record.uuid.as_ref())) {
            return ours == theirs;
        }
        let fits = |column: &Column| self.names.get(&column.id).is_none_or(|names| names.contains(&column.name));
        // Another writer's mapping must have something in common with this table.
        let is_related = || mapping.is_empty() || mapping.iter().any(|column| self.names.contains_key(&column.id));
        record.map_or_else(is_related, |record| record.origin == self.origin) && mapping.iter().all(fits)
    }
}

impl TableRecord {
    /// Moves on to the last of `versions`, noting the changes through those that came after the recorded one.
    pub(crate) fn advance(&mut self, versions: &[SchemaVersion]) {
        let recorded = versions.iter().position(|version| Some(version.id) == self.schema_id);
        // A table that has gone back to an earlier schema does not replay the steps that first led there.
        let first = recorded.unwrap_or(if self.schema_id.is_some() { versions.len().saturating_sub(1) } else { 0 });
        for version in &versions[first..] {
            if self.schema_id.is_some() {
                let ts = self.history.last().map_or(version.since, |last| last.ts.max(version.since));
                self.history.extend(SchemaChange::between(&self.schema, &version.columns, ts));
            }
            self.schema_id = Some(version.id);
            self.schema.clone_from(&version.columns);
        }
        self.history.drain(..self.history.len().saturating_sub(MAX_CHANGES));
    }

    pub(crate) fn encode(&self) -> Result<Vec<u8>> {
        serde_json::to_vec(&Versioned { format: FORMAT, table: self }).map_err(Error::invalid)
    }

    pub(crate) fn decode(json: &[u8]) -> Result<Self> {
        let damaged = |error| Error::corrupt(format!("not a table record: {error}"));
        let stored: Versioned<&serde_json::value::RawValue> = serde_json::from_slice(json).map_err(damaged)?;
        if stored.format != FORMAT {
            return Err(Error::corrupt(format!("the table record has format {}: upgrade featwatch", stored.format)));
        }
        serde_json::from_str(stored.table.get()).map_err(damaged)
    }
}
