//! The live rows of a scanned table, for whoever needs more of them than their counts.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use parquet::file::metadata::RowGroupMetaData;
use stats_core::cpu::cores;
use stats_core::{Grain, Result};
use stats_lake::field::Field;
use stats_lake::files::{Entry, FileMetadata, Sink, StoredFile, Worker};
use stats_lake::parquet::Source;
use stats_lake::progress::Meter;
use stats_lake::work::Abandoned;
use stats_lake::{Listing, LiveRows};

use super::checkpoint::Checkpoint;
use super::groups::Groups;
use super::placed_file::{FileTime, PlacedFile};
use super::placer::{Place, PlacedRows, Placer};
use super::plan::Plan;
use super::selection::Selection;
use crate::timeline::Placement;

/// Threads for each core when files are fetched over a network.
const REMOTE_THREADS: usize = 4;

/// The periods of a table, and the way to their files.
pub(crate) struct Contents {
    pub(crate) grain: Grain,
    /// Those with rows within the scan's window, oldest first.
    pub(crate) periods: Vec<LivePeriod>,
    pub(super) plan: Arc<Plan>,
    pub(super) groups: Arc<Groups>,
    /// What the scan found. It tells which groups touch which periods.
    pub(super) checkpoint: Checkpoint,
    /// Whether the next scan should get the checkpoint.
    pub(super) is_worth_saving: bool,
    /// Whether there are files whose periods the scan could not find.
    pub(crate) has_unplaced_files: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LivePeriod {
    /// The timestamp that its counts are stored under.
    pub(crate) start: i64,
    /// Changes with its files, their deletes and the time column, but not with the other columns.
    pub(crate) fingerprint: u64,
}

/// A data file whose footer and deletes have been read.
pub(crate) struct OpenFile<'a> {
    pub(crate) rows: LiveRows,
    /// Of each of [`Contents::fields`].
    pub(crate) sources: Vec<Source>,
    stored: &'a StoredFile,
    /// There is one if only the rows can tell their periods.
    placer: Option<Placer<'a>>,
}

impl Contents {
    pub(super) fn checkpoint_to_save(&self) -> Option<&Checkpoint> {
        self.is_worth_saving.then_some(&self.checkpoint)
    }

    pub(crate) fn listing(&self) -> &Listing {
        &self.plan.listing
    }

    /// The monitored columns.
    pub(crate) fn fields(&self) -> &[Field] {
        self.plan.fields()
    }

    pub(crate) fn is_remote(&self) -> bool {
        self.plan.is_remote()
    }

    /// How many threads should read whole columns.
    pub(crate) fn reading_threads(&self) -> usize {
        cores() * if self.is_remote() { REMOTE_THREADS } else { 1 }
    }

    /// The columns that place rows in time.
    pub(crate) fn time_fields(&self) -> &[Field] {
        self.plan.timeline.as_ref().map_or(&[], |timeline| &timeline.fields)
    }

    /// Whether data files may be opened, if only for their footers.
    pub(crate) fn opens_files(&self) -> bool {
        self.plan.opens_files()
    }

    pub(crate) fn progress(&self) -> &Meter {
        &self.plan.progress
    }

    /// The live files that may have rows in the periods at `starts`, in no order.
    pub(crate) fn files(&self, starts: &BTreeSet<i64>, abandoned: &Abandoned) -> Result<Vec<PlacedFile>> {
        let files = Mutex::new(Vec::new());
        self.visit_files(starts, false, abandoned, &|file, _| {
            files.lock().push(file);
            Ok(())
        })?;
        Ok(files.into_inner())
    }

    /// Calls `visit` with each of [`Self::files`], from several threads. With `wants_nulls` it also gets the null count of
    /// each column before any deletes, as far as the table's metadata has them.
    pub(crate) fn visit_files(
        &self,
        starts: &BTreeSet<i64>,
        wants_nulls: bool,
        abandoned: &Abandoned,
        visit: VisitFile,
    ) -> Result<()> {
        let Self { plan, groups, checkpoint, .. } = self;
        // These are the files that a scan would read if those periods were dirty.
        let mut selection = Selection {
            previous: Some(checkpoint),
            dirty: starts.iter().map(|start| plan.key(*start)).collect(),
            all_dirty: self.has_unplaced_files,
            ..Selection::default()
        };
        let mut footprints: Vec<_> = checkpoint.groups.iter().map(|(_, known)| Some(known.clone())).collect();
        let (deletes, _) = groups.read_deletes(plan, &[], &mut footprints, &mut selection, abandoned)?;
        let is_needed = |group: &usize| footprints[*group].as_ref().is_some_and(|known| selection.touches_dirty(known));
        let parts = groups.tagged_parts(groups.of_data().filter(is_needed));
        let wanted = FilesOfPeriods { contents: self, starts, wants_nulls, abandoned, visit };
        plan.listing.read(&parts, &deletes, &wanted, &plan.progress)
    }

