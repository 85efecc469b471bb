use std::fmt;
use std::sync::Arc;

use kvstore_api::KVStore;
use serde::Serialize;
use stats_core::wording::counted;
use stats_core::{Error, Result, TableStats, Update, WriteReport, Writer};
use stats_lake::storage::{Properties, Storage, path};
use stats_lake::work::detached;

use crate::profile::{self, ProfileOptions, ProfileReport};
use crate::scan::{Scan, ScanRequest, TableFormat};
use crate::{Catalog, Depth, ScanOptions, ScanReport, locate};

/// A table as it was when it was opened. Dropping the future of any operation stops its work.
#[derive(Clone)]
pub struct Table {
    pub(crate) format: Arc<dyn TableFormat>,
    pub(crate) name: String,
    /// Its folder, or its catalog and its name there.
    pub(crate) origin: String,
}

/// A table's statistics, and how they were found.
#[derive(Clone, Debug, Serialize)]
pub struct Inspection {
    /// Every period, with ranges.
    #[serde(flatten)]
    pub stats: TableStats,
    /// How they were found.
    pub scan: ScanReport,
}

/// How to compute and store a table's statistics.
#[derive(Clone, Debug, Default)]
pub struct CollectOptions {
    /// The name to store them under, in place of [`Table::name`].
    pub name: Option<String>,
    /// Whether to take the name from another table that has it. That table's statistics are set aside.
    pub replace: bool,
    /// How to compute them.
    pub scan: ScanOptions,
    /// Also profile the columns of the periods that are new or changed.
    pub profile: Option<ProfileOptions>,
}

/// What a collection did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Collection {
    /// The name that the statistics are stored under.
    pub name: String,
    /// The number of monitored columns.
    pub columns: usize,
    /// What was read.
    pub scan: ScanReport,
    /// What was written, and what could not be.
    pub periods: WriteReport,
    /// What was profiled, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<ProfileReport>,
}

impl Table {
    /// Opens the folder of an Iceberg table, a Delta table or some Parquet files, or an Iceberg metadata file: a path,
    /// or a `file://`, `s3://` or `gs://` URL.
    pub async fn open(location: &str) -> Result<Self> {
        let (storage, location) = (Storage::new(Properties::new()), location.to_owned());
        let (format, origin) = detached(move |_| locate::open(storage.into(), &location)).await?;
        Ok(Self { format, name: path::split(&origin).1.to_owned(), origin })
    }

    /// Opens `table` as a name in the [`Catalog`] at the URL `catalog`, or without one as a location.
    pub async fn open_in(catalog: Option<&str>, table: &str) -> Result<Self> {
        match catalog {
            Some(url) => Catalog::connect(url).await?.table(table).await,
            None => Self::open(table).await,
        }
    }

    /// Its name in its catalog, or else the name of its folder.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Computes the statistics of every period.
    pub async fn inspect(&self, options: &ScanOptions) -> Result<Inspection> {
        let (table, options) = (self.format.clone(), options.clone());
        let request = ScanRequest { options, window: i64::MIN..=i64::MAX, checkpoint: None, had_no_time_column: false };
        let Scan { columns, periods, report, .. } = detached(move |abandoned| table.scan(&request, abandoned)).await?;
        let periods = periods.into_iter().map(|(period, _)| period).collect();
        Ok(Inspection { stats: TableStats { name: self.name.clone(), columns, periods, record: None }, scan: report })
    }

