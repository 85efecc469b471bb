//! The second and third steps, for a file that its metadata could not settle: its footer, then its columns.

use roaring::RoaringTreemap;
use stats_core::{Extent, Result, add};
use stats_lake::field::Field;
use stats_lake::figures::Figures;
use stats_lake::parquet::{ParquetFile, Source};

use super::checkpoint::Role;
use super::fold::{Fingerprint, Fold};
use super::live_file::Place;
use super::totals::Totals;
use super::{Cause, Listing, LiveFile, Opened};
use crate::Depth;
use crate::scan::{Placer, Tally};
use crate::timeline::{Moment, Timeline};

pub(super) struct DataFile {
    pub(super) live: LiveFile,
    /// The position of its group among the fold's tasks.
    pub(super) task: usize,
    /// Of the file and its deletes.
    pub(super) hash: u64,
    /// Whether its rows are in the totals already.
    pub(super) rows_are_counted: bool,
    /// The columns not yet in the totals, with what is known of them before any deletes.
    pub(super) open: Vec<(usize, Figures)>,
}

/// The last step that a file needed.
#[derive(Clone, Copy)]
enum Step {
    Metadata,
    Footer,
    Data,
    /// No step could settle it.
    None,
}

impl DataFile {
    pub(super) fn new(live: LiveFile, task: usize, hash: u64) -> Self {
        Self { live, task, hash, rows_are_counted: false, open: Vec::new() }
    }

    /// What is known of the open columns if `live` rows are left.
    fn remaining(&self, live: Option<u64>) -> impl Iterator<Item = (usize, Figures)> {
        let after = move |figures: &Figures| {
            self.live.rows.map_or(Figures::UNKNOWN, |rows| figures.clone().after_deletes(rows, live))
        };
        self.open.iter().map(move |(column, figures)| (*column, after(figures)))
    }

    /// Adds `live` rows and `columns` to the file's period.
    fn add(
        &self,
        start: i64,
        live: Option<u64>,
        columns: impl IntoIterator<Item = (usize, Figures)>,
        totals: &mut Totals,
    ) {
        let period = totals.period(start);
        if !self.rows_are_counted {
            period.rows = add(period.rows, live);
        }
        if live != Some(0) {
            columns.into_iter().for_each(|(column, figures)| figures.add_to(period, column));
        }
    }
}