    /// Opens a file for `read`, and names the file in any error. It is `None` if the file is unfinished or no Parquet.
    pub(crate) fn read<T>(&self, file: &PlacedFile, read: impl FnOnce(&OpenFile) -> Result<T>) -> Result<Option<T>> {
        let Some(rows) = self.listing().open_rows(&file.live)? else { return Ok(None) };
        let stored = &file.live.stored;
        file.live.reading(|| {
            let placer = match self.plan.timeline.as_ref().filter(|_| file.period().is_none()) {
                Some(timeline) => Some(Placer { timeline, sources: stored.sources(&rows.parquet, &timeline.fields)? }),
                None => None,
            };
            let sources = stored.sources(&rows.parquet, self.fields())?;
            read(&OpenFile { rows, sources, stored, placer }).map(Some)
        })
    }

    /// The start of the period that the rows at a `place` of `file` are in.
    pub(crate) fn period_of(&self, file: &PlacedFile, place: Place) -> Option<i64> {
        match place {
            Place::At(moment) => Some(self.checkpoint.grain.floor(moment.millis)),
            Place::Unplaced => file.period(),
            Place::Deleted => None,
        }
    }

    /// The columns that the table is partitioned by as they are, but for those of its time.
    pub(crate) fn dimensions(&self) -> impl Iterator<Item = &Field> {
        let is_time = |field: &Field| self.time_fields().iter().any(|time| time.id == field.id);
        self.listing()
            .outline()
            .partition_fields
            .iter()
            .filter(move |field| self.plan.timeline.is_some() && !is_time(field))
    }
}

impl OpenFile<'_> {
    /// Sorts the rows of a group into the places that [`Contents::period_of`] takes.
    pub(crate) fn place(&self, positions: Range<u64>, group: &RowGroupMetaData) -> Result<PlacedRows> {
        PlacedRows::of(&self.rows, positions, group, self.placer.as_ref())
    }

    /// The sources of any columns, those that the table is partitioned by included.
    pub(crate) fn sources_of(&self, fields: &[Field]) -> Result<Vec<Source>> {
        self.stored.sources(&self.rows.parquet, fields)
    }
}

type VisitFile<'a> = &'a (dyn Fn(PlacedFile, Vec<Option<u64>>) -> Result<()> + Sync);

/// Passes on the files that may have rows in the periods at `starts`.
struct FilesOfPeriods<'a> {
    contents: &'a Contents,
    starts: &'a BTreeSet<i64>,
    wants_nulls: bool,
    abandoned: &'a Abandoned,
    visit: VisitFile<'a>,
}

impl Sink for FilesOfPeriods<'_> {
    fn worker(&self, _threads: usize) -> impl Worker {
        self
    }
}

impl Worker for &FilesOfPeriods<'_> {
    fn take(&mut self, _tag: usize, entry: &impl Entry) -> Result<()> {
        self.abandoned.check()?;
        let plan = &self.contents.plan;
        let grain = self.contents.checkpoint.grain;
        let time = match plan.place(entry) {
            _ if entry.metadata().rows() == Some(0) => return Ok(()),
            Placement::Undated(_) => return Ok(()),
            Placement::At(moment) => FileTime::At(plan.date(grain.floor(moment.millis), plan.hour)),
            Placement::ByRows => {
                let (first, last) = plan.possible_times(entry).into_inner();
                FileTime::Within(grain.floor(first)..=last)
            }
        };
        if self.starts.range(time.range()).next().is_none() {
            return Ok(());
        }
        let metadata = entry.metadata();
        let nulls = |column| metadata.figures(column, metadata.rows()?).nulls;
        let nulls = (0..plan.fields().len()).filter(|_| self.wants_nulls).map(nulls).collect();
        (self.visit)(PlacedFile { live: entry.to_live_file(metadata.deletes()), time }, nulls)
    }
}
