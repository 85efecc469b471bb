//! A manifest entry of a data file, as the scanner sees it.

use std::sync::Arc;

use stats_core::{Period, Scalar, Unit};
use stats_lake::field::{Field, Kind};
use stats_lake::figures::Figures;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::delete_content::{DeleteReader, FileDeletes};
use super::delete_index::DeleteIndex;
use super::listing::Manifests;
use super::manifest;
use super::metrics::bound;
use super::partition::Spec;
use crate::Depth;
use crate::scan::{Deletes, Entry, Placement, StoredFile};
use crate::timeline::Timeline;

pub(super) struct DataEntry<'a> {
    pub(super) manifests: &'a Manifests,
    pub(super) entry: &'a manifest::Entry<'a>,
    pub(super) spec: &'a Spec,
    pub(super) index: &'a DeleteIndex,
    pub(super) deletes: &'a Arc<DeleteReader>,
}

impl DataEntry<'_> {
    fn is_parquet(&self) -> bool {
        self.entry.has_format("parquet")
    }
}

impl Entry for DataEntry<'_> {
    fn placement(&self, timeline: &Timeline) -> Placement {
        self.spec.place(self.entry, timeline)
    }

    fn identity(&self) -> u64 {
        xxh3_64_with_seed(self.entry.path, self.entry.rows.unwrap_or(0))
    }

    fn sequence_number(&self) -> i64 {
        self.entry.sequence_number
    }

    fn file(&self) -> StoredFile {
        StoredFile {
            location: self.manifests.table.location(&self.entry.path()),
            is_parquet: self.is_parquet(),
            constants: self.spec.constants(self.entry).map(|(id, value)| (id, value.map(Scalar::into_owned))).collect(),
        }
    }

    fn rows(&self) -> Option<u64> {
        self.entry.rows
    }

    fn deletes(&self) -> Option<Box<dyn Deletes>> {
        let files = self.index.applicable(self.entry, self.spec)?;
        let (reader, path) = (self.deletes.clone(), self.entry.path());
        Some(Box::new(FileDeletes { reader, files, path, sequence_number: self.entry.sequence_number }))
    }

    fn figures(&self, column: usize, rows: u64) -> Figures {
        let field = &self.manifests.plan.fields[column];
        // ORC keeps timestamp bounds to the millisecond only.
        let exact = !matches!(field.kind, Kind::Integer(Unit::Micros | Unit::Nanos)) || self.is_parquet();
        match self.spec.constants(self.entry).find(|(id, _)| *id == field.id) {
            Some((_, value)) => Figures::constant(value.as_ref(), field.kind, rows),
            None => self.entry.metrics.columns[column].figures(field, rows, exact),
        }
    }

    fn is_distrusted(&self, column: usize) -> bool {
        self.entry.rows.is_some_and(|rows| self.entry.metrics.columns[column].is_distrusted(rows))
    }

    fn bounds(&self, field: &Field) -> Option<[Scalar<'_>; 2]> {
        let metrics = self.entry.metrics.columns[self.manifests.slots.get(field.id)?];
        let bounds = [bound(field.kind, metrics.lower?)?, bound(field.kind, metrics.upper?)?];
        (metrics.nulls == 0 && !metrics.is_distrusted(self.entry.rows?)).then_some(bounds)
    }

    fn add_complete(&self, rows: u64, period: &mut Period, mut other: impl FnMut(usize, &mut Period)) {
        let Manifests { plan, slots, .. } = self.manifests;
        let is_plain = self.is_parquet()
            && plan.depth != Depth::ExactRanges
            && !self.spec.has_constants_among(slots, plan.fields.len());
        for (column, (kind, metrics)) in plan.kinds.iter().zip(&self.entry.metrics.columns).enumerate() {
            let (nulls, range) = (&mut period.nulls[column], &mut period.ranges[column]);
            if !(is_plain && metrics.add_if_complete(*kind, rows, nulls, range)) {
                other(column, period);
            }
        }
    }
}