impl<L: Listing> Fold<'_, L> {
    pub(super) fn settle(&self, file: DataFile, totals: &mut Totals) -> Result<()> {
        self.abandoned.check()?;
        let step = self.find_out(file, totals)?;
        let steps = &mut self.findings.lock().steps;
        *match step {
            Step::Metadata => &mut steps.metadata,
            Step::Footer => &mut steps.footers,
            Step::Data => &mut steps.data,
            Step::None => &mut steps.unsettled,
        } += 1;
        self.listing.plan().progress.advance();
        Ok(())
    }

    fn find_out(&self, mut file: DataFile, totals: &mut Totals) -> Result<Step> {
        let (plan, deletes) = (self.listing.plan(), file.live.deletes.as_ref());
        let left = |deleted: u64| file.live.rows?.checked_sub(deleted);
        if !plan.opens_files() || !file.live.has_readable_deletes() {
            let cause = (!file.live.has_readable_deletes()).then_some(Cause::OtherFormat);
            let live = deletes.map_or(Some(0), |deletes| deletes.stated_count()).and_then(left);
            return Ok(self.finish_unread(&file, live, cause, totals));
        }
        let mut deleted = file.live.deleted_positions()?;
        let live = left(deleted.len()).filter(|live| *live == 0 || !deletes.is_some_and(|d| d.match_values()));
        if let (Some(start), Some(live)) = (file.live.period(), live)
            && (live == 0
                || file.remaining(Some(live)).all(|(_, figures)| figures.is_settled(plan.depth == Depth::ExactRanges)))
        {
            file.add(start, Some(live), file.remaining(Some(live)), totals);
            return Ok(Step::Data);
        } else if !file.live.stored.is_parquet {
            return Ok(self.finish_unread(&file, live, Some(Cause::OtherFormat), totals));
        }
        let parquet = match file.live.reading(|| self.listing.open(&file.live))? {
            Opened::Parquet(parquet) => parquet,
            Opened::Unreadable(cause) => return Ok(self.finish_unread(&file, live, Some(cause), totals)),
        };
        let open = std::mem::take(&mut file.open);
        file.live.reading(|| {
            file.live.complete_deletes(&parquet, &mut deleted)?;
            let start = match (&file.live.place, &plan.timeline) {
                (Place::At(start), _) => Some(*start),
                (Place::Undated(value), _) => {
                    self.findings.lock().reaches[file.task].include_undated(parquet.rows(), value);
                    None
                }
                (Place::Within(_), Some(timeline)) if parquet.rows() > deleted.len() => {
                    let Some(moment) = place_by_footer(&file.live, &parquet, timeline) else {
                        return self.place_rows(&file, &parquet, &deleted, timeline, totals);
                    };
                    self.admit(&file, moment)
                }
                (Place::Within(_), _) => None,
            };
            start.map_or(Ok(Step::Footer), |start| self.read(&file, open, start, &parquet, &deleted, totals))
        })
    }

    /// Makes do with what the metadata says.
    fn finish_unread(&self, file: &DataFile, live: Option<u64>, cause: Option<Cause>, totals: &mut Totals) -> Step {
        let mut findings = self.findings.lock();
        cause.inspect(|cause| findings.causes.note(*cause, &file.live.stored.location));
        if cause == Some(Cause::Unfinished) {
            findings.unfinished.push(self.tasks[file.task].group);
        }
        match &file.live.place {
            Place::Within(times) => findings.uncertain.push((times.clone(), file.hash)),
            Place::Undated(value) => findings.reaches[file.task].include_undated(0, value),
            Place::At(start) => {
                // With a fingerprint that its files cannot give, the period is never taken to have only grown.
                let all = (cause == Some(Cause::Unfinished)).into();
                findings.fingerprints.entry(*start).or_default().add(Fingerprint { all, old: 0 });
                drop(findings);
                file.add(*start, live, file.remaining(live), totals);
                if live.is_some() && file.remaining(live).all(|(_, figures)| figures.nulls.is_some()) {
                    return Step::Metadata;
                }
            }
        }
        Step::None
    }

    /// Settles the `open` columns of a file whose rows all lie in the period at `start`.
    fn read(
        &self,
        file: &DataFile,
        open: Vec<(usize, Figures)>,
        start: i64,
        parquet: &ParquetFile,
        deleted: &RoaringTreemap,
        totals: &mut Totals,
    ) -> Result<Step> {
        let (plan, rows) = (self.listing.plan(), parquet.rows());
        let live = rows - deleted.len();
        file.add(start, Some(live), [], totals);
        let (period, mut step) = (totals.period(start), Step::Footer);
        let (mut unread, mut sources) = (Vec::new(), Vec::new());
        for (column, known) in open.into_iter().filter(|_| live > 0) {
            let field = &plan.fields[column];
            let source = file.live.stored.source(parquet, field)?;
            let figures = match &source {
                Source::Constant(value) => Figures::constant(value.as_ref(), field.kind, live),
                source => {
                    let known = known.or(parquet.footer_figures(source, field.kind));
                    known.completed(field.kind, rows).after_deletes(rows, Some(live))
                }
            };
            if figures.is_settled(plan.depth == Depth::ExactRanges) || plan.depth == Depth::Metadata {
                step = if figures.nulls.is_some() { step } else { Step::None };
                figures.add_to(period, column);
            } else {
                unread.push(column);
                sources.push(source);
            }
        }
        let Some(first) = unread.first() else {
            return Ok(if file.live.deletes.is_some() { Step::Data } else { step });
        };
        if file.live.deletes.is_none() && plan.depth == Depth::Counts {
            self.findings.lock().causes.note(Cause::BareFooter, &plan.fields[*first].name);
        }
        let kinds: Vec<_> = unread.iter().map(|column| plan.kinds[*column]).collect();
        let found =
            crate::scan::tally(&parquet, &sources, &kinds, deleted, None)?.into_iter().flat_map(|tally| tally.columns);
        unread.into_iter().zip(found).for_each(|(column, figures)| figures.add_to(period, column));
        Ok(Step::Data)
    }

    /// Reads every column of a file whose rows may lie in several periods.
    fn place_rows(
        &self,
        file: &DataFile,
        parquet: &ParquetFile,
        deleted: &RoaringTreemap,
        timeline: &Timeline,
        totals: &mut Totals,
    ) -> Result<Step> {
        let (plan, stored) = (self.listing.plan(), &file.live.stored);
        if !plan.has_metadata {
            self.findings.lock().causes.note(Cause::NoTimePartition, &timeline.fields[0].name);
        }
        if plan.depth == Depth::Metadata {
            return Ok(self.finish_unread(file, None, None, totals));
        }
        let placer = Placer { timeline, sources: stored.sources(parquet, &timeline.fields)? };
        let tallies =
            crate::scan::tally(&parquet, &stored.sources(parquet, &plan.fields)?, &plan.kinds, deleted, Some(&placer))?;
        for Tally { moment, rows, columns } in tallies.into_iter().filter(|tally| tally.rows > 0) {
            match moment.map(|moment| self.admit(file, moment)) {
                Some(Some(start)) => file.add(start, Some(rows), columns.into_iter().enumerate(), totals),
                Some(None) => {}
                None => self.findings.lock().reaches[file.task].include_undated(rows, "null or unreadable"),
            }
        }
        Ok(Step::Data)
    }

    /// Notes that a file without a time partition has rows at `moment`, and returns their period if they are needed.
    fn admit(&self, file: &DataFile, moment: Moment) -> Option<i64> {
        let findings = &mut *self.findings.lock();
        findings.reaches[file.task].include(moment);
        let start = self.selection.period_of(moment.millis);
        if self.selection.role(start, file.live.sequence_number, self.tasks[file.task].is_new) != Role::Needed {
            return None;
        }
        findings.fingerprints.entry(start).or_default().add(Fingerprint { all: file.hash, old: 0 });
        self.wants(start).then_some(start)
    }
}

/// The one period that the footer's bounds put all of a file's rows in.
fn place_by_footer(file: &LiveFile, parquet: &ParquetFile, timeline: &Timeline) -> Option<Moment> {
    let bounds = |field: &Field| {
        let figures = parquet.footer_figures(&file.stored.source(parquet, field).ok()?, field.kind);
        let Extent::Between(min, max) = figures.range.extent else { return None };
        (figures.nulls == Some(0)).then_some([min.value, max.value])
    };
    timeline.span(bounds).filter(|[first, last]| first == last).map(|[first, _]| first)
}
