//! The table metadata file.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;

use flate2::read::MultiGzDecoder;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use stats_core::{Error, Result};

use super::schema::Schema;
use crate::parquet::MappedField;
use crate::storage::{Object, Storage, io_error};

const MAX_JSON_BYTES: u64 = 1 << 30;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Metadata {
    format_version: u32,
    pub(super) table_uuid: Option<String>,
    pub(crate) location: String,
    pub(super) last_updated_ms: i64,
    schema: Option<Schema>,
    #[serde(default)]
    pub(super) schemas: Vec<Schema>,
    current_schema_id: Option<i32>,
    partition_spec: Option<Vec<PartitionField>>,
    #[serde(default)]
    pub(super) partition_specs: Vec<PartitionSpec>,
    default_spec_id: Option<i32>,
    properties: Option<HashMap<String, Value>>,
    pub(super) current_snapshot_id: Option<i64>,
    /// Its branches and tags.
    pub(super) refs: Option<BTreeMap<String, Reference>>,
    snapshots: Option<Vec<Snapshot>>,
    pub(super) metadata_log: Option<Vec<LogEntry>>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct PartitionSpec {
    pub(super) spec_id: i32,
    pub(super) fields: Vec<PartitionField>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct PartitionField {
    /// Absent where a transform has several sources.
    pub(super) source_id: Option<i32>,
    pub(super) field_id: Option<i32>,
    pub(super) name: String,
    pub(super) transform: Transform,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "String")]
pub(super) enum Transform {
    Identity,
    Hour,
    Day,
    Month,
    Year,
    Void,
    Truncate,
    Other,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Snapshot {
    pub(super) snapshot_id: i64,
    pub(super) parent_snapshot_id: Option<i64>,
    pub(super) timestamp_ms: i64,
    pub(super) manifest_list: Option<String>,
    /// What version 1 may have in place of a manifest list.
    pub(super) manifests: Option<Vec<String>>,
    pub(super) schema_id: Option<i32>,
    pub(super) summary: Option<Summary>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Summary {
    pub(super) operation: Option<String>,
    pub(super) total_data_files: Option<Value>,
    /// What Spark's `spark.wap.id` was, in a snapshot that is only staged.
    #[serde(rename = "wap.id")]
    pub(super) staging_id: Option<Value>,
    #[serde(rename = "spark.app.id")]
    pub(super) spark_application: Option<Value>,
    #[serde(rename = "flink.job-id")]
    pub(super) flink_job: Option<Value>,
    #[serde(rename = "trino_query_id")]
    pub(super) trino_query: Option<Value>,
    pub(super) app_id: Option<Value>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Reference {
    pub(super) snapshot_id: i64,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct LogEntry {
    pub(super) metadata_file: String,
    pub(super) timestamp_ms: i64,
}

impl From<String> for Transform {
    fn from(name: String) -> Self {
        match name.to_lowercase().as_str() {
            "identity" => Self::Identity,
            "hour" => Self::Hour,
            "day" => Self::Day,
            "month" => Self::Month,
            "year" => Self::Year,
            "void" => Self::Void,
            other if other.starts_with("truncate") => Self::Truncate,
            _ => Self::Other,
        }
    }
}

/// Reads a JSON file that may be gzipped.
pub(super) fn read_json<T: DeserializeOwned>(object: &Object) -> Result<T> {
    let read = |source: &mut dyn Read| {
        let mut bytes = Vec::new();
        match source.take(MAX_JSON_BYTES).read_to_end(&mut bytes).map_err(io_error)? as u64 {
            MAX_JSON_BYTES => Err(Error::invalid("it is larger than 1 GiB")),
            _ => Ok(bytes),
        }
    };
    let mut json = read(&mut object.stream()?)?;
    if json.starts_with(&[0x1f, 0x8b]) {
        json = read(&mut MultiGzDecoder::new(&json[..]))?;
    }
    serde_json::from_slice(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&json))
        .map_err(|error| Error::invalid(format!("it is not an Iceberg table's metadata ({error})")))
}

impl Metadata {
    pub(crate) fn read(storage: &Storage, location: &str) -> Result<Self> {
        let metadata = storage.object(location).and_then(|object| read_json::<Self>(&object)?.checked());
        metadata.map_err(|error| error.context(format_args!("cannot read the table metadata {location}")))
    }

    /// Converts metadata of format version 1 to the form of later versions, and refuses metadata that is inconsistent.
    pub(crate) fn checked(mut self) -> Result<Self> {
        if !(1..=3).contains(&self.format_version) {
            let version = self.format_version;
            return Err(Error::invalid(format!("it has Iceberg format version {version}; 1 to 3 are supported")));
        }
        if let Some(schema) = self.schema.take() {
            self.current_schema_id.get_or_insert(schema.schema_id);
            if self.schemas.is_empty() {
                self.current_schema_id = Some(schema.schema_id);
                self.schemas.push(schema);
            }
        }
        if self.partition_specs.is_empty() {
            let fields = self.partition_spec.take().unwrap_or_default();
            self.partition_specs.push(PartitionSpec { spec_id: self.default_spec_id.unwrap_or(0), fields });
        }
        self.current_snapshot_id = self.current_snapshot_id.filter(|id| *id != -1);
        self.current_schema()?;
        self.current_spec()?;
        if let (Some(id), None) = (self.current_snapshot_id, self.current_snapshot()) {
            return Err(Error::invalid(format!("its current snapshot {id} is not among its snapshots")));
        }
        Ok(self)
    }

    pub(super) fn current_schema(&self) -> Result<&Schema> {
        let current = self.schemas.iter().find(|schema| Some(schema.schema_id) == self.current_schema_id);
        current.ok_or_else(|| Error::invalid("it has no current schema"))
    }

    pub(super) fn current_spec(&self) -> Result<&PartitionSpec> {
        let current = self.partition_specs.iter().find(|spec| spec.spec_id == self.default_spec_id.unwrap_or(0));
        current.ok_or_else(|| Error::invalid("it has no current partition spec"))
    }

    pub(super) fn snapshots(&self) -> &[Snapshot] {
        self.snapshots.as_deref().unwrap_or_default()
    }

    pub(super) fn current_snapshot(&self) -> Option<&Snapshot> {
        self.snapshot(self.current_snapshot_id?)
    }

    pub(super) fn snapshot(&self, id: i64) -> Option<&Snapshot> {
        self.snapshots().iter().rfind(|snapshot| snapshot.snapshot_id == id)
    }

    pub(super) fn text_properties(&self) -> HashMap<String, String> {
        let properties = self.properties.iter().flatten();
        properties.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned()))).collect()
    }

    fn property(&self, name: &str) -> Option<&str> {
        self.properties.as_ref()?.get(name)?.as_str()
    }

    pub(super) fn name_mapping(&self) -> Result<Vec<MappedField>> {
        serde_json::from_str(self.property(NAME_MAPPING).unwrap_or("[]"))
            .map_err(|error| Error::invalid(format!("the table property {NAME_MAPPING} is damaged: {error}")))
    }
}

/// The Iceberg table property that gives field ids to the columns of files that have none.
pub const NAME_MAPPING: &str = "schema.name-mapping.default";
