//! `<table>#FW_TABLE`: the table's identity, settings and schema history, as JSON.

use kvstore_api::Bytes;
use serde::{Deserialize, Serialize};

use super::common::ColumnV1;
use crate::envelope::Envelope;
use crate::error::Result;
use crate::patterns::Patterns;
use crate::record::{PartitionSigns, SetAside, SetAsideCause, TableRecord, UnfinishedPeriod};
use crate::schema::{Change, SchemaChange};
use crate::settings::{GrainSetting, Source, TableSettings};

const TABLE: Envelope = Envelope::json("table", 2);

/// A table's record, and what only writers need to know.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct StoredTable {
    pub(crate) record: TableRecord,
    /// A change of the time column whose cells have yet to be exchanged.
    pub(crate) unfinished_switch: Option<Switch>,
    /// Whether it is of version 1, which stored no settings.
    pub(crate) predates_settings: bool,
}

/// The second half of a change of the time column: the old periods go, and any earlier ones of the new column return.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Switch {
    /// The number of the history that returns.
    pub(crate) restore: Option<usize>,
}

impl StoredTable {
    pub(crate) fn encode(&self) -> Bytes {
        let TableRecord {
            uuid,
            origin,
            folder,
            snapshot_id,
            updated_millis,
            time_column,
            schema_id,
            schema,
            partition_ids,
            history,
            set_aside,
            settings,
            partitions,
        } = &self.record;
        TABLE.seal(&TableV2 {
            uuid: uuid.clone(),
            origin: origin.clone(),
            folder: folder.clone(),
            snapshot_id: *snapshot_id,
            time_column: time_column.clone(),
            schema_id: *schema_id,
            schema: schema.iter().map(ColumnV1::from).collect(),
            history: history.iter().cloned().map(SchemaChangeV1).collect(),
            replaced: Vec::new(),
            updated_millis: *updated_millis,
            partition_ids: partition_ids.clone(),
            set_aside: set_aside.iter().map(SetAsideV2::from).collect(),
            settings: settings.clone().into(),
            unfinished_switch: self.unfinished_switch,
            newest_partition: partitions.newest,
            unfinished_periods: partitions.unfinished.iter().map(|period| (period.start, period.written_at)).collect(),
        })
    }

    pub(crate) fn decode(stored: &[u8]) -> Result<Self> {
        let body = TABLE.open(stored)?;
        let table: TableV2 = body.decode()?;
        let replaced = table.replaced.into_iter().map(|ts| SetAside { ts, cause: SetAsideCause::TableReplaced });
        let unfinished = |(start, written_at)| UnfinishedPeriod { start, written_at };
        let record = TableRecord {
            uuid: table.uuid,
            origin: table.origin,
            folder: table.folder,
            snapshot_id: table.snapshot_id,
            updated_millis: table.updated_millis,
            partition_ids: table.partition_ids,
            time_column: table.time_column,
            schema_id: table.schema_id,
            schema: table.schema.into_iter().map(Into::into).collect(),
            history: table.history.into_iter().map(|change| change.0).collect(),
            set_aside: replaced.chain(table.set_aside.into_iter().map(Into::into)).collect(),
            settings: table.settings.into(),
            partitions: PartitionSigns {
                newest: table.newest_partition,
                unfinished: table.unfinished_periods.into_iter().map(unfinished).collect(),
            },
        };
        Ok(Self { record, unfinished_switch: table.unfinished_switch, predates_settings: body.version == 1 })
    }
}

