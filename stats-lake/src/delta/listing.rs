//! The live files of a Delta table. Each file is one part of the listing.
//!
//! The files' statistics are most of the log, and too much to hold. So the log is replayed twice. The first replay
//! leaves the statistics out and finds the parts. The second streams them until it has met every file that is wanted.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use delta_kernel::KernelError;
use delta_kernel::actions::deletion_vector::DeletionVectorDescriptor;
use delta_kernel::scan::StatsOptions;
use foldhash::{HashMap, HashSet};
use roaring::RoaringTreemap;
use stats_core::cpu::cores;
use stats_core::{Error, Result, Scalar};

use super::error::{classify, reading_log};
use super::log::{AddedFile, DeltaLog, location_of};
use super::schema;
use super::stats::{Stats, StatsReader};
use super::table::DeltaTable;
use crate::field::Field;
use crate::figures::Figures;
use crate::files::{
    Deletes, FileMetadata, Lister, Outline, Part, Partition, PartitionKey, Sink, TableFormat, Version, Worker,
};
use crate::named::NamedSchema;
use crate::parquet::Naming;
use crate::partitioned::{PartitionedFile, TextValues, sample_values};
use crate::progress::Meter;
use crate::storage::path;
use crate::threads::for_each_on_demand;
use crate::work::{Abandoned, without_panic};

/// The table property that says after how many characters writers cut off the bounds of a string.
const PREFIX_LENGTH: &str = "delta.dataSkippingStringPrefixLength";
const DEFAULT_PREFIX_LENGTH: usize = 32;

pub(crate) struct DeltaListing {
    log: Arc<DeltaLog>,
    outline: Outline,
    stats: StatsReader,
    /// The physical names of the partition columns.
    keys: Vec<String>,
    files: Vec<PartitionedFile>,
}

impl DeltaListing {
    pub(crate) fn new(table: &DeltaTable, abandoned: &Abandoned) -> Result<Self> {
        let log = DeltaLog::new(table)?;
        let snapshot = &table.snapshot;
        let columns = snapshot.schema();
        let mode = snapshot.table_configuration().column_mapping_mode();
        let key_names = snapshot.table_configuration().metadata().partition_columns();
        let is_key = |name: &str| key_names.iter().any(|key| key.to_lowercase() == name.to_lowercase());
        let (keys, others): (Vec<_>, Vec<_>) = columns.fields().partition(|field| is_key(field.name()));
        let physical_keys: Vec<_> = keys.iter().map(|key| key.physical_name(mode).to_owned()).collect();
        let files = live_files(&log, &physical_keys, abandoned)?;

        let named: Vec<_> = keys.iter().chain(&others).map(|field| schema::column(field, mode)).collect();
        let NamedSchema { fields: mut partition_fields, mapping } = NamedSchema::of(&named);
        let fields = partition_fields.split_off(keys.len());
        let millis = reading_log(&table.folder, || match snapshot.get_timestamp(&*log.engine) {
            // Nothing but a checkpoint is left of the log.
            Err(KernelError::MissingVersion(_)) => Ok(files.iter().map(|file| file.modified_millis).max().unwrap_or(0)),
            found => found.map_err(classify),
        })?;
        let outline = Outline {
            format: TableFormat::Delta,
            counted_columns: fields.len(),
            fields,
            partition_keys: PartitionKey::identities(&partition_fields),
            partition_fields,
            version: Some(Version { id: snapshot.version().try_into().ok(), millis }),
            is_remote: path::is_remote(&table.folder),
            properties: snapshot.metadata_configuration().clone(),
            notes: Vec::new(),
            naming: Naming::by_name(mapping).into(),
            storage: table.storage.clone(),
        };
        // A length of -1 is no limit.
        let prefix_length = outline
            .property(PREFIX_LENGTH)
            .map_or(DEFAULT_PREFIX_LENGTH, |length| length.parse().unwrap_or(usize::MAX));
        let stats = StatsReader::new(others.into_iter(), mode, prefix_length);
        Ok(Self { log: log.into(), outline, stats, keys: physical_keys, files })
    }

