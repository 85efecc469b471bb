//! The live files of a Delta table, as the scanner reads them.
//!
//! Their statistics are most of the log, and too much to hold. So one replay without them finds what has changed, and
//! another streams them until it has met every file that is needed.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use delta_kernel::KernelError;
use delta_kernel::actions::deletion_vector::DeletionVectorDescriptor;
use delta_kernel::scan::StatsOptions;
use foldhash::HashMap;
use roaring::RoaringTreemap;
use stats_core::{Error, Result, Scalar};
use stats_lake::field::Field;
use stats_lake::figures::Figures;
use stats_lake::parquet::Naming;
use stats_lake::storage::path;
use stats_lake::work::{Abandoned, cores, for_each, without_panic};

use super::log::Added;
use super::stats::{Stats, StatsReader};
use super::{DeltaTable, classify, reading_log, schema};
use crate::Format;
use crate::named::NamedSchema;
use crate::partitioned::{Groups, PartitionedFile, timeline};
use crate::scan::{
    Cause, Deletes, Entry, Group, Listing, Outline, Placement, Plan, ScanRequest, Sink, StoredFile, Version, Worker,
};
use crate::timeline::Timeline;

const INDEXED_COLUMNS: &str = "delta.dataSkippingNumIndexedCols";
const STATS_COLUMNS: &str = "delta.dataSkippingStatsColumns";
const PREFIX_LENGTH: &str = "delta.dataSkippingStringPrefixLength";
/// The default of both numbers.
const DEFAULT_LIMIT: usize = 32;

pub(super) struct DeltaListing {
    table: Arc<DeltaTable>,
    plan: Plan,
    stats: StatsReader,
    /// The physical names of the partition columns.
    keys: Vec<String>,
    /// Of every live file.
    identities: Vec<u64>,
    groups: Groups,
}

impl DeltaListing {
    pub(super) fn new(table: Arc<DeltaTable>, request: &ScanRequest, abandoned: &Abandoned) -> Result<Self> {
        let (configuration, columns) = (table.snapshot.table_configuration(), table.snapshot.schema());
        let (mode, keys) = (configuration.column_mapping_mode(), configuration.metadata().partition_columns());
        let is_key = |name: &str| keys.iter().any(|key| key.to_lowercase() == name.to_lowercase());
        let (keys, others): (Vec<_>, Vec<_>) = columns.fields().partition(|field| is_key(field.name()));
        let physical: Vec<_> = keys.iter().map(|key| key.physical_name(mode).to_owned()).collect();
        let mut files = Vec::new();
        for batch in table.replay(&physical, StatsOptions::none())? {
            abandoned.check()?;
            files.extend(batch?.into_iter().map(|added| added.file));
        }

        let named: Vec<_> = keys.iter().chain(&others).map(|field| schema::column(field, mode)).collect();
        let NamedSchema { fields: mut partition_fields, mapping } = NamedSchema::of(&named);
        let fields = partition_fields.split_off(keys.len());
        let millis = reading_log(&table.folder, || match table.snapshot.get_timestamp(&*table.engine) {
            // Nothing but a checkpoint is left of the log.
            Err(KernelError::MissingVersion(_)) => Ok(files.iter().map(|file| file.modified_millis).max().unwrap_or(0)),
            found => found.map_err(classify),
        })?;
        let outline = Outline {
            timeline: timeline(&fields, &partition_fields, &files, request)?,
            fields,
            partition_fields,
            naming: Naming::by_name(mapping).into(),
            storage: table.storage.clone(),
            is_remote: path::is_remote(&table.folder),
            has_metadata: true,
            version: Some(Version { id: table.snapshot.version().try_into().ok(), millis }),
            settings: String::new(),
            notes: Vec::new(),
        };
        let plan = Plan::new(outline, request);
        let stats = StatsReader::new(others.into_iter(), mode, table.limit(PREFIX_LENGTH));
        let identities = files.iter().map(|file| file.identity).collect();
        Ok(Self { groups: Groups::of(&files, &plan), table, plan, stats, keys: physical, identities })
    }

    fn stats_advice(&self, column: &str) -> String {
        let columns = self.plan.fields.len();
        match self.table.property(STATS_COLUMNS) {
            Some(_) => format!("New files have them for the columns in the table property {STATS_COLUMNS}."),
            None if columns > self.table.limit(INDEXED_COLUMNS) => {
                format!("With the table property {INDEXED_COLUMNS}={columns}, new files would have most of them.")
            }
            None => format!(
                "The files predate {column}, or it is a boolean, a binary, a long decimal or a float with a NaN, for \
                 which writers keep no usable minimum and maximum."
            ),
        }
    }
}

impl DeltaTable {
    fn property(&self, name: &str) -> Option<&String> {
        self.snapshot.metadata_configuration().get(name)
    }

    /// A property that limits what writers record, where -1 is no limit.
    fn limit(&self, name: &str) -> usize {
        self.property(name).map_or(DEFAULT_LIMIT, |limit| limit.parse().unwrap_or(usize::MAX))
    }
}

impl Listing for DeltaListing {
    type DeleteIndex = ();

    fn plan(&self) -> &Plan {
        &self.plan
    }

