//! The first step: adds up the files' metadata as it streams by, and passes on the files that it cannot settle.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::mpsc::{SyncSender, TrySendError, sync_channel};
use std::thread;

use parking_lot::Mutex;
use stats_core::{Grain, Result, add};
use stats_lake::field::Kind;
use stats_lake::figures::Figures;
use stats_lake::work::{Abandoned, cancelled, file_threads, for_each};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::causes::Causes;
use super::checkpoint::Role;
use super::data_file::DataFile;
use super::live_file::Place;
use super::totals::{Periods, Totals};
use super::{Cause, Deletes, Entry, Listing, LiveFile, Placement, Reach, Selection, Sink, Worker};
use crate::{Depth, Steps};

/// How many unsettled files may wait, unless there are more threads than that.
const QUEUED_FILES: usize = 16;

/// A group of data files to read.
#[derive(Clone, Copy)]
pub(super) struct Task {
    pub(super) group: usize,
    /// Whether the last scan did not know it.
    pub(super) is_new: bool,
}

/// One pass over some groups of data files.
pub(super) struct Fold<'a, L> {
    pub(super) listing: &'a L,
    pub(super) tasks: &'a [Task],
    pub(super) selection: &'a Selection<'a>,
    /// The periods whose figures are wanted. Others are only noticed.
    pub(super) window: RangeInclusive<i64>,
    pub(super) abandoned: &'a Abandoned,
    pub(super) periods: Mutex<Periods>,
    pub(super) findings: Mutex<Findings>,
}

/// Everything but the figures.
#[derive(Default)]
pub(super) struct Findings {
    /// Of each task.
    pub(super) reaches: Vec<Reach>,
    pub(super) fingerprints: BTreeMap<i64, Fingerprint>,
    /// The times that unreadable files without a time partition may have rows in, and the hash of each.
    pub(super) uncertain: Vec<(RangeInclusive<i64>, u64)>,
    /// The groups with a file that is still being written.
    pub(super) unfinished: Vec<usize>,
    pub(super) steps: Steps,
    pub(super) causes: Causes,
}

/// Sums of a hash of each of a period's data files and its deletes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Fingerprint {
    pub(super) all: u64,
    /// Of the files that the last scan may have seen.
    pub(super) old: u64,
}

impl Fingerprint {
    pub(super) fn add(&mut self, other: Self) {
        *self = Self { all: self.all.wrapping_add(other.all), old: self.old.wrapping_add(other.old) };
    }
}

impl<L: Listing> Fold<'_, L> {
    pub(super) fn run(self, deletes: &L::DeleteIndex) -> Result<(Periods, Findings)> {
        let plan = self.listing.plan();
        self.findings.lock().reaches.resize(self.tasks.len(), Reach::default());
        let threads = file_threads(plan.is_remote && plan.opens_files());
        let groups: Vec<_> = self.tasks.iter().map(|task| task.group).collect();
        let (unsettled, receiver) = sync_channel(threads.max(QUEUED_FILES));
        thread::scope(|scope| {
            let files = scope.spawn(|| {
                let totals = || Totals::new(&self.periods, plan.fields.len(), threads);
                for_each(receiver.into_iter(), threads, totals, |totals, file| self.settle(file, totals))
            });
            let listed = self.listing.read(&groups, deletes, &FirstStep { fold: &self, unsettled });
            // A failure there closes the channel, so it is the cause of any here.
            files.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(listed)
        })?;
        Ok((std::mem::take(&mut self.periods.lock()), std::mem::take(&mut self.findings.lock())))
    }

    pub(super) fn wants(&self, start: i64) -> bool {
        // A period of a coarser grain starts no later, so one that is too old here is too old at any grain.
        let may_become_due = || start >= *self.window.start() && Grain::Year.floor(start) <= *self.window.end();
        self.window.contains(&start) || !self.window.is_empty() && may_become_due()
    }

    fn note_causes(&self, entry: &impl Entry, file: &DataFile) {
        let (plan, mut causes) = (self.listing.plan(), BTreeMap::new());
        let lacking = file.open.iter().filter(|(_, figures)| !figures.is_settled(false));
        for (column, _) in lacking.take_while(|_| plan.has_metadata) {
            let field = &plan.fields[*column];
            let cause = match field.kind {
                Kind::Opaque => Cause::Collections,
                _ if entry.is_distrusted(*column) => Cause::DistrustedCounts,
                _ => Cause::MissingMetrics,
            };
            causes.entry(cause).or_insert(field.name.as_str());
        }
        causes.extend(file.live.deletes.as_ref().map(|_| (Cause::Deletes, "")));
        let unplaced = plan.timeline.as_ref().filter(|_| plan.has_metadata && file.live.period().is_none());
        causes.extend(unplaced.map(|timeline| (Cause::NoTimePartition, &*timeline.fields[0].name)));
        causes.into_iter().for_each(|(cause, column)| self.findings.lock().causes.note(cause, column));
    }
}

struct FirstStep<'a, L> {
    fold: &'a Fold<'a, L>,
    unsettled: SyncSender<DataFile>,
}

impl<L: Listing> Sink for FirstStep<'_, L> {
    fn worker(&self, threads: usize) -> impl Worker {
        let totals = Totals::new(&self.fold.periods, self.fold.listing.plan().fields.len(), threads);
        Adder { fold: self.fold, unsettled: &self.unsettled, totals, local: None }
    }
}

