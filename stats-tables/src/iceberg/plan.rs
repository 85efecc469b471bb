//! What a scan works out before it reads any manifest entry.

use std::ops::RangeInclusive;

use foldhash::HashMap;
use kvstore_api::Result;
use stats_core::Grain;
use xxhash_rust::xxh3::xxh3_64;

use super::manifest::Entry;
use super::manifest_list::ManifestFile;
use super::metadata::{NAME_MAPPING, Transform};
use super::metrics::Slots;
use super::partition::{Placement, Spec, Specs};
use super::{IcebergTable, ScanRequest};
use crate::Depth;
use crate::field::{Field, Kind};
use crate::options::Meter;
use crate::parquet::MappedField;
use crate::storage::path;
use crate::timeline::{Moment, Timeline};
use crate::work::{Abandoned, cores};

/// About how many bytes of manifests are being downloaded at once.
const BYTES_IN_FLIGHT: u64 = 48 << 20;
/// A table without a time partition is summed under this key, whatever the hour of its snapshot.
const WHOLE_TABLE: Moment = Moment { millis: 0, grain: Grain::Snapshot };
#[expect(clippy::reversed_empty_ranges, reason = "it is meant to be empty")]
pub(super) const NO_PERIODS: RangeInclusive<i64> = 0..=-1;

/// What every step of a scan needs to know.
pub(super) struct Plan<'a> {
    pub(super) table: &'a IcebergTable,
    pub(super) depth: Depth,
    /// The monitored columns, and their kinds packed closely.
    pub(super) fields: Vec<Field>,
    pub(super) kinds: Vec<Kind>,
    /// The monitored columns, then the time columns that are not among them.
    pub(super) slots: Slots,
    /// Every column that deletes or partition specs may name, also if it was dropped.
    pub(super) all_fields: HashMap<i32, Field>,
    pub(super) mapping: Vec<MappedField>,
    pub(super) timeline: Option<Timeline>,
    pub(super) specs: Specs,
    pub(super) is_remote: bool,
    pub(super) progress: Meter,
    pub(super) abandoned: &'a Abandoned,
    pub(super) manifests: Vec<ManifestFile>,
    /// The hour of the snapshot.
    pub(super) hour: i64,
    /// The periods whose figures are wanted, by the keys under which they are summed.
    pub(super) window: RangeInclusive<i64>,
    pub(super) notes: Vec<String>,
}

impl<'a> Plan<'a> {
    pub(super) fn new(table: &'a IcebergTable, request: &ScanRequest, abandoned: &'a Abandoned) -> Result<Self> {
        let (metadata, mut notes) = (&table.metadata, Vec::new());
        let snapshot = metadata.current_snapshot();
        let manifests = snapshot.map(|snapshot| table.manifests(snapshot, &mut notes)).transpose()?.unwrap_or_default();
        let mut fields = metadata.current_schema()?.fields()?;
        let timeline = table.timeline(&fields, &manifests, request.options.time_column.as_deref())?;

        let keys = || metadata.partition_specs.iter().flat_map(|spec| &spec.fields).filter_map(|key| key.source_id);
        let has_deletes = manifests.iter().any(|manifest| manifest.has_deletes);
        let named = |field: &Field| has_deletes || keys().any(|id| id == field.id);
        let mut all_fields: HashMap<_, _> = fields.iter().filter(|f| named(f)).map(|f| (f.id, f.clone())).collect();
        if has_deletes || keys().any(|id| !all_fields.contains_key(&id)) {
            for schema in metadata.schemas.iter().rev() {
                schema.fields()?.into_iter().filter(named).for_each(|f| _ = all_fields.entry(f.id).or_insert(f));
            }
        }
        let spec = metadata.current_spec()?.fields.iter();
        let identities: Vec<_> =
            spec.filter(|key| key.transform == Transform::Identity).map(|key| key.source_id).collect();
        fields.retain(|field| !identities.contains(&Some(field.id)));
        let time_only = timeline.iter().flat_map(|t| &t.fields).filter(|field| identities.contains(&Some(field.id)));
        let ids: Vec<_> = fields.iter().chain(time_only).map(|field| field.id).collect();

        let hour = Grain::Hour.floor(snapshot.map_or(0, |snapshot| snapshot.timestamp_ms));
        Ok(Self {
            table,
            depth: request.options.depth,
            kinds: fields.iter().map(|field| field.kind).collect(),
            fields,
            slots: Slots::new(ids.into_iter()),
            specs: Specs::new(metadata, &all_fields, timeline.as_ref()),
            all_fields,
            mapping: metadata.name_mapping()?,
            is_remote: manifests.first().is_some_and(|manifest| path::is_remote(&table.location(&manifest.path))),
            progress: Meter::new(request.options.progress.clone()),
            abandoned,
            manifests,
            window: match timeline {
                Some(_) => request.window.clone(),
                None if request.window.contains(&hour) => 0..=0,
                None => NO_PERIODS,
            },
            timeline,
            hour,
            notes,
        })
    }

    /// Names are left out: a renamed column has the same figures.
    pub(super) fn settings(&self) -> u64 {
        let fields = self.fields.iter().chain(self.timeline.iter().flat_map(|timeline| &timeline.fields));
        let mut text = String::new();
        for field in fields {
            text += &field.id.to_string();
            text += if field.kind == Kind::Opaque { "?" } else { &field.data_type };
            text.push(if field.never_null { '!' } else { ',' });
            text.extend(field.default.as_ref().map(|default| format!("{default:?}{:?}", field.parents)));
        }
        let time = self.timeline.as_ref().map(|timeline| (timeline.fields.len(), timeline.in_parts, timeline.grain));
        let rest = (env!("CARGO_PKG_VERSION"), self.depth, time, self.table.metadata.property(NAME_MAPPING));
        xxh3_64(format!("{text}{rest:?}").as_bytes())
    }

    pub(super) fn place(&self, entry: &Entry, spec: &Spec) -> Placement {
        self.timeline.as_ref().map_or(Placement::At(WHOLE_TABLE), |timeline| spec.place(entry, timeline))
    }

    /// In an object store, small manifests need more requests in flight than large ones to use the bandwidth.
    pub(super) fn manifest_threads<'m>(&self, manifests: impl ExactSizeIterator<Item = &'m ManifestFile>) -> usize {
        let count = manifests.len().max(1) as u64;
        let average = manifests.map(|manifest| manifest.length / count).fold(1, u64::saturating_add);
        if self.is_remote { (BYTES_IN_FLIGHT / average).clamp(16, 192) as usize } else { cores() }
    }

    /// The positions of the delete manifests, or of the data manifests.
    pub(super) fn positions(&self, of_deletes: bool) -> impl Iterator<Item = usize> {
        (0..self.manifests.len()).filter(move |index| self.manifests[*index].has_deletes == of_deletes)
    }
}