    fn groups(&self) -> &[Group] {
        &self.groups.all
    }

    fn read(&self, groups: &[usize], (): &(), sink: &impl Sink) -> Result<()> {
        let members = self.groups.members(groups).flat_map(|(task, files)| files.iter().map(move |file| (file, task)));
        let tasks: HashMap<_, _> = members.map(|(file, task)| (self.identities[*file], task)).collect();
        if tasks.is_empty() {
            return Ok(());
        }
        let (mut batches, left) =
            (self.table.replay(&self.keys, StatsOptions::json_only())?, &AtomicUsize::new(tasks.len()));
        let needed = std::iter::from_fn(|| {
            let batch = (left.load(Ordering::Relaxed) > 0).then(|| batches.next())??;
            Some(batch.map(|files| {
                let needed: Vec<_> =
                    files.into_iter().filter_map(|f| Some((*tasks.get(&f.file.identity)?, f))).collect();
                left.fetch_sub(needed.len(), Ordering::Relaxed);
                needed
            }))
        });
        self.plan.progress.expect(tasks.len());
        let start = || sink.worker(cores());
        for_each(needed, cores(), start, |worker, batch| {
            let mut batch = batch?;
            // A worker sums only so many periods at a time.
            batch.sort_by_key(|(task, _)| *task);
            batch.iter().try_for_each(|(task, Added { file, stats, vector })| {
                let stats = self.stats.read(stats.as_deref(), vector.is_some());
                self.plan.progress.advance();
                worker.take(*task, &DeltaEntry { listing: self, file, stats, vector: vector.as_deref() })
            })
        })?;
        match left.load(Ordering::Relaxed) {
            0 => Ok(()),
            _ => Err(Error::unavailable(format!("the Delta log of {} changed while it was read", self.table.folder))),
        }
    }

    fn format(&self, _groups_read: usize) -> Format {
        Format::Delta { live_files: self.identities.len() }
    }

    fn explain(&self, cause: Cause, files: &str, column: &str) -> Option<String> {
        Some(match cause {
            Cause::MissingMetrics => format!(
                "The log lacks statistics of {column} or other columns for {files}. {}",
                self.stats_advice(column)
            ),
            Cause::Collections => format!(
                "The log has no sure count of the nulls of an array, map or variant, such as {column} in {files}. No \
                 table property changes that; a NOT NULL column needs no count."
            ),
            Cause::Deletes => format!(
                "Deletion vectors apply to {files}. REORG TABLE … APPLY (PURGE) removes them; the table property \
                 delta.enableDeletionVectors=false avoids new ones."
            ),
            Cause::NoTimePartition => format!(
                "Only the rows can tell the periods of {files} not partitioned by {column}. Partitioning or \
                 clustering the table by that column ends that."
            ),
            _ => return None,
        })
    }
}

struct DeltaEntry<'a> {
    listing: &'a DeltaListing,
    file: &'a PartitionedFile,
    vector: Option<&'a DeletionVectorDescriptor>,
    stats: Stats<'a>,
}

impl Entry for DeltaEntry<'_> {
    fn placement(&self, timeline: &Timeline) -> Placement {
        self.file.placement(&self.listing.plan.partition_fields, timeline)
    }

    fn identity(&self) -> u64 {
        self.file.identity
    }

    fn sequence_number(&self) -> i64 {
        self.file.modified_millis
    }

    fn file(&self) -> StoredFile {
        self.file.stored(&self.listing.plan.partition_fields, self.listing.table.location_of(self.file))
    }

    fn rows(&self) -> Option<u64> {
        self.stats.rows
    }

    fn deletes(&self) -> Option<Box<dyn Deletes>> {
        let (descriptor, table) = (self.vector?.clone(), self.listing.table.clone());
        Some(Box::new(Vector { data_file: table.location_of(self.file), table, descriptor }))
    }

    fn figures(&self, column: usize, rows: u64) -> Figures {
        self.stats.figures(column, &self.listing.plan.fields[column], rows)
    }

    fn bounds(&self, field: &Field) -> Option<[Scalar<'_>; 2]> {
        let column = self.listing.plan.fields.iter().position(|other| other.id == field.id)?;
        self.stats.nulls(column, field, self.stats.rows?).filter(|nulls| *nulls == 0)?;
        Some(self.stats.bounds(column, field)?.map(|(bound, _)| bound))
    }
}

/// The deletion vector of one data file.
struct Vector {
    table: Arc<DeltaTable>,
    descriptor: DeletionVectorDescriptor,
    data_file: String,
}

impl Deletes for Vector {
    /// The file's identity has it already.
    fn fingerprint(&self) -> u64 {
        0
    }

    fn stated_count(&self) -> Option<u64> {
        self.descriptor.cardinality.try_into().ok()
    }

    fn positions(&self) -> Result<RoaringTreemap> {
        let DeltaTable { engine, snapshot, .. } = &*self.table;
        let read = || self.descriptor.read(engine.storage_handler(), snapshot.table_root()).map_err(classify);
        let context =
            |error: Error| error.context(format_args!("cannot read the deletion vector of {}", self.data_file));
        // The kernel has another release of the bitmap library.
        Ok(without_panic(read).map_err(context)?.iter().collect())
    }
}