/// One thread of the first step.
struct Adder<'a, L> {
    fold: &'a Fold<'a, L>,
    unsettled: &'a SyncSender<DataFile>,
    totals: Totals<'a>,
    local: Option<Local>,
}

/// What one thread has to add to the [`Findings`] about the task that it is at.
#[derive(Default)]
struct Local {
    task: usize,
    reach: Reach,
    fingerprints: BTreeMap<i64, Fingerprint>,
    settled: u64,
}

/// A file whose figures are needed.
struct Needed {
    place: Place,
    deletes: Option<Box<dyn Deletes>>,
    hash: u64,
}

impl<L: Listing> Worker for Adder<'_, L> {
    fn take(&mut self, task: usize, entry: &impl Entry) -> Result<()> {
        let fold = self.fold;
        fold.abandoned.check()?;
        if let Some(done) = self.local.take_if(|local| local.task != task) {
            done.add_to(&fold.findings);
        }
        let local = self.local.get_or_insert_with(|| Local { task, ..Local::default() });
        let Some(needed) = local.select(fold, entry) else { return Ok(()) };
        let Some(file) = add_settled(fold, task, entry, needed, &mut self.totals) else {
            local.settled += 1;
            return Ok(());
        };
        fold.listing.plan().progress.expect(1);
        match self.unsettled.try_send(file) {
            // On a local disk, settling a file takes little longer than falling asleep and being woken.
            Err(TrySendError::Full(file)) if !fold.listing.plan().is_remote => fold.settle(file, &mut self.totals),
            Err(TrySendError::Full(file) | TrySendError::Disconnected(file)) => {
                self.unsettled.send(file).map_err(|_| cancelled())
            }
            Ok(()) => Ok(()),
        }
    }
}

impl<L> Drop for Adder<'_, L> {
    fn drop(&mut self) {
        self.local.take().into_iter().for_each(|local| local.add_to(&self.fold.findings));
    }
}

impl Local {
    /// Notes the file's place in time.
    fn select(&mut self, fold: &Fold<impl Listing>, entry: &impl Entry) -> Option<Needed> {
        let (plan, rows) = (fold.listing.plan(), entry.rows());
        let moment = match plan.place(entry) {
            _ if rows == Some(0) => return None,
            Placement::At(moment) => Some(moment),
            Placement::ByRows => None,
            Placement::Undated(value) if rows.is_none() && plan.opens_files() && !fold.window.is_empty() => {
                return Some(Needed { place: Place::Undated(value), deletes: None, hash: 0 });
            }
            Placement::Undated(value) => {
                self.reach.include_undated(rows.unwrap_or(0), &value);
                return None;
            }
        };
        let deletes = entry.deletes();
        let seed = deletes.as_ref().map_or(0, |deletes| deletes.fingerprint());
        let hash = xxh3_64_with_seed(&entry.identity().to_le_bytes(), seed);
        let Some(moment) = moment else {
            self.reach.has_unplaced_data = true;
            let place = Place::Within(plan.possible_times(entry));
            return (!fold.window.is_empty()).then_some(Needed { place, deletes, hash });
        };
        self.reach.include(moment);
        let start = fold.selection.period_of(moment.millis);
        let role = fold.selection.role(start, entry.sequence_number(), fold.tasks[self.task].is_new);
        if role != Role::Known {
            let old = if fold.selection.is_old(entry.sequence_number()) { hash } else { 0 };
            self.fingerprints.entry(start).or_default().add(Fingerprint { all: hash, old });
        }
        (role == Role::Needed && fold.wants(start)).then_some(Needed { place: Place::At(start), deletes, hash })
    }

    fn add_to(self, findings: &Mutex<Findings>) {
        let findings = &mut *findings.lock();
        findings.reaches[self.task].merge(&self.reach);
        findings.steps.metadata += self.settled;
        for (start, sum) in self.fingerprints {
            findings.fingerprints.entry(start).or_default().add(sum);
        }
    }
}

/// Adds what the entry settles, and returns the file if there is more to find out.
fn add_settled(
    fold: &Fold<impl Listing>,
    task: usize,
    entry: &impl Entry,
    Needed { place, deletes, hash }: Needed,
    totals: &mut Totals,
) -> Option<DataFile> {
    let (plan, mut open) = (fold.listing.plan(), Vec::new());
    let rows_are_counted = match (&place, entry.rows()) {
        (Place::At(start), Some(rows)) if deletes.is_none() => {
            let period = totals.period(*start);
            period.rows = add(period.rows, Some(rows));
            entry.add_complete(rows, period, |column, period| match entry.figures(column, rows) {
                figures if figures.is_settled(plan.depth == Depth::ExactRanges) => figures.add_to(period, column),
                figures => open.push((column, figures)),
            });
            if open.is_empty() {
                return None;
            }
            true
        }
        (Place::Undated(_), _) => return Some(DataFile::new(LiveFile::new(entry, place, None), task, hash)),
        (_, rows) => {
            let figures = |column| rows.map_or(Figures::UNKNOWN, |rows| entry.figures(column, rows));
            open.extend((0..plan.fields.len()).map(|column| (column, figures(column))));
            false
        }
    };
    let file = DataFile { rows_are_counted, open, ..DataFile::new(LiveFile::new(entry, place, deletes), task, hash) };
    fold.note_causes(entry, &file);
    Some(file)
}
