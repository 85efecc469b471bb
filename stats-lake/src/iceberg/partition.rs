//! What a file's partition values say, under whichever spec it was written.

use foldhash::HashMap;
use kvstore_api::{DAY_MILLIS, HOUR_MILLIS};
use stats_core::{Error, Grain, Notation, Result, Scalar, Unit};

use super::manifest::ManifestEntry;
use super::metadata::{Metadata, PartitionSpec, Transform};
use super::metrics::Slots;
use crate::field::{Field, FieldKind, Raw, push_key};
use crate::files::{Partition, PartitionTime};
use crate::moment::Moment;

pub(super) fn transform_grain(transform: Transform) -> Option<Grain> {
    match transform {
        Transform::Hour => Some(Grain::Hour),
        Transform::Day => Some(Grain::Day),
        Transform::Month => Some(Grain::Month),
        Transform::Year => Some(Grain::Year),
        _ => None,
    }
}

/// One partition spec, prepared for reading its manifests.
pub(super) struct Spec {
    id: i32,
    keys: Vec<SpecKey>,
}

struct SpecKey {
    id: Option<i32>,
    source_id: Option<i32>,
    transform: Transform,
    /// The kind of its source column, if the transform leaves the values of that kind.
    kind: Option<FieldKind>,
}

/// A manifest entry with the spec that gives its partition values their meaning.
#[derive(Clone, Copy)]
pub(super) struct EntryPartition<'a> {
    pub(super) entry: &'a ManifestEntry<'a>,
    pub(super) spec: &'a Spec,
}

/// Every partition spec that the table has had, by id.
pub(super) struct Specs(HashMap<i32, Spec>);

impl Specs {
    /// `fields` has every field that the table has had.
    pub(super) fn new(metadata: &Metadata, fields: &HashMap<i32, Field>) -> Self {
        Self(metadata.partition_specs.iter().map(|spec| (spec.spec_id, Spec::new(spec, fields))).collect())
    }

    pub(super) fn get(&self, id: i32) -> Result<&Spec> {
        self.0
            .get(&id)
            .ok_or_else(|| Error::invalid(format!("a manifest has partition spec {id}, which the table lacks")))
    }
}

impl Spec {
    fn new(spec: &PartitionSpec, fields: &HashMap<i32, Field>) -> Self {
        let keys = spec.fields.iter().map(|key| {
            let source = key.source_id.filter(|_| matches!(key.transform, Transform::Identity | Transform::Truncate));
            let kind = source.and_then(|id| fields.get(&id)).map(|field| field.kind);
            SpecKey { id: key.field_id, source_id: key.source_id, transform: key.transform, kind }
        });
        Self { id: spec.spec_id, keys: keys.collect() }
    }

    fn identity_of(&self, id: i32) -> Option<usize> {
        self.keys.iter().position(|key| key.transform == Transform::Identity && key.source_id == Some(id))
    }

    pub(super) fn is_unpartitioned(&self) -> bool {
        self.keys.iter().all(|key| key.transform == Transform::Void)
    }

    /// The value at `position` of the spec, found by its field id where the manifest has those.
    fn value<'a>(&self, entry: &ManifestEntry<'a>, position: usize) -> Option<Raw<'a>> {
        let id = self.keys[position].id;
        let by_id = entry.partition.iter().find(|(member, _)| member.is_some() && *member == id);
        by_id.or(entry.partition.get(position))?.1
    }

    fn scalar<'a>(&self, entry: &ManifestEntry<'a>, position: usize) -> Option<Scalar<'a>> {
        let raw = self.value(entry, position)?;
        let untyped = match raw {
            Raw::Integer(_) => FieldKind::Integer(Unit::Plain),
            Raw::Float(_) => FieldKind::Float,
            Raw::Bytes(_) => FieldKind::Bytes(Notation::Hex),
        };
        self.keys[position].kind.and_then(|kind| kind.scalar(raw)).or_else(|| untyped.scalar(raw))
    }

    /// Bytes that are equal for two files exactly when they lie in the same partition of the same spec.
    pub(super) fn partition_key(&self, entry: &ManifestEntry) -> Vec<u8> {
        let mut key = self.id.to_le_bytes().to_vec();
        (0..self.keys.len()).for_each(|position| push_key(&mut key, self.scalar(entry, position).as_ref()));
        key
    }

    /// Whether it partitions by any of the first `columns` columns of `slots`.
    #[inline]
    pub(super) fn has_constants_among(&self, slots: &Slots, columns: usize) -> bool {
        let mut identities = self.keys.iter().filter(|key| key.transform == Transform::Identity);
        identities.any(|key| key.source_id.and_then(|id| slots.get(id)).is_some_and(|slot| slot < columns))
    }

    /// The field id and value of each column that the file is partitioned by. The file itself may lack them.
    pub(super) fn constants<'a>(&self, entry: &ManifestEntry<'a>) -> impl Iterator<Item = (i32, Option<Scalar<'a>>)> {
        let identities = self.keys.iter().enumerate().filter(|(_, key)| key.transform == Transform::Identity);
        identities.filter_map(|(position, key)| match self.value(entry, position) {
            Some(raw) => Some((key.source_id?, Some(key.kind?.scalar(raw)?))),
            None => Some((key.source_id?, None)),
        })
    }
}

impl Partition for EntryPartition<'_> {
    fn value(&self, field_id: i32) -> Option<Option<Scalar<'_>>> {
        Some(self.spec.scalar(self.entry, self.spec.identity_of(field_id)?))
    }

    /// If the spec has several time transforms of the column, the finest counts.
    fn time(&self, field_id: i32) -> Option<PartitionTime<'_>> {
        let of_column = self.spec.keys.iter().enumerate().filter(|(_, key)| key.source_id == Some(field_id));
        let transforms = of_column.filter_map(|(position, key)| Some((transform_grain(key.transform)?, position)));
        let (grain, position) = transforms.min()?;
        Some(match self.spec.value(self.entry, position) {
            Some(Raw::Integer(count)) if let Some(millis) = start_of(count, grain) => {
                PartitionTime::At(Moment { millis, grain })
            }
            _ => PartitionTime::Unreadable(self.spec.scalar(self.entry, position)),
        })
    }
}

/// The start of the hour, day, month or year that comes `count` of them after the start of 1970.
fn start_of(count: i64, grain: Grain) -> Option<i64> {
    let months = match grain {
        Grain::Snapshot | Grain::Hour => return count.checked_mul(HOUR_MILLIS),
        Grain::Day => return count.checked_mul(DAY_MILLIS),
        Grain::Month => count,
        Grain::Year => count.checked_mul(12)?,
    };
    let year = i32::try_from(months.div_euclid(12)).ok()?.checked_add(1970)?;
    let date = chrono::NaiveDate::from_ymd_opt(year, months.rem_euclid(12) as u32 + 1, 1)?;
    Some(date.and_hms_opt(0, 0, 0)?.and_utc().timestamp_millis())
}
