//! The first step: adds up data manifests as they stream by, and passes on the files that they cannot settle.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Mutex;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;

use kvstore_api::{Error, Result};
use stats_core::{Grain, Scalar, Unit};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::advice::{Cause, Causes};
use super::checkpoint::{Reach, Role, Selection};
use super::data_file::DataFile;
use super::delete_content::DeleteReader;
use super::delete_index::{DeleteIndex, Deletes};
use super::manifest::{CONTENT_DATA, Entry, ManifestReader};
use super::manifest_list::ManifestFile;
use super::metrics::bound;
use super::partition::{Placement, Spec};
use super::plan::Plan;
use super::totals::{Periods, Totals};
use crate::avro::Share;
use crate::field::Kind;
use crate::figures::{Figures, add};
use crate::timeline::Moment;
use crate::work::{cores, for_each, lock};
use crate::{Depth, Steps};

/// The requests in flight for data files in an object store.
const REMOTE_FILE_THREADS: usize = 128;

/// A data manifest to read.
#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    pub(super) manifest: &'a ManifestFile,
    /// Whether the last scan did not know it.
    pub(super) is_new: bool,
}

/// One pass over some data manifests.
pub(super) struct Fold<'a> {
    pub(super) plan: &'a Plan<'a>,
    pub(super) tasks: &'a [Task<'a>],
    pub(super) selection: &'a Selection<'a>,
    pub(super) deletes: &'a DeleteIndex,
    /// The periods whose figures are wanted. Others are only noticed.
    pub(super) window: RangeInclusive<i64>,
    pub(super) periods: Mutex<Periods>,
    pub(super) findings: Mutex<Findings>,
}

/// Everything but the figures.
#[derive(Default)]
pub(super) struct Findings {
    /// For each task, its reach and the number of its entries.
    pub(super) manifests: Vec<(Reach, u64)>,
    pub(super) fingerprints: BTreeMap<i64, Fingerprint>,
    /// The times that unreadable files without a time partition may have rows in.
    pub(super) uncertain: Vec<RangeInclusive<i64>>,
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
    fn add(&mut self, other: Self) {
        *self = Self { all: self.all.wrapping_add(other.all), old: self.old.wrapping_add(other.old) };
    }
}

/// What one share of a manifest adds to the [`Findings`].
#[derive(Default)]
struct Local {
    reach: Reach,
    fingerprints: BTreeMap<i64, Fingerprint>,
    settled: u64,
}

impl<'a> Fold<'a> {
    pub(super) fn run(self) -> Result<(Periods, Findings)> {
        let plan = self.plan;
        lock(&self.findings).manifests.resize(self.tasks.len(), Default::default());
        let threads = if plan.is_remote && plan.depth != Depth::Manifests { REMOTE_FILE_THREADS } else { cores() };
        let deletes = DeleteReader::new(plan.table, &plan.all_fields, &plan.mapping);
        let (sender, receiver) = sync_channel(threads);
        thread::scope(|scope| {
            let files = scope.spawn(|| {
                let totals = || Totals::new(&self.periods, plan.fields.len(), threads);
                for_each(receiver.into_iter(), threads, totals, |totals, file| self.settle(file, &deletes, totals))
            });
            let manifests = self.read_manifests(sender);
            // A failure there closes the channel, so it is the cause of any here.
            files.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(manifests)
        })?;
        let findings = std::mem::take(&mut *lock(&self.findings));
        for (task, (_, entries)) in self.tasks.iter().zip(&findings.manifests) {
            if task.manifest.live_files != Some(*entries) {
                plan.table.check_entries(task.manifest, *entries)?;
            }
        }
        Ok((std::mem::take(&mut lock(&self.periods)), findings))
    }