/// It also reads version 1, which ends with `replaced`.
#[derive(Serialize, Deserialize)]
struct TableV2 {
    uuid: Option<String>,
    origin: String,
    snapshot_id: Option<i64>,
    time_column: Option<String>,
    schema_id: Option<i32>,
    schema: Vec<ColumnV1>,
    history: Vec<SchemaChangeV1>,
    /// When each earlier table of this name was replaced. Version 2 has that in `set_aside`.
    #[serde(default, skip_serializing)]
    replaced: Vec<i64>,
    #[serde(default)]
    set_aside: Vec<SetAsideV2>,
    #[serde(default)]
    settings: SettingsV2,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    unfinished_switch: Option<Switch>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    newest_partition: Option<i64>,
    /// The start of each, and when it was last written to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unfinished_periods: Vec<(i64, i64)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    updated_millis: Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    partition_ids: Option<Vec<i32>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    folder: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct SchemaChangeV1(#[serde(with = "SchemaChangeFields")] SchemaChange);

#[derive(Serialize, Deserialize)]
#[serde(remote = "SchemaChange")]
struct SchemaChangeFields {
    ts: i64,
    column: String,
    id: i32,
    #[serde(flatten, with = "ChangeV1")]
    change: Change,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Change", tag = "change", rename_all = "lowercase")]
enum ChangeV1 {
    Added,
    Dropped,
    Renamed { from: String },
    Retyped { from: String, to: String },
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "cause", rename_all = "snake_case")]
enum SetAsideV2 {
    TableReplaced { ts: i64 },
    TimeColumnChanged { ts: i64, time_column: Option<ColumnV1> },
}

impl From<&SetAside> for SetAsideV2 {
    fn from(SetAside { ts, cause }: &SetAside) -> Self {
        match cause {
            SetAsideCause::TableReplaced => Self::TableReplaced { ts: *ts },
            SetAsideCause::TimeColumnChanged { time_column } => {
                Self::TimeColumnChanged { ts: *ts, time_column: time_column.as_ref().map(Into::into) }
            }
        }
    }
}

impl From<SetAsideV2> for SetAside {
    fn from(stored: SetAsideV2) -> Self {
        match stored {
            SetAsideV2::TableReplaced { ts } => Self { ts, cause: SetAsideCause::TableReplaced },
            SetAsideV2::TimeColumnChanged { ts, time_column } => {
                Self { ts, cause: SetAsideCause::TimeColumnChanged { time_column: time_column.map(Into::into) } }
            }
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
struct SettingsV2 {
    location: Option<String>,
    name_in_catalog: Option<String>,
    catalog_env: Option<String>,
    time_column: Option<String>,
    metadata_only: Option<bool>,
    exact_ranges: Option<bool>,
    profile: Option<bool>,
    frequent_values: Option<Vec<String>>,
    text_extremes: Option<Vec<String>>,
    grain: Option<GrainSettingV2>,
    key: Option<Vec<String>>,
    slices: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize)]
struct GrainSettingV2(#[serde(with = "GrainSettingNames")] GrainSetting);

#[derive(Serialize, Deserialize)]
#[serde(remote = "GrainSetting", rename_all = "lowercase")]
enum GrainSettingNames {
    Auto,
    Hour,
    Day,
}

impl From<TableSettings> for SettingsV2 {
    fn from(settings: TableSettings) -> Self {
        let TableSettings {
            source,
            catalog_env,
            time_column,
            grain,
            metadata_only,
            exact_ranges,
            profile,
            frequent_values,
            text_extremes,
            key,
            slices,
        } = settings;
        let (location, name_in_catalog) = match source {
            Some(Source::Location(location)) => (Some(location), None),
            Some(Source::InCatalog(name)) => (None, Some(name)),
            None => (None, None),
        };
        let texts = |columns: Patterns| columns.texts().to_vec();
        Self {
            location,
            name_in_catalog,
            catalog_env,
            time_column,
            metadata_only,
            exact_ranges,
            profile,
            frequent_values: frequent_values.map(texts),
            text_extremes: text_extremes.map(texts),
            grain: grain.map(GrainSettingV2),
            key,
            slices,
        }
    }
}

impl From<SettingsV2> for TableSettings {
    fn from(stored: SettingsV2) -> Self {
        Self {
            source: stored.location.map(Source::Location).or(stored.name_in_catalog.map(Source::InCatalog)),
            catalog_env: stored.catalog_env,
            time_column: stored.time_column,
            metadata_only: stored.metadata_only,
            exact_ranges: stored.exact_ranges,
            profile: stored.profile,
            frequent_values: stored.frequent_values.map(Patterns::of),
            text_extremes: stored.text_extremes.map(Patterns::of),
            grain: stored.grain.map(|grain| grain.0),
            key: stored.key,
            slices: stored.slices,
        }
    }
}
