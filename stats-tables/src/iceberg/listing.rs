//! The manifests of the current snapshot, as the scanner reads them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;
use parking_lot::Mutex;
use stats_core::{Error, Result};
use stats_lake::field::Field;
use stats_lake::parquet::Naming;
use stats_lake::storage::path;
use stats_lake::work::{Abandoned, cores, for_each};

use super::delete_content::DeleteReader;
use super::delete_index::{DeleteIndex, FILE_PATH_ID};
use super::entry::DataEntry;
use super::manifest::{CONTENT_DATA, ManifestReader};
use super::manifest_list::ManifestFile;
use super::metadata::{NAME_MAPPING, Transform};
use super::metrics::Slots;
use super::partition::Specs;
use super::{IcebergTable, advice};
use crate::Format;
use crate::avro::Share;
use crate::scan::{
    Cause, Group, Listing, LiveFile, Opened, Outline, Placement, Plan, Reach, ScanRequest, Selection, Sink, Version,
    Worker,
};

/// About how many bytes of manifests are being downloaded at once.
const BYTES_IN_FLIGHT: u64 = 24 << 20;

pub(super) struct Manifests {
    pub(super) table: Arc<IcebergTable>,
    pub(super) plan: Plan,
    /// The monitored columns, then the time columns that are not among them.
    pub(super) slots: Slots,
    /// Every column that deletes or partition specs may name, also if it was dropped.
    all_fields: Arc<HashMap<i32, Field>>,
    specs: Specs,
    files: Vec<ManifestFile>,
    groups: Vec<Group>,
}

impl Manifests {
    pub(super) fn new(table: Arc<IcebergTable>, request: &ScanRequest) -> Result<Self> {
        let (metadata, mut notes) = (&table.metadata, Vec::new());
        let snapshot = metadata.current_snapshot();
        let files = snapshot.map(|snapshot| table.manifests(snapshot, &mut notes)).transpose()?.unwrap_or_default();
        let fields = metadata.current_schema()?.fields()?;
        let timeline = table.timeline(&fields, &files, request)?;

        let keys = || metadata.partition_specs.iter().flat_map(|spec| &spec.fields).filter_map(|key| key.source_id);
        let has_deletes = files.iter().any(|manifest| manifest.has_deletes);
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
        let is_identity = |field: &Field| identities.contains(&Some(field.id));
        let (partition_fields, fields): (Vec<_>, Vec<_>) = fields.into_iter().partition(is_identity);
        let time_only = timeline.iter().flat_map(|timeline| &timeline.fields).filter(|field| is_identity(field));
        let ids: Vec<_> = fields.iter().chain(time_only).map(|field| field.id).collect();

        let specs = Specs::new(metadata, &all_fields, timeline.as_ref());
        let outline = Outline {
            fields,
            partition_fields,
            timeline,
            naming: Naming::by_id(metadata.name_mapping()?).into(),
            storage: table.storage.clone(),
            is_remote: files.first().is_some_and(|manifest| path::is_remote(&table.location(&manifest.path))),
            has_metadata: true,
            version: snapshot.map(|snapshot| Version { id: Some(snapshot.snapshot_id), millis: snapshot.timestamp_ms }),
            settings: metadata.property(NAME_MAPPING).unwrap_or_default().to_owned(),
            notes,
        };
        let (plan, slots) = (Plan::new(outline, request), Slots::new(ids.into_iter()));
        let groups = files.iter().map(ManifestFile::group).collect();
        Ok(Self { table, plan, slots, all_fields: all_fields.into(), specs, files, groups })
    }

    /// In an object store, small manifests need more requests in flight than large ones to use the bandwidth.
    fn threads(&self, positions: &[usize]) -> usize {
        let lengths = positions.iter().map(|position| self.files[*position].length / positions.len() as u64);
        let average = lengths.fold(1, u64::saturating_add);
        if self.plan.is_remote { (BYTES_IN_FLIGHT / average).clamp(16, 192) as usize } else { cores() }
    }

    /// The positions of the delete manifests, or of the data manifests.
    fn positions(&self, of_deletes: bool) -> impl Iterator<Item = usize> {
        (0..self.files.len()).filter(move |position| self.files[*position].has_deletes == of_deletes)
    }

