//! Files whose partition values are text, as in Hive's folders and in Delta's log, grouped for the scanner.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use stats_core::{Notation, Result, Scalar};
use stats_lake::field::Field;

use crate::scan::{Group, Placement, Plan, ScanRequest, StoredFile};
use crate::time_column::{Key, MAX_SAMPLES, Partitioning};
use crate::timeline::{Timeline, moment};

/// The position of a partition column and its value, which may be null. A file may lack some columns.
pub(crate) type Values = Arc<[(usize, Option<String>)]>;

pub(crate) struct PartitionedFile {
    pub(crate) path: String,
    /// Changes whenever its live rows may have.
    pub(crate) identity: u64,
    pub(crate) modified_millis: i64,
    pub(crate) values: Values,
}

impl PartitionedFile {
    /// `None` if the file is not partitioned by `field`.
    fn value(&self, keys: &[Field], field: &Field) -> Option<Option<Scalar<'_>>> {
        let (_, value) = self.values.iter().rfind(|(key, _)| keys[*key].id == field.id)?;
        Some(value.as_deref().map(text))
    }

    pub(crate) fn placement(&self, keys: &[Field], timeline: &Timeline) -> Placement {
        let values: Vec<_> = timeline.fields.iter().map_while(|field| self.value(keys, field)).collect();
        if values.is_empty() { Placement::ByRows } else { Placement::of(&values, timeline) }
    }

    pub(crate) fn stored(&self, keys: &[Field], location: String) -> StoredFile {
        let values = self.values.iter().rev();
        let constants = values.map(|(key, value)| (keys[*key].id, value.as_deref().map(|v| text(v).into_owned())));
        StoredFile { location, is_parquet: true, constants: constants.collect() }
    }
}

/// Only times are ever taken from partition values, and those are read from any spelling.
fn text(value: &str) -> Scalar<'_> {
    Scalar::Bytes(value.as_bytes().into(), Notation::Text)
}

/// The timeline of a table with the columns `fields` that is partitioned by `keys`.
pub(crate) fn timeline(
    fields: &[Field],
    keys: &[Field],
    files: &[PartitionedFile],
    request: &ScanRequest,
) -> Result<Option<Timeline>> {
    let sample = &|field: &Field| {
        let values: Vec<_> = files.iter().filter_map(|file| file.value(keys, field)?).collect();
        let spread = values.iter().step_by(values.len().div_ceil(MAX_SAMPLES).max(1));
        Ok(spread.map(|value| moment(value).is_some()).collect())
    };
    let (fields, has_files) = (&[fields, keys].concat(), !files.is_empty());
    let keys = keys.iter().map(|field| Key { name: &field.name, field, is_identity: true, grain: None }).collect();
    Partitioning { fields, keys, has_files, sample }.timeline(request)
}

/// A group for each period, and one for each file that only its rows can place.
pub(crate) struct Groups {
    pub(crate) all: Vec<Group>,
    /// The positions of each group's files.
    members: Vec<Vec<usize>>,
}

impl Groups {
    /// The newest periods come first.
    pub(crate) fn of(files: &[PartitionedFile], plan: &Plan) -> Self {
        let (mut placed, mut unplaced) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (position, file) in files.iter().enumerate().rev() {
            match plan.placement(|timeline| file.placement(&plan.partition_fields, timeline)) {
                Placement::At(moment) => placed.entry(Reverse(Some(moment.millis))).or_default().push(position),
                Placement::Undated(_) => placed.entry(Reverse(None)).or_default().push(position),
                Placement::ByRows => unplaced.push(vec![position]),
            }
        }
        let members: Vec<_> = placed.into_values().chain(unplaced).collect();
        let group = |members: &Vec<usize>| Group {
            identity: members.iter().map(|position| files[*position].identity).fold(0, u64::wrapping_add),
            has_data: true,
            sequence_number: members.iter().map(|position| files[*position].modified_millis).max().unwrap_or(0),
        };
        Self { all: members.iter().map(group).collect(), members }
    }

    /// The positions of each of `groups`' files, with that of the group in the slice.
    pub(crate) fn members(&self, groups: &[usize]) -> impl Iterator<Item = (usize, &[usize])> {
        groups.iter().map(|group| &self.members[*group][..]).enumerate()
    }
}
