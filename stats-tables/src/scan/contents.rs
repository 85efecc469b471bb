//! The live rows of a scanned table, for whoever needs more of them than their counts.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use parquet::file::metadata::RowGroupMetaData;
use roaring::RoaringTreemap;
use stats_core::{Grain, Result};
use stats_lake::field::Field;
use stats_lake::parquet::{ParquetFile, Source};
use stats_lake::work::Abandoned;

use super::checkpoint::Checkpoint;
use super::live_file::Place;
use super::{Entry, Listing, LiveFile, Opened, Placement, Plan, Selection, Sink, Worker};
use crate::options::Meter;
use crate::scan::Placer;
use crate::timeline::Timeline;

/// The periods of a table, and the way to their files.
pub(crate) struct Contents {
    pub(crate) grain: Grain,
    /// Those with rows within the scan's window, oldest first.
    pub(crate) periods: Vec<LivePeriod>,
    listing: Arc<dyn AnyListing>,
    checkpoint: Checkpoint,
    /// Whether the scan could place every file.
    is_certain: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LivePeriod {
    /// The timestamp that its counts are stored under.
    pub(crate) start: i64,
    /// Changes with its files, their deletes and the time column, but not with the other columns.
    pub(crate) fingerprint: u64,
}

/// A data file whose footer and deletes have been read.
pub(crate) struct OpenFile {
    pub(crate) parquet: ParquetFile,
    /// Of each of [`Contents::fields`].
    pub(crate) sources: Vec<Source>,
    /// The positions of the rows that are not live.
    pub(crate) deleted: RoaringTreemap,
    /// If its rows must tell their periods.
    times: Option<(Timeline, Vec<Source>)>,
    grain: Grain,
}

impl Contents {
    pub(super) fn new(
        listing: Arc<impl Listing>,
        checkpoint: Checkpoint,
        is_certain: bool,
        grain: Grain,
        periods: Vec<LivePeriod>,
    ) -> Self {
        Self { grain, periods, listing, checkpoint, is_certain }
    }

    pub(super) fn plan(&self) -> &Plan {
        self.listing.shared_plan()
    }

    /// The monitored columns.
    pub(crate) fn fields(&self) -> &[Field] {
        &self.plan().fields
    }

    pub(crate) fn is_remote(&self) -> bool {
        self.plan().is_remote
    }

    pub(crate) fn progress(&self) -> &Meter {
        &self.plan().progress
    }

    /// The live files that may have rows in the periods at `starts`, in no order.
    pub(crate) fn files(&self, starts: &BTreeSet<i64>, abandoned: &Abandoned) -> Result<Vec<LiveFile>> {
        self.listing.gather(&Gathering { contents: self, starts, abandoned, files: Mutex::default() })
    }

    /// `None` if the file is in a form that cannot be read.
    fn open(&self, file: &LiveFile) -> Result<Option<OpenFile>> {
        if !file.stored.is_parquet || !file.has_readable_deletes() {
            return Ok(None);
        }
        let mut deleted = file.deleted_positions()?;
        file.reading(|| {
            let Opened::Parquet(parquet) = self.listing.open_file(file)? else { return Ok(None) };
            file.complete_deletes(&parquet, &mut deleted)?;
            let times = match self.plan().timeline.as_ref().filter(|_| file.period().is_none()) {
                Some(timeline) => Some((timeline.clone(), file.stored.sources(&parquet, &timeline.fields)?)),
                None => None,
            };
            let sources = file.stored.sources(&parquet, self.fields())?;
            Ok(Some(OpenFile { parquet, sources, deleted, times, grain: self.checkpoint.grain }))
        })
    }

    /// As [`Self::open`], naming the file in any error of `read`.
    pub(crate) fn read<T>(&self, file: &LiveFile, read: impl FnOnce(&OpenFile) -> Result<T>) -> Result<Option<T>> {
        self.open(file)?.map(|open| file.reading(|| read(&open))).transpose()
    }
}

impl OpenFile {
    /// For a file without a [`LiveFile::period`], the period of each row of a group, unless it is deleted or undated.
    pub(crate) fn row_periods(&self, positions: Range<u64>, group: &RowGroupMetaData) -> Result<Vec<Option<i64>>> {
        let mut periods = vec![None; (positions.end - positions.start) as usize];
        if let Some((timeline, sources)) = &self.times {
            let placer = Placer { timeline, sources: sources.clone() };
            crate::scan::place_rows(&self.parquet, group, positions.clone(), &placer, |row, moment| {
                let is_live = !self.deleted.contains(positions.start + row as u64);
                periods[row] = is_live.then(|| self.grain.floor(moment.millis));
            })?;
        }
        Ok(periods)
    }
}

/// A [`Listing`] of whichever format.
trait AnyListing: Send + Sync {
    fn shared_plan(&self) -> &Plan;

    fn open_file(&self, file: &LiveFile) -> Result<Opened>;

    fn gather(&self, gathering: &Gathering) -> Result<Vec<LiveFile>>;
}

impl<L: Listing> AnyListing for L {
    fn shared_plan(&self) -> &Plan {
        self.plan()
    }

    fn open_file(&self, file: &LiveFile) -> Result<Opened> {
        self.open(file)
    }

    fn gather(&self, gathering: &Gathering) -> Result<Vec<LiveFile>> {
        let Contents { checkpoint, is_certain, .. } = gathering.contents;
        let dirty = gathering.starts.iter().map(|start| self.plan().date(*start, 0)).collect();
        let mut selection =
            Selection { previous: Some(checkpoint), dirty, all_dirty: !is_certain, ..Selection::default() };
        let mut reaches: Vec<_> = checkpoint.groups.iter().map(|(_, reach)| Some(reach.clone())).collect();
        let (deletes, _) = self.read_deletes(&mut reaches, &mut selection, gathering.abandoned)?;
        let groups = self.groups().iter().zip(checkpoint.groups.iter()).enumerate();
        let needed = groups.filter(|(_, (group, (_, reach)))| group.has_data && selection.needs(reach));
        self.read(&needed.map(|(position, _)| position).collect::<Vec<_>>(), &deletes, gathering)?;
        Ok(std::mem::take(&mut gathering.files.lock()))
    }
}

/// Keeps the files of some periods.
struct Gathering<'a> {
    contents: &'a Contents,
    starts: &'a BTreeSet<i64>,
    abandoned: &'a Abandoned,
    files: Mutex<Vec<LiveFile>>,
}

impl Sink for Gathering<'_> {
    fn worker(&self, _threads: usize) -> impl Worker {
        self
    }
}

impl Worker for &Gathering<'_> {
    fn take(&mut self, _task: usize, entry: &impl Entry) -> Result<()> {
        self.abandoned.check()?;
        let (plan, grain) = (self.contents.plan(), self.contents.checkpoint.grain);
        let place = match plan.place(entry) {
            _ if entry.rows() == Some(0) => return Ok(()),
            Placement::Undated(_) => return Ok(()),
            Placement::At(moment) => Place::At(plan.date(grain.floor(moment.millis), plan.hour)),
            Placement::ByRows => {
                let (first, last) = plan.possible_times(entry).into_inner();
                Place::Within(grain.floor(first)..=last)
            }
        };
        if self.starts.range(place.times()).next().is_some() {
            let file = LiveFile::new(entry, place, entry.deletes());
            self.files.lock().push(file);
        }
        Ok(())
    }
}