    /// Computes what has changed since the last collection, and stores it. If the table cannot be read, the store is
    /// left as it was.
    pub async fn collect(&self, store: &dyn KVStore, options: &CollectOptions) -> Result<Collection> {
        if options.profile.is_some() && options.scan.depth == Depth::Metadata {
            return Err(Error::invalid("profiles are made from the rows, so they do not go with --metadata-only"));
        }
        let name = options.name.as_ref().unwrap_or(&self.name);
        let (table, origin) = (self.format.clone(), self.origin.clone());
        let writer =
            Writer::open(store, name, detached(move |_| table.describe(origin)).await?, options.replace).await?;
        let request = ScanRequest {
            options: options.scan.clone(),
            window: writer.window(),
            checkpoint: writer.checkpoint(),
            had_no_time_column: writer.record().is_some_and(|record| record.time_column.is_none()),
        };
        let (table, recorded) = (self.format.clone(), writer.record().and_then(|record| record.schema_id));
        let (schemas, scan) = detached(move |abandoned| {
            let scan = table.clone().scan(&request, abandoned)?;
            Ok((table.schema_versions(recorded, &scan)?, scan))
        })
        .await?;

        let Scan { columns, periods: found, other_periods, checkpoint, report, contents } = scan;
        let mut periods = Vec::with_capacity(found.len());
        for (mut period, base) in found {
            if let Some(start) = base {
                period.merge(&writer.stored_period(start, &columns)?);
            }
            periods.push(period);
        }
        let (count, ScanReport { snapshot_id, time_column, grain, .. }) = (columns.len(), report.clone());
        let update = Update { columns, schemas, snapshot_id, time_column, grain, periods, other_periods, checkpoint };
        let earlier = writer.record().filter(|_| options.profile.is_some()).cloned().unwrap_or_default();
        let periods = writer.commit(update).await?;
        let profile = profile::collect(store, name, contents.into(), &earlier, options.profile.as_ref()).await?;
        Ok(Collection { name: name.clone(), columns: count, scan: report, periods, profile })
    }
}

impl Collection {
    /// What a user should know: periods that were not stored and what to do about them, then the scan's notes.
    pub fn notes(&self) -> Vec<String> {
        let WriteReport { too_old, too_far_ahead, replaced, .. } = &self.periods;
        let (before_1970, too_old): (Vec<i64>, Vec<i64>) = too_old.iter().partition(|start| **start < 0);
        let lengthen = "older than the store's retention. To keep them, lengthen it with `featwatch store set \
                        --retention` and collect again";
        let wait = "more than 31 days ahead. Check the table's dates; a later collection stores those that are due";
        let unstored = [
            (&too_old, lengthen),
            (&before_1970, "dated before 1970, which no store can keep. `featwatch inspect` shows them"),
            (too_far_ahead, wait),
        ];
        let label = |start: &i64| self.scan.grain.label(*start);
        let unstored = unstored.into_iter().filter_map(|(starts, why)| match &starts[..] {
            [] => None,
            [only] => Some(format!("Not stored: 1 period ({}) {why}.", label(only))),
            [first, .., last] => {
                Some(format!("Not stored: {} periods ({} to {}) {why}.", starts.len(), label(first), label(last)))
            }
        });
        let replaced = replaced.map(|number| {
            format!(
                "Another table had this name. Its statistics were set aside: `featwatch show {} --replaced {number}`.",
                self.name
            )
        });
        let found = self.scan.notes.iter().chain(self.profile.iter().flat_map(|profile| &profile.notes));
        replaced.into_iter().chain(unstored).chain(found.cloned()).collect()
    }
}

/// One line for a log.
impl fmt::Display for Collection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let WriteReport { written, unchanged, dropped, regrained, too_old, too_far_ahead, .. } = &self.periods;
        write!(f, "{}: {} written", self.name, counted(written.len(), "period"))?;
        let others = [
            (*unchanged, "unchanged"),
            (dropped.len(), "marked as dropped"),
            (regrained.len(), "of another grain deleted"),
            (too_old.len() + too_far_ahead.len(), "not stored"),
        ];
        others.iter().filter(|(count, _)| *count > 0).try_for_each(|(count, what)| write!(f, ", {count} {what}"))?;
        write!(f, ". {}", self.scan)?;
        self.profile.iter().try_for_each(|profile| write!(f, " {profile}"))
    }
}

/// Leaves out the storage settings, which may hold credentials.
impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table").field("name", &self.name).field("origin", &self.origin).finish_non_exhaustive()
    }
}
