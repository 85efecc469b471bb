//! Finds the columns that place a table's rows in time.

use kvstore_api::{Error, Result};
use stats_core::{Grain, Notation, Scalar, Unit};

use super::IcebergTable;
use super::manifest::ManifestReader;
use super::manifest_list::ManifestFile;
use super::metadata::{PartitionField, Transform};
use super::metrics::{Slots, bound};
use super::partition::transform_grain;
use crate::avro::Share;
use crate::field::{Field, Kind};
use crate::timeline::{Timeline, moment};

/// The `--time-column` that asks for one point for the whole table.
const NO_COLUMN: &str = "none";
const HOUR_NAMES: &[&str] = &["hr", "hour", "hh"];
const PART_NAMES: [&[&str]; 4] = [&["year", "yr", "yyyy"], &["month", "mm"], &["day", "dd"], HOUR_NAMES];
const MAX_SAMPLES: usize = 400;

/// A partition field of the current spec, and its source.
type Key<'a> = (&'a PartitionField, &'a Field);

impl IcebergTable {
    /// `None` for a table without a time partition. `fields` are those of the current schema.
    pub(super) fn timeline(
        &self,
        fields: &[Field],
        manifests: &[ManifestFile],
        requested: Option<&str>,
    ) -> Result<Option<Timeline>> {
        let source = |key: &PartitionField| fields.iter().find(|field| Some(field.id) == key.source_id);
        let keys: Vec<Key> =
            self.metadata.current_spec()?.fields.iter().filter_map(|k| Some((k, source(k)?))).collect();
        let column = match requested {
            Some(name) => match find(name, fields, &keys) {
                Some(field) if is_time(field) || may_spell_time(field) => Some(field),
                Some(field) => return Err(Error::invalid(format!("{name} is a {}, not a time", field.data_type))),
                None if name.eq_ignore_ascii_case(NO_COLUMN) => return Ok(None),
                None => {
                    let keys = names(keys.iter().map(|(_, field)| *field));
                    return Err(Error::invalid(format!(
                        "the table has no column {name} (its partition columns: {keys})"
                    )));
                }
            },
            None => self.only_candidate(&keys, manifests)?,
        };
        let identities =
            || keys.iter().filter(|(key, _)| key.transform == Transform::Identity).map(|(_, field)| *field);
        let named = |names: &[&str]| {
            identities().find(|field| may_spell_time(field) && names.contains(&field.name.to_lowercase().as_str()))
        };
        let parts: Vec<_> = PART_NAMES.into_iter().map_while(named).cloned().collect();
        if parts.first().is_some_and(|year| column.is_none_or(|column| column.id == year.id)) {
            return Ok(Some(Timeline { fields: parts, in_parts: true, is_timestamp: false, grain: Grain::Hour }));
        }
        let Some(column) = column else { return Ok(None) };
        let is_identity = identities().any(|field| field.id == column.id);
        let on_column = keys.iter().filter(|(_, field)| field.id == column.id);
        let grain = on_column.filter_map(|(key, _)| transform_grain(key.transform)).min();
        let hour = named(HOUR_NAMES).filter(|hour| is_identity && hour.id != column.id);
        let grain = if is_identity { Grain::Hour } else { grain.unwrap_or(Grain::Day) };
        let is_timestamp = is_identity && hour.is_none() && is_time(column);
        let fields = [column].into_iter().chain(hour).cloned().collect();
        Ok(Some(Timeline { fields, in_parts: false, is_timestamp, grain }))
    }

    fn only_candidate<'a>(&self, keys: &[Key<'a>], manifests: &[ManifestFile]) -> Result<Option<&'a Field>> {
        let (mut candidates, mut by_name) = (Vec::new(), Vec::new());
        for (key, field) in keys.iter().copied() {
            let is_identity = key.transform == Transform::Identity;
            let spells = is_identity && may_spell_time(field);
            if transform_grain(key.transform).is_some()
                || is_identity && is_time(field)
                || spells && self.holds_dates(field, manifests)?
            {
                candidates.push(field);
            } else if spells && (has_date_name(field) || manifests.is_empty()) {
                by_name.push(field);
            }
        }
        candidates.sort_by_key(|field| field.id);
        candidates.dedup_by_key(|field| field.id);
        if candidates.len() > 1 {
            let names = names(candidates.into_iter());
            return Err(Error::invalid(format!(
                "several partition columns hold times ({names}): choose one with --time-column"
            )));
        }
        // A column that is named like a date but unreadable is reported, not passed over.
        Ok(candidates.pop().or(by_name.into_iter().min_by_key(|field| !has_date_name(field))))
    }

    /// Whether at least half of some of the column's values are dates.
    fn holds_dates(&self, field: &Field, manifests: &[ManifestFile]) -> Result<bool> {
        let position = |manifest: &ManifestFile| {
            let spec = self.metadata.partition_specs.iter().find(|spec| spec.spec_id == manifest.spec_id)?;
            spec.fields.iter().position(|key| key.transform == Transform::Identity && key.source_id == Some(field.id))
        };
        let is_date = |value: Scalar| moment(&value).is_some();
        let mut verdicts = Vec::new();
        for manifest in manifests.iter().filter(|manifest| !manifest.partition_samples.is_empty()) {
            let wanted = position(manifest);
            let samples = manifest.partition_samples.iter().filter(|(position, _)| Some(*position) == wanted);
            verdicts.extend(samples.filter_map(|(_, bytes)| bound(field.kind, bytes)).map(is_date));
        }
        let data = || manifests.iter().filter(|manifest| !manifest.has_deletes);
        if verdicts.is_empty()
            && let Some(manifest) = data().find(|manifest| position(manifest).is_some()).or(data().next())
        {
            let (slots, position) = (Slots::new([field.id].into_iter()), position(manifest));
            ManifestReader::new(self, &slots).read(manifest, Share::ALL, |entry| {
                let partition = || field.kind.scalar(entry.partition.get(position?)?.1?);
                let value = partition().or_else(|| bound(field.kind, entry.metrics.columns[0].lower?));
                verdicts.extend(value.filter(|_| verdicts.len() < MAX_SAMPLES).map(is_date));
                Ok(())
            })?;
        }
        Ok(!verdicts.is_empty() && verdicts.iter().filter(|is_date| **is_date).count() * 2 >= verdicts.len())
    }
}

/// The column of this name, or the source of the partition field of this name; failing that, in another letter case.
fn find<'a>(name: &str, fields: &'a [Field], keys: &[Key<'a>]) -> Option<&'a Field> {
    let named =
        || fields.iter().map(|field| (&field.name, field)).chain(keys.iter().map(|(key, field)| (&key.name, *field)));
    let found = named()
        .find(|(other, _)| *other == name)
        .or_else(|| named().find(|(other, _)| other.eq_ignore_ascii_case(name)));
    found.map(|(_, field)| field)
}

fn names<'a>(fields: impl Iterator<Item = &'a Field>) -> String {
    fields.map(|field| field.name.clone()).reduce(|list, name| format!("{list}, {name}")).unwrap_or("none".into())
}

fn is_time(field: &Field) -> bool {
    matches!(field.kind, Kind::Integer(Unit::Date | Unit::Micros | Unit::Nanos))
}

fn may_spell_time(field: &Field) -> bool {
    matches!(field.kind, Kind::Integer(Unit::Plain) | Kind::Bytes(Notation::Text))
}

fn has_date_name(field: &Field) -> bool {
    matches!(field.name.to_lowercase().rsplit(['_', '.']).next(), Some("ds" | "dt" | "date"))
}