    /// Adds the files of the delete manifests at `positions` to `index`, and returns the reach of each.
    fn index_deletes(
        &self,
        positions: &[usize],
        index: &Mutex<DeleteIndex>,
        abandoned: &Abandoned,
    ) -> Result<Vec<(usize, Reach)>> {
        let (found, slots) = (Mutex::new(Vec::new()), Slots::new([FILE_PATH_ID].into_iter()));
        let read = |reader: &mut ManifestReader, position: &usize| {
            abandoned.check()?;
            let (manifest, mut reach) = (&self.files[*position], Reach::default());
            let spec = self.specs.get(manifest.spec_id)?;
            let entries = reader.read(manifest, Share::ALL, |entry| {
                match self.plan.placement(|timeline| spec.place(entry, timeline)) {
                    Placement::At(moment) => reach.include(moment),
                    Placement::ByRows => reach.deletes_anywhere = true,
                    Placement::Undated(_) => {}
                }
                index.lock().add(entry, spec)
            })?;
            self.table.check_entries(manifest, entries)?;
            found.lock().push((*position, reach));
            self.plan.progress.advance();
            Ok(())
        };
        self.plan.progress.expect(positions.len());
        for_each(positions.iter(), self.threads(positions), || ManifestReader::new(&self.table, &slots), read)?;
        Ok(std::mem::take(&mut found.lock()))
    }
}

impl Listing for Manifests {
    type DeleteIndex = DeleteIndex;

    fn plan(&self) -> &Plan {
        &self.plan
    }

    fn groups(&self) -> &[Group] {
        &self.groups
    }

    fn read_deletes(
        &self,
        reaches: &mut [Option<Reach>],
        selection: &mut Selection,
        abandoned: &Abandoned,
    ) -> Result<(DeleteIndex, usize)> {
        let index = Mutex::default();
        let (new, mut old): (Vec<_>, Vec<_>) = self.positions(true).partition(|position| reaches[*position].is_none());
        for (position, reach) in self.index_deletes(&new, &index, abandoned)? {
            selection.invalidate(&reach);
            reaches[position] = Some(reach);
        }
        let new_data = self.positions(false).filter(|position| reaches[*position].is_none());
        let oldest_new = new_data.map(|position| self.files[position].min_sequence_number).min();
        old.retain(|position| {
            oldest_new.is_some_and(|oldest| self.files[*position].sequence_number >= oldest)
                || reaches[*position].as_ref().is_some_and(|reach| selection.needs(reach))
        });
        self.index_deletes(&old, &index, abandoned)?;
        Ok((std::mem::take(&mut index.lock()), new.len() + old.len()))
    }

    fn read(&self, groups: &[usize], index: &DeleteIndex, sink: &impl Sink) -> Result<()> {
        let (plan, threads) = (&self.plan, self.threads(groups));
        let manifests = || groups.iter().map(|position| &self.files[*position]);
        let bytes_each = manifests().map(|manifest| manifest.length / threads as u64).fold(0, u64::saturating_add);
        let mut shares = Vec::new();
        for (task, manifest) in manifests().enumerate() {
            // Each share reads the whole file, which is cheap only on a local disk.
            let of = if plan.is_remote { 1 } else { manifest.length.div_ceil(bytes_each.max(1 << 20)).max(1) as usize };
            shares.extend((0..of).map(|first| (task, Share { first, of })));
        }
        plan.progress.expect(shares.len());
        let deletes = &Arc::new(DeleteReader::new(self.table.clone(), self.all_fields.clone(), plan.naming.clone()));
        let counts: Vec<_> = groups.iter().map(|_| AtomicU64::new(0)).collect();
        let start = || (ManifestReader::new(&self.table, &self.slots), sink.worker(threads));
        for_each(shares.into_iter(), threads, start, |(reader, worker), (task, share)| {
            let manifest = &self.files[groups[task]];
            let spec = self.specs.get(manifest.spec_id)?;
            let entries = reader.read(manifest, share, |entry| match entry.content {
                CONTENT_DATA => worker.take(task, &DataEntry { manifests: self, entry, spec, index, deletes }),
                _ => Err(Error::invalid(format!("a data manifest lists the delete file {}", entry.path()))),
            })?;
            counts[task].fetch_add(entries, Ordering::Relaxed);
            plan.progress.advance();
            Ok(())
        })?;
        let found = manifests().zip(counts.into_iter().map(AtomicU64::into_inner));
        let mut doubtful = found.filter(|(manifest, entries)| manifest.live_files != Some(*entries));
        doubtful.try_for_each(|(manifest, entries)| self.table.check_entries(manifest, entries))
    }

    fn open(&self, file: &LiveFile) -> Result<Opened> {
        let parquet = self.plan.open(file)?;
        Ok(if parquet.has_field_ids() { Opened::Parquet(parquet) } else { Opened::Unreadable(Cause::UnknownColumns) })
    }

    fn format(&self, manifests_read: usize) -> Format {
        Format::Iceberg { manifests: self.files.len(), manifests_read }
    }

    fn explain(&self, cause: Cause, files: &str, column: &str) -> Option<String> {
        advice::explain(&self.table.metadata, cause, files, column)
    }
}
