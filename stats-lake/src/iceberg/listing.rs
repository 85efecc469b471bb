//! The live files of an Iceberg table. Each manifest of the current snapshot is one part of the listing.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;
use parking_lot::Mutex;
use stats_core::cpu::cores;
use stats_core::{Error, Result, Scalar};

use super::delete_content::DeleteReader;
use super::delete_index::{DeleteIndex, FILE_PATH_ID};
use super::entry::{DataEntry, EntryContext};
use super::manifest::{CONTENT_DATA, ManifestReader};
use super::manifest_list::ManifestFile;
use super::metadata::{Metadata, Transform};
use super::metrics::Slots;
use super::partition::{EntryPartition, Specs, transform_grain};
use super::samples::{sample_values, values_between_bounds};
use super::table::IcebergTable;
use crate::avro::Share;
use crate::field::Field;
use crate::files::{
    Lister, Opened, Outline, Part, Partition, PartitionKey, Sink, StoredFile, TableFormat, Unreadable, Version, Worker,
};
use crate::parquet::Naming;
use crate::progress::Meter;
use crate::storage::path;
use crate::threads::for_each_on_demand;
use crate::work::Abandoned;

/// About how many bytes of manifests are being downloaded at once.
const BYTES_IN_FLIGHT: u64 = 24 << 20;
/// Several threads share a local manifest only if each gets at least this many of its bytes.
const MIN_SHARE_BYTES: u64 = 1 << 20;

pub(crate) struct IcebergListing {
    table: Arc<IcebergTable>,
    outline: Outline,
    /// The outline's fields, then its partition fields.
    slots: Slots,
    /// Every column that deletes or partition specs may name, also if it was dropped.
    named_fields: Arc<HashMap<i32, Field>>,
    specs: Specs,
    manifests: Vec<ManifestFile>,
}

impl IcebergListing {
    pub(crate) fn new(table: Arc<IcebergTable>) -> Result<Self> {
        let metadata = &table.metadata;
        let mut notes = table.notes.clone();
        let snapshot = table.snapshot_id.and_then(|id| metadata.snapshot(id));
        let manifests = snapshot.map(|snapshot| table.manifests(snapshot, &mut notes)).transpose()?.unwrap_or_default();
        let schema = metadata.current_schema()?;
        let fields = schema.fields()?;
        let named_fields = named_fields(metadata, &fields, manifests.iter().any(|manifest| manifest.has_deletes))?;
        let partition_keys = partition_keys(metadata, &fields)?;
        let is_identity = |field: &Field| partition_keys.iter().any(|key| key.is_identity && key.field.id == field.id);
        let (partition_fields, fields): (Vec<_>, Vec<_>) = fields.into_iter().partition(is_identity);
        let ids: Vec<_> = fields.iter().chain(&partition_fields).map(|field| field.id).collect();
        let outline = Outline {
            format: TableFormat::Iceberg,
            fields,
            partition_fields,
            partition_keys,
            counted_columns: schema.leaves(),
            version: snapshot.map(|snapshot| Version { id: Some(snapshot.snapshot_id), millis: snapshot.timestamp_ms }),
            is_remote: manifests.first().is_some_and(|manifest| path::is_remote(&table.location(&manifest.path))),
            properties: metadata.text_properties(),
            notes,
            naming: Naming::by_id(metadata.name_mapping()?).into(),
            storage: table.storage.clone(),
        };
        let specs = Specs::new(metadata, &named_fields);
        Ok(Self {
            table,
            outline,
            slots: Slots::new(ids.into_iter()),
            named_fields: named_fields.into(),
            specs,
            manifests,
        })
    }