    fn read_manifests(&self, unsettled: SyncSender<DataFile<'a>>) -> Result<()> {
        let plan = self.plan;
        let threads = plan.manifest_threads(self.tasks.iter().map(|task| task.manifest));
        let bytes_each =
            self.tasks.iter().map(|task| task.manifest.length / threads as u64).fold(0, u64::saturating_add);
        let mut shares = Vec::new();
        for (index, task) in self.tasks.iter().enumerate() {
            // Each share reads the whole file, which is cheap only on a local disk.
            let of =
                if plan.is_remote { 1 } else { task.manifest.length.div_ceil(bytes_each.max(1 << 20)).max(1) as usize };
            shares.extend((0..of).map(|first| (index, Share { first, of })));
        }
        plan.progress.expect(shares.len());
        let start =
            || (ManifestReader::new(plan.table, &plan.slots), Totals::new(&self.periods, plan.fields.len(), threads));
        for_each(shares.into_iter(), threads, start, |(reader, totals), (index, share)| {
            let (Task { manifest, is_new }, mut local) = (self.tasks[index], Local::default());
            let spec = plan.specs.get(manifest.spec_id)?;
            let entries = reader.read(manifest, share, |entry| {
                plan.abandoned.check()?;
                if entry.content != CONTENT_DATA {
                    return Err(Error::invalid(format!("a data manifest lists the delete file {}", entry.path())));
                }
                let Some((start, deletes)) = self.select(entry, spec, is_new, &mut local) else { return Ok(()) };
                let Some(file) = self.add(index, entry, spec, start, deletes, totals) else {
                    local.settled += 1;
                    return Ok(());
                };
                plan.progress.expect(1);
                unsettled.send(file).map_err(|_| Error::unavailable("the scan was cancelled"))
            })?;
            let findings = &mut *lock(&self.findings);
            findings.manifests[index].0.merge(&local.reach);
            findings.manifests[index].1 += entries;
            findings.steps.manifests += local.settled;
            for (start, sum) in local.fingerprints {
                findings.fingerprints.entry(start).or_default().add(sum);
            }
            plan.progress.advance();
            Ok(())
        })
    }

    /// Notes the file's place in time. If its figures are needed, returns its deletes and, unless only its rows can
    /// tell, its period.
    fn select(
        &self,
        entry: &Entry,
        spec: &Spec,
        is_new: bool,
        local: &mut Local,
    ) -> Option<(Option<i64>, Deletes<'a>)> {
        let moment = match self.plan.place(entry, spec) {
            _ if entry.rows == Some(0) => return None,
            Placement::At(moment) => Some(moment),
            Placement::ByRows => self.bounds(entry).filter(|[first, last]| first == last).map(|[first, _]| first),
            Placement::Undated(value) => {
                local.reach.include_undated(entry.rows.unwrap_or(0), &value);
                return None;
            }
        };
        let deletes = self.deletes.applicable(entry, spec);
        let Some(moment) = moment else {
            local.reach.has_unplaced_data = true;
            return (!self.window.is_empty()).then_some((None, deletes));
        };
        local.reach.include(moment);
        let start = self.selection.period_of(moment.millis);
        let role = self.selection.role(start, entry.sequence_number, is_new);
        if role != Role::Known {
            let hash = xxh3_64_with_seed(entry.path, deletes.fingerprint ^ entry.rows.unwrap_or(0));
            let old = if self.selection.is_old(entry.sequence_number) { hash } else { 0 };
            local.fingerprints.entry(start).or_default().add(Fingerprint { all: hash, old });
        }
        (role == Role::Needed && self.wants(start)).then_some((Some(start), deletes))
    }

