//! The manifest entry of a data file, in the words that all formats share.

use std::sync::Arc;

use stats_core::{Scalar, Unit, ValueRange};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::delete_content::{DeleteReader, FileDeletes};
use super::delete_index::DeleteIndex;
use super::metrics::{Slots, bound};
use super::partition::EntryPartition;
use super::table::IcebergTable;
use crate::field::{Field, FieldKind};
use crate::figures::Figures;
use crate::files::{Deletes, Entry, FileMetadata, Partition, StoredFile};

/// What all the entries of one reading of the manifests share.
pub(super) struct EntryContext<'a> {
    pub(super) table: &'a IcebergTable,
    pub(super) fields: &'a [Field],
    /// The kind of each of `fields`, packed closely for the loop over an entry's columns.
    pub(super) kinds: Vec<FieldKind>,
    pub(super) slots: &'a Slots,
    pub(super) index: &'a DeleteIndex,
    pub(super) deletes: Arc<DeleteReader>,
}

pub(super) struct DataEntry<'a> {
    pub(super) context: &'a EntryContext<'a>,
    /// The decoded entry, and the partition spec of its manifest.
    pub(super) listed: EntryPartition<'a>,
}

impl DataEntry<'_> {
    #[inline]
    fn is_parquet(&self) -> bool {
        self.listed.entry.has_format("parquet")
    }
}

impl Entry for DataEntry<'_> {
    #[inline]
    fn partition(&self) -> &impl Partition {
        &self.listed
    }

    #[inline]
    fn identity(&self) -> u64 {
        xxh3_64_with_seed(self.listed.entry.path, self.listed.entry.rows.unwrap_or(0))
    }

    #[inline]
    fn sequence_number(&self) -> i64 {
        self.listed.entry.sequence_number
    }

    fn snapshot_id(&self) -> Option<i64> {
        self.listed.entry.snapshot_id
    }

    fn stored(&self) -> StoredFile {
        let EntryPartition { entry, spec } = self.listed;
        StoredFile {
            location: self.context.table.location(&entry.path()),
            is_parquet: self.is_parquet(),
            partition_values: spec.constants(entry).map(|(id, value)| (id, value.map(Scalar::into_owned))).collect(),
        }
    }

    #[inline]
    fn metadata(&self) -> &impl FileMetadata {
        self
    }
}

impl FileMetadata for DataEntry<'_> {
    #[inline]
    fn rows(&self) -> Option<u64> {
        self.listed.entry.rows
    }

    fn deletes(&self) -> Option<Box<dyn Deletes>> {
        let EntryPartition { entry, spec } = self.listed;
        Some(Box::new(FileDeletes {
            files: self.context.index.applicable(entry, spec)?,
            reader: self.context.deletes.clone(),
            path: entry.path(),
            sequence_number: entry.sequence_number,
        }))
    }

    #[inline]
    fn figures(&self, column: usize, rows: u64) -> Figures {
        let EntryPartition { entry, spec } = self.listed;
        let field = &self.context.fields[column];
        // ORC keeps timestamp bounds to the millisecond only.
        let exact = !matches!(field.kind, FieldKind::Integer(Unit::Micros | Unit::Nanos)) || self.is_parquet();
        match spec.constants(entry).find(|(id, _)| *id == field.id) {
            Some((_, value)) => Figures::constant(value.as_ref(), field.kind, rows),
            None => entry.metrics.columns[column].figures(field, rows, exact),
        }
    }

    fn is_distrusted(&self, column: usize) -> bool {
        self.rows().is_some_and(|rows| self.listed.entry.metrics.columns[column].is_distrusted(rows))
    }

    fn bounds(&self, field: &Field) -> Option<[Scalar<'_>; 2]> {
        let metrics = self.listed.entry.metrics.columns[self.context.slots.get(field.id)?];
        let bounds = [bound(field.kind, metrics.lower?)?, bound(field.kind, metrics.upper?)?];
        (metrics.nulls == 0 && !metrics.is_distrusted(self.rows()?)).then_some(bounds)
    }

    #[inline]
    fn merge_complete(
        &self,
        rows: u64,
        nulls: &mut [Option<u64>],
        ranges: &mut [ValueRange],
        mut other: impl FnMut(usize, &mut Option<u64>, &mut ValueRange),
    ) {
        let EntryPartition { entry, spec } = self.listed;
        let EntryContext { kinds, slots, .. } = self.context;
        // The shortcut knows neither ORC's rounded bounds nor values that come from the partition.
        let is_plain = self.is_parquet() && !spec.has_constants_among(slots, kinds.len());
        for (column, (kind, metrics)) in kinds.iter().zip(&entry.metrics.columns).enumerate() {
            let nulls = &mut nulls[column];
            let range = &mut ranges[column];
            if !(is_plain && metrics.add_if_complete(*kind, rows, nulls, range)) {
                other(column, nulls, range);
            }
        }
    }
}