    pub(crate) fn values_between_bounds(&self, field: &Field, enough: usize) -> Result<Vec<Scalar<'static>>> {
        values_between_bounds(&self.table, &self.manifests, field, enough)
    }

    /// In an object store, small manifests need more requests in flight than large ones to use the bandwidth.
    fn threads(&self, positions: impl ExactSizeIterator<Item = usize>) -> usize {
        let count = positions.len() as u64;
        let average = positions.map(|position| self.manifests[position].length / count).fold(1, u64::saturating_add);
        if self.outline.is_remote { (BYTES_IN_FLIGHT / average).clamp(16, 192) as usize } else { cores() }
    }

    pub(crate) fn read_deletes(
        &self,
        positions: &[usize],
        index: &mut DeleteIndex,
        visit: &(dyn Fn(usize, &dyn Partition) + Sync),
        progress: &Meter,
        abandoned: &Abandoned,
    ) -> Result<()> {
        let index = Mutex::new(index);
        let slots = Slots::new([FILE_PATH_ID].into_iter());
        let read = |reader: &mut ManifestReader, position: &usize| {
            abandoned.check()?;
            let manifest = &self.manifests[*position];
            let spec = self.specs.get(manifest.spec_id)?;
            let entries = reader.read(manifest, Share::ALL, |entry| {
                visit(*position, &EntryPartition { entry, spec });
                index.lock().add(entry, spec)
            })?;
            self.table.check_entries(manifest, entries)?;
            progress.advance();
            Ok(())
        };
        progress.expect(positions.len());
        let threads = self.threads(positions.iter().copied());
        for_each_on_demand(positions.iter(), threads, || ManifestReader::new(&self.table, &slots), read)
    }

    /// Cuts the large manifests among `parts` into shares, so that all `threads` have work. Each share comes with the
    /// index of its manifest in `parts`.
    fn shares(&self, parts: &[(usize, usize)], threads: usize) -> Vec<(usize, Share)> {
        let lengths = || parts.iter().map(|(_, position)| self.manifests[*position].length);
        let bytes_each = lengths().map(|length| length / threads as u64).fold(0, u64::saturating_add);
        let mut shares = Vec::new();
        for (index, length) in lengths().enumerate() {
            // Each share reads the whole file, which is cheap only on a local disk.
            let of = if self.outline.is_remote { 1 } else { length.div_ceil(bytes_each.max(MIN_SHARE_BYTES)).max(1) };
            shares.extend((0..of as usize).map(|first| (index, Share { first, of: of as usize })));
        }
        shares
    }

    pub(crate) fn read(
        &self,
        parts: &[(usize, usize)],
        index: &DeleteIndex,
        sink: &impl Sink,
        progress: &Meter,
    ) -> Result<()> {
        let threads = self.threads(parts.iter().map(|(_, position)| *position));
        let shares = self.shares(parts, threads);
        progress.expect(shares.len());
        let Outline { fields, naming, .. } = &self.outline;
        let context = &EntryContext {
            table: &self.table,
            fields,
            kinds: fields.iter().map(|field| field.kind).collect(),
            slots: &self.slots,
            index,
            deletes: DeleteReader::new(self.table.clone(), self.named_fields.clone(), naming.clone()).into(),
        };
        let entry_counts: Vec<_> = parts.iter().map(|_| AtomicU64::new(0)).collect();
        let start = || (ManifestReader::new(&self.table, &self.slots), sink.worker(threads));
        for_each_on_demand(shares.into_iter(), threads, start, |(reader, worker), (part, share)| {
            let (tag, position) = parts[part];
            let manifest = &self.manifests[position];
            let spec = self.specs.get(manifest.spec_id)?;
            let entries = reader.read(manifest, share, |entry| match entry.content {
                CONTENT_DATA => worker.take(tag, &DataEntry { context, listed: EntryPartition { entry, spec } }),
                _ => Err(Error::invalid(format!("a data manifest lists the delete file {}", entry.path()))),
            })?;
            entry_counts[part].fetch_add(entries, Ordering::Relaxed);
            progress.advance();
            Ok(())
        })?;
        let manifests = parts.iter().map(|(_, position)| &self.manifests[*position]);
        let found = manifests.zip(entry_counts.into_iter().map(AtomicU64::into_inner));
        let mut doubtful = found.filter(|(manifest, entries)| manifest.live_files != Some(*entries));
        doubtful.try_for_each(|(manifest, entries)| self.table.check_entries(manifest, entries))
    }
}

impl Lister for IcebergListing {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn part_count(&self) -> usize {
        self.manifests.len()
    }

    fn part(&self, position: usize) -> Part {
        self.manifests[position].part()
    }

    fn sample_values(&self, field: &Field, enough: usize) -> Result<Vec<Scalar<'static>>> {
        sample_values(&self.table, &self.manifests, field, enough)
    }

    fn open(&self, file: &StoredFile) -> Result<Opened> {
        let parquet = self.outline.open_parquet(&file.location)?;
        Ok(if parquet.has_field_ids() {
            Opened::Parquet(parquet)
        } else {
            Opened::Unreadable(Unreadable::UnknownColumns)
        })
    }
}

/// The keys of the current partition spec. `fields` are those of the current schema.
fn partition_keys(metadata: &Metadata, fields: &[Field]) -> Result<Vec<PartitionKey>> {
    let keys = metadata.current_spec()?.fields.iter().filter_map(|key| {
        Some(PartitionKey {
            name: key.name.clone(),
            field: fields.iter().find(|field| Some(field.id) == key.source_id)?.clone(),
            is_identity: key.transform == Transform::Identity,
            grain: transform_grain(key.transform),
        })
    });
    Ok(keys.collect())
}

/// The columns that any partition spec names or, if the table `has_deletes`, all that it has ever had.
fn named_fields(metadata: &Metadata, current: &[Field], has_deletes: bool) -> Result<HashMap<i32, Field>> {
    let key_ids = || metadata.partition_specs.iter().flat_map(|spec| &spec.fields).filter_map(|key| key.source_id);
    let is_named = |field: &Field| has_deletes || key_ids().any(|id| id == field.id);
    let mut named: HashMap<_, _> =
        current.iter().filter(|field| is_named(field)).map(|field| (field.id, field.clone())).collect();
    if has_deletes || key_ids().any(|id| !named.contains_key(&id)) {
        for schema in metadata.schemas.iter().rev() {
            for field in schema.fields()?.into_iter().filter(is_named) {
                named.entry(field.id).or_insert(field);
            }
        }
    }
    Ok(named)
}
