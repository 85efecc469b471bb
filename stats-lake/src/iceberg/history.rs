//! The schemas that a table has had, and when.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;
use serde::Deserialize;
use stats_core::{Result, SchemaVersion};

use super::metadata::{LogEntry, read_json};
use super::table::IcebergTable;
use crate::field::Field;
use crate::threads::for_each_on_demand;

/// Iceberg keeps this many earlier metadata files by default.
const MAX_LOG_READS: usize = 100;
const LOG_THREADS: usize = 8;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct EarlierMetadata {
    current_schema_id: Option<i32>,
}

impl IcebergTable {
    /// Every name that each field id has had.
    pub(crate) fn names(&self) -> Result<HashMap<i32, HashSet<String>>> {
        let mut names = HashMap::<_, HashSet<_>>::new();
        for schema in &self.metadata.schemas {
            schema.fields()?.into_iter().for_each(|field| _ = names.entry(field.id).or_default().insert(field.name));
        }
        Ok(names)
    }

    /// The schemas from the `recorded` one, or from the first, to the current one.
    pub(crate) fn schemas_since(&self, recorded: Option<i32>) -> Result<Vec<SchemaVersion>> {
        let current = self.metadata.current_schema()?.schema_id;
        let wanted = recorded.map_or(i32::MIN, |recorded| recorded.min(current))..=current;
        let mut schemas: Vec<_> = self.metadata.schemas.iter().filter(|s| wanted.contains(&s.schema_id)).collect();
        schemas.sort_by_key(|schema| schema.schema_id);
        let sightings = if schemas.len() > 1 { self.sightings()? } else { Vec::new() };

        let mut versions = Vec::new();
        let mut since = self.metadata.last_updated_ms;
        for schema in schemas.into_iter().rev() {
            since = sightings.iter().filter(|(id, _)| *id == schema.schema_id).map(|(_, ts)| *ts).fold(since, i64::min);
            let columns = schema.fields()?.iter().map(Field::column).collect();
            versions.push(SchemaVersion { id: schema.schema_id, since, columns });
        }
        versions.reverse();
        // The table no longer has the recorded schema. All changes up to the oldest one that it has count as one step.
        if let Some(recorded) = recorded.filter(|recorded| versions.first().is_some_and(|first| first.id > *recorded)) {
            versions.insert(0, SchemaVersion { id: recorded, ..versions[0].clone() });
        }
        Ok(versions)
    }

    /// Schema ids, each with a time at which it was current. Iceberg does not date schemas, so these come from
    /// snapshots, and from the metadata files of the other commits as far as they still exist.
    fn sightings(&self) -> Result<Vec<(i32, i64)>> {
        let snapshots = self.metadata.snapshots().iter();
        let sightings: Vec<_> = snapshots.filter_map(|s| Some((s.schema_id?, s.timestamp_ms))).collect();
        let known: HashSet<_> = sightings.iter().map(|(_, ts)| *ts).collect();
        let log =
            self.metadata.metadata_log.iter().flatten().rev().filter(|entry| !known.contains(&entry.timestamp_ms));
        let sightings = Mutex::new(sightings);
        let read = |(): &mut (), entry: &LogEntry| {
            let earlier = self.read("metadata", &entry.metadata_file, |object| read_json(&object));
            if let Ok(EarlierMetadata { current_schema_id: Some(id) }) = earlier {
                sightings.lock().push((id, entry.timestamp_ms));
            }
            Ok(())
        };
        for_each_on_demand(log.take(MAX_LOG_READS), LOG_THREADS, || (), read)?;
        Ok(std::mem::take(&mut sightings.lock()))
    }
}
