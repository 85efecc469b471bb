//! What is kept about a table besides its figures: which table it is, its settings, and how its schema has changed.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

use crate::schema::{Column, SchemaChange, SchemaVersion};
use crate::settings::{Source, TableSettings};

/// Older changes are pruned, so that the record does not grow without end.
const MAX_CHANGES: usize = 10_000;

/// The table that is about to be stored under a name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TableDescription {
    /// What tells it from every other table, also after it has moved. Folders and early Iceberg tables have none.
    pub uuid: Option<String>,
    /// Where it was found: a folder or a name in a catalog. A new table in the same place is a recreated one.
    pub origin: String,
    /// Its folder, if the origin is a name in a catalog.
    pub folder: Option<String>,
    /// Every name that each field id is known to have had.
    pub names: HashMap<i32, HashSet<String>>,
    /// When the Iceberg metadata that is being read was written.
    pub updated_millis: Option<i64>,
    /// Whether that metadata file was asked for by its name, so that it need not be the current one.
    pub is_chosen_version: bool,
}

/// The value of `<table>#FW_TABLE`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TableRecord {
    /// As in [`TableDescription`].
    pub uuid: Option<String>,
    /// As in [`TableDescription`].
    pub origin: String,
    /// As in [`TableDescription`].
    pub folder: Option<String>,
    /// The Iceberg snapshot or Delta version last collected.
    pub snapshot_id: Option<i64>,
    /// As in [`TableDescription`].
    pub updated_millis: Option<i64>,
    /// What placed the rows in time at the last collection, such as `ds` or `ds+hr`.
    pub time_column: Option<String>,
    /// The number of the schema last collected.
    pub schema_id: Option<i32>,
    /// That schema's columns, those that the table is partitioned by included.
    pub schema: Vec<Column>,
    /// The field ids of the columns that it is partitioned by, which have no figures. Format 1 did not record them.
    pub partition_ids: Option<Vec<i32>>,
    /// Oldest first.
    pub history: Vec<SchemaChange>,
    /// The earlier histories under this name. [`Query::replaced`](crate::Query::replaced) numbers them from 1.
    pub set_aside: Vec<SetAside>,
    /// How it is collected.
    pub settings: TableSettings,
    /// What its partitions showed at the last collection besides their rows.
    pub partitions: PartitionSigns,
}

/// What a table's folders and files tell about its periods, apart from their rows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PartitionSigns {
    /// The start of the newest period that has a file or is marked as done, if that has no rows.
    pub newest: Option<i64>,
    /// The periods that a job is still committing, oldest first.
    pub unfinished: Vec<UnfinishedPeriod>,
}

/// A period that a job is still committing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UnfinishedPeriod {
    /// Its start.
    pub start: i64,
    /// When the job last wrote to it.
    pub written_at: i64,
}

/// Periods that are kept apart, because they cannot be compared with the current ones.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SetAside {
    /// When they were set aside.
    pub ts: i64,
    /// Why.
    #[serde(flatten)]
    pub cause: SetAsideCause,
}

/// Why a history was set aside.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "cause", rename_all = "snake_case")]
pub enum SetAsideCause {
    /// Another table took the name.
    TableReplaced,
    /// The table got another time column. The history comes back when its own time column does.
    TimeColumnChanged {
        /// The history's own time column; `None` for snapshots of the whole table.
        time_column: Option<Column>,
    },
}

impl TableRecord {
    /// The path or URL of its files, if that is known.
    pub fn location(&self) -> Option<&str> {
        match &self.settings.source {
            Some(Source::Location(location)) => Some(location),
            _ => self.folder.as_deref(),
        }
    }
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
    /// The column that placed the rows in time. Of several, as in `ds+hr`, it is the first.
    pub fn main_time_column(&self) -> Option<Column> {
        main_time_column(self.time_column.as_deref(), &self.schema)
    }

    /// The columns that have figures, if the record tells.
    pub(crate) fn monitored_columns(&self) -> Option<Vec<Column>> {
        let partition_ids = self.partition_ids.as_ref()?;
        Some(self.schema.iter().filter(|column| !partition_ids.contains(&column.id)).cloned().collect())
    }

    /// The last name of each column that the table has, or is known to have had.
    pub fn last_names(&self) -> BTreeMap<i32, &str> {
        let changed = self.history.iter().map(|change| (change.id, change.column.as_str()));
        changed.chain(self.schema.iter().map(|column| (column.id, column.name.as_str()))).collect()
    }

    /// Whether `column` is the time column, whatever its name has become. `None` stands for snapshots.
    pub(crate) fn is_timed_by(&self, column: Option<&Column>) -> bool {
        is_same_column(self.main_time_column().as_ref(), column)
    }

    /// The number of the history that this same table has set aside for a time column.
    pub(crate) fn history_of(&self, wanted: Option<&Column>) -> Option<usize> {
        for (index, earlier) in self.set_aside.iter().enumerate().rev() {
            match &earlier.cause {
                SetAsideCause::TableReplaced => break,
                SetAsideCause::TimeColumnChanged { time_column } if is_same_column(time_column.as_ref(), wanted) => {
                    return Some(index + 1);
                }
                SetAsideCause::TimeColumnChanged { .. } => {}
            }
        }
        None
    }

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
}

/// The first of the `columns` that a name such as `ds` or `ds+hr` stands for.
pub(crate) fn main_time_column(name: Option<&str>, columns: &[Column]) -> Option<Column> {
    /// The id of a time column that the schema does not list.
    const UNLISTED: i32 = -1;
    let name = name?;
    let first = name.split('+').next().unwrap_or(name);
    let named = |name: &str| columns.iter().find(|column| column.name == name).cloned();
    let unlisted = || Column { id: UNLISTED, name: first.to_owned(), data_type: None };
    Some(named(name).or_else(|| named(first)).unwrap_or_else(unlisted))
}

fn is_same_column(a: Option<&Column>, b: Option<&Column>) -> bool {
    a.map(|column| column.id) == b.map(|column| column.id)
}