    /// Adds what the entry settles, and returns the file if there is more to find out.
    fn add(
        &self,
        task: usize,
        entry: &Entry,
        spec: &Spec,
        start: Option<i64>,
        deletes: Deletes<'a>,
        totals: &mut Totals,
    ) -> Option<DataFile<'a>> {
        let plan = self.plan;
        let constants = || spec.constants(entry);
        let is_parquet = entry.has_format("parquet");
        let figures = |column: usize| {
            let field = &plan.fields[column];
            let Some(rows) = entry.rows else { return Figures::UNKNOWN };
            // ORC keeps timestamp bounds to the millisecond only.
            let exact = is_parquet || !matches!(field.kind, Kind::Integer(Unit::Micros | Unit::Nanos));
            match constants().find(|(id, _)| *id == field.id) {
                Some((_, value)) => Figures::constant(value.as_ref(), field.kind, rows),
                None => entry.metrics.columns[column].figures(field, rows, exact),
            }
        };
        let mut open = Vec::new();
        let counted = start.zip(entry.rows).filter(|_| deletes.is_empty());
        if let Some((start, rows)) = counted {
            let period = totals.period(start);
            period.rows = add(period.rows, Some(rows));
            let is_plain = is_parquet
                && plan.depth != Depth::ExactRanges
                && !spec.has_constants_among(&plan.slots, plan.fields.len());
            for (column, (kind, metrics)) in plan.kinds.iter().zip(&entry.metrics.columns).enumerate() {
                let (nulls, range) = (&mut period.nulls[column], &mut period.ranges[column]);
                if is_plain && metrics.add_if_complete(*kind, rows, nulls, range) {
                    continue;
                }
                match figures(column) {
                    figures if figures.is_settled(plan.depth) => figures.add_to(period, column),
                    figures => open.push((column, figures)),
                }
            }
            if open.is_empty() {
                return None;
            }
        } else {
            open.extend((0..plan.fields.len()).map(|column| (column, figures(column))));
        }
        self.note_causes(entry, &open, start.is_none(), !deletes.is_empty());
        Some(DataFile {
            task,
            path: entry.path(),
            is_parquet,
            sequence_number: entry.sequence_number,
            rows: entry.rows,
            rows_are_counted: counted.is_some(),
            period: start.ok_or_else(|| self.possible_times(entry)),
            constants: constants().map(|(id, value)| (id, value.map(Scalar::into_owned))).collect(),
            deletes,
            open,
        })
    }

    pub(super) fn wants(&self, start: i64) -> bool {
        // A period of a coarser grain starts no later, so one that is too old here is too old at any grain.
        let may_become_due = || start >= *self.window.start() && Grain::Year.floor(start) <= *self.window.end();
        self.window.contains(&start) || !self.window.is_empty() && may_become_due()
    }

    /// The lowest and highest time in the file, by the bounds of its time columns.
    fn bounds(&self, entry: &Entry) -> Option<[Moment; 2]> {
        let timeline = self.plan.timeline.as_ref()?;
        let ends = timeline.fields.iter().map(|field| {
            let metrics = entry.metrics.columns[self.plan.slots.get(field.id)?];
            let (lower, upper) = (bound(field.kind, metrics.lower?)?, bound(field.kind, metrics.upper?)?);
            // Text need not sort as its dates do: 2025-1-9 lies after 2025-1-10.
            let is_ordered = lower == upper || timeline.fields.len() == 1 && !matches!(field.kind, Kind::Bytes(_));
            (is_ordered && metrics.nulls == 0 && !metrics.is_distrusted(entry.rows?)).then_some((lower, upper))
        });
        let (lower, upper): (Vec<_>, Vec<_>) = ends.collect::<Option<_>>()?;
        Some([timeline.place(&lower)?, timeline.place(&upper)?].map(|moment| moment.at_least(timeline.grain)))
    }

    fn possible_times(&self, entry: &Entry) -> RangeInclusive<i64> {
        self.bounds(entry).map_or(i64::MIN..=i64::MAX, |[first, last]| first.millis..=last.grain.next(last.millis) - 1)
    }

    fn note_causes(&self, entry: &Entry, open: &[(usize, Figures)], is_unplaced: bool, has_deletes: bool) {
        let mut causes = BTreeMap::new();
        for (column, _) in open.iter().filter(|(_, figures)| !figures.is_settled(Depth::Counts)) {
            let field = &self.plan.fields[*column];
            let cause = match field.kind {
                Kind::Opaque => Cause::Collections,
                _ if entry.rows.is_some_and(|rows| entry.metrics.columns[*column].is_distrusted(rows)) => {
                    Cause::DistrustedCounts
                }
                _ => Cause::MissingMetrics,
            };
            causes.entry(cause).or_insert(field.name.as_str());
        }
        causes.extend(has_deletes.then_some((Cause::Deletes, "")));
        causes.extend(
            self.plan.timeline.as_ref().filter(|_| is_unplaced).map(|t| (Cause::NoTimePartition, &*t.fields[0].name)),
        );
        let noted = &mut lock(&self.findings).causes;
        causes.into_iter().for_each(|(cause, column)| noted.note(cause, column));
    }
}