    pub(crate) fn read(&self, parts: &[(usize, usize)], sink: &impl Sink, progress: &Meter) -> Result<()> {
        let tags: HashMap<_, _> = parts.iter().map(|(tag, position)| (self.files[*position].identity, *tag)).collect();
        if tags.is_empty() {
            return Ok(());
        }
        let mut batches = self.log.replay(&self.keys, StatsOptions::json_only())?;
        let unmet = &AtomicUsize::new(tags.len());
        let wanted = std::iter::from_fn(|| {
            let batch = (unmet.load(Ordering::Relaxed) > 0).then(|| batches.next())??;
            Some(batch.map(|files| {
                let tagged = |added: AddedFile| Some((*tags.get(&added.file.identity)?, added));
                let wanted: Vec<_> = files.into_iter().filter_map(tagged).collect();
                unmet.fetch_sub(wanted.len(), Ordering::Relaxed);
                wanted
            }))
        });
        progress.expect(tags.len());
        let start = || sink.worker(cores());
        for_each_on_demand(wanted, cores(), start, |worker, batch| {
            let mut batch = batch?;
            // A worker is faster when the files of one tag come together.
            batch.sort_by_key(|(tag, _)| *tag);
            batch.iter().try_for_each(|(tag, added)| {
                let stats = self.stats.read(added.stats.as_deref(), added.vector.is_some());
                let metadata = LoggedMetadata { listing: self, added, stats };
                let locate = || location_of(&self.log.folder, &added.path);
                progress.advance();
                worker.take(*tag, &added.file.entry(&self.outline.partition_fields, locate, metadata))
            })
        })?;
        match unmet.load(Ordering::Relaxed) {
            0 => Ok(()),
            _ => Err(Error::unavailable(format!("the Delta log of {} changed while it was read", self.log.folder))),
        }
    }
}

/// The files of one partition share one copy of its values, so that a listing takes few bytes for each file.
fn live_files(log: &DeltaLog, keys: &[String], abandoned: &Abandoned) -> Result<Vec<PartitionedFile>> {
    let mut files = Vec::new();
    let mut partitions = HashSet::<TextValues>::default();
    for batch in log.replay(keys, StatsOptions::none())? {
        abandoned.check()?;
        for AddedFile { mut file, .. } in batch? {
            match partitions.get(&file.values) {
                Some(shared) => file.values = shared.clone(),
                None => _ = partitions.insert(file.values.clone()),
            }
            files.push(file);
        }
    }
    Ok(files)
}

impl Lister for DeltaListing {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn part_count(&self) -> usize {
        self.files.len()
    }

    fn part(&self, position: usize) -> Part {
        self.files[position].part()
    }

    fn with_partition(&self, position: usize, visit: &mut dyn FnMut(&dyn Partition)) {
        visit(&self.files[position].partition(&self.outline.partition_fields));
    }

    fn sample_values(&self, field: &Field, enough: usize) -> Result<Vec<Scalar<'static>>> {
        Ok(sample_values(self.files.iter(), &self.outline.partition_fields, field, enough))
    }
}

/// What the log says about the rows of one file.
struct LoggedMetadata<'a> {
    listing: &'a DeltaListing,
    added: &'a AddedFile,
    stats: Stats<'a>,
}

impl FileMetadata for LoggedMetadata<'_> {
    #[inline]
    fn rows(&self) -> Option<u64> {
        self.stats.rows
    }

    fn deletes(&self) -> Option<Box<dyn Deletes>> {
        let descriptor = self.added.vector.as_deref()?.clone();
        let log = self.listing.log.clone();
        Some(Box::new(DeletionVector { data_file: location_of(&log.folder, &self.added.path), log, descriptor }))
    }

    #[inline]
    fn figures(&self, column: usize, rows: u64) -> Figures {
        self.stats.figures(column, &self.listing.outline.fields[column], rows)
    }

    fn bounds(&self, field: &Field) -> Option<[Scalar<'_>; 2]> {
        let column = self.listing.outline.fields.iter().position(|other| other.id == field.id)?;
        self.stats.nulls(column, field, self.stats.rows?).filter(|nulls| *nulls == 0)?;
        Some(self.stats.bounds(column, field)?.map(|(bound, _)| bound))
    }
}

/// The deletion vector of one data file.
struct DeletionVector {
    log: Arc<DeltaLog>,
    descriptor: DeletionVectorDescriptor,
    data_file: String,
}

impl Deletes for DeletionVector {
    /// The file's identity already changes with its deletion vector.
    fn fingerprint(&self) -> u64 {
        0
    }

    fn stated_count(&self) -> Option<u64> {
        self.descriptor.cardinality.try_into().ok()
    }

    fn positions(&self) -> Result<RoaringTreemap> {
        let DeltaLog { engine, snapshot, .. } = &*self.log;
        let read = || self.descriptor.read(engine.storage_handler(), snapshot.table_root()).map_err(classify);
        let context =
            |error: Error| error.context(format_args!("cannot read the deletion vector of {}", self.data_file));
        // The bitmap is copied because the kernel uses another release of the bitmap library.
        Ok(without_panic(read).map_err(context)?.iter().collect())
    }
}
