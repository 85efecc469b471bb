//! The second and third steps, for a file that its metadata could not settle: its footer, then its columns.

use std::ops::RangeInclusive;

use stats_core::{Error, Extent, Period, Result, add};
use stats_lake::LiveRows;
use stats_lake::field::Field;
use stats_lake::figures::Figures;
use stats_lake::files::{LiveFile, Opened, Unreadable, is_damage};
use stats_lake::moment::Moment;
use stats_lake::parquet::{ParquetFile, Source};

use super::causes::Cause;
use super::pass::{FileHashes, Findings, Pass, UnplacedFile};
use super::placed_file::FileTime;
use super::placer::Placer;
use super::selection::Need;
use super::tally::{Tally, tally};
use super::totals::Totals;
use crate::options::Depth;
use crate::timeline::{Timeline, times_within};

/// A file that its metadata could not settle.
pub(super) struct UnsettledFile {
    pub(super) live: LiveFile,
    pub(super) time: FileTime,
    pub(super) task: usize,
    /// Of the file and its deletes.
    pub(super) hash: u64,
    /// Whether its rows are in the totals already.
    pub(super) rows_are_counted: bool,
    /// The columns that are not yet in the totals, with what is known of them before any deletes.
    pub(super) open_columns: Vec<(usize, Figures)>,
}

/// The last step that a file needed.
#[derive(Clone, Copy)]
enum SettledBy {
    Metadata,
    Footer,
    Data,
    /// Some of its counts stay unknown.
    Nothing,
}

impl UnsettledFile {
    /// What is still known of the open columns if `live_rows` are left after the deletes.
    fn after_deletes(&self, live_rows: Option<u64>) -> impl Iterator<Item = (usize, Figures)> {
        let after = move |figures: &Figures| {
            self.live.rows.map_or(Figures::UNKNOWN, |rows| figures.clone().after_deletes(rows, live_rows))
        };
        self.open_columns.iter().map(move |(column, figures)| (*column, after(figures)))
    }

    /// Adds `live_rows` and the figures of some `columns` to `period`.
    fn add_to(&self, period: &mut Period, live_rows: Option<u64>, columns: impl IntoIterator<Item = (usize, Figures)>) {
        if !self.rows_are_counted {
            period.rows = add(period.rows, live_rows);
        }
        if live_rows != Some(0) {
            columns.into_iter().for_each(|(column, figures)| add_column(period, column, &figures));
        }
    }
}

fn add_column(period: &mut Period, column: usize, figures: &Figures) {
    figures.add_to(&mut period.nulls[column], &mut period.ranges[column]);
}

impl Pass<'_> {
    /// Finds as many of the file's figures as the scan's depth allows, and adds them to `totals`.
    pub(super) fn settle(&self, mut file: UnsettledFile, totals: &mut Totals) -> Result<()> {
        self.abandoned.check()?;
        let settled_by = match self.find_figures(&mut file, totals) {
            Err(error) if is_damage(&error) => self.leave_damaged(&file, error, totals),
            other => other?,
        };
        let steps = &mut self.findings.lock().steps;
        match settled_by {
            SettledBy::Metadata => steps.metadata += 1,
            SettledBy::Footer => steps.footers += 1,
            SettledBy::Data => steps.data += 1,
            SettledBy::Nothing => steps.unsettled += 1,
        }
        self.plan.progress.advance();
        Ok(())
    }

    fn find_figures(&self, file: &mut UnsettledFile, totals: &mut Totals) -> Result<SettledBy> {
        let plan = self.plan;
        let deletes = file.live.deletes.as_ref();
        let rows_without = |deleted: u64| file.live.rows?.checked_sub(deleted);
        if !plan.opens_files() || !file.live.has_readable_deletes() {
            let reason = (!file.live.has_readable_deletes()).then_some(Unreadable::OtherFormat);
            let live_rows = deletes.map_or(Some(0), |deletes| deletes.stated_count()).and_then(rows_without);
            return Ok(self.leave_unread(file, live_rows, reason, totals));
        }

        // Knowing how many rows are deleted may be enough, as for a column without any nulls.
        let mut deleted = file.live.deleted_positions()?;
        let deletes_by_value = deletes.is_some_and(|deletes| deletes.match_values());
        let live_rows = rows_without(deleted.len()).filter(|live_rows| *live_rows == 0 || !deletes_by_value);
        let is_settled = |(column, figures): (usize, Figures)| figures.is_settled(plan.needs[column]);
        if let (FileTime::At(start), Some(count)) = (&file.time, live_rows)
            && (count == 0 || file.after_deletes(live_rows).all(is_settled))
        {
            file.add_to(totals.period(*start), live_rows, file.after_deletes(live_rows));
            return Ok(SettledBy::Data);
        }

        let parquet = match plan.listing.open(&file.live)? {
            Opened::Parquet(parquet) => parquet,
            Opened::Unreadable(reason) => return Ok(self.leave_unread(file, live_rows, Some(reason), totals)),
        };
        let open_columns = std::mem::take(&mut file.open_columns);
        let unplaced = plan.timeline.as_ref().filter(|_| matches!(file.time, FileTime::Within(_)));
        let span = unplaced.and_then(|timeline| span_by_footer(&file.live, &parquet, timeline));
        if span.is_some() {
            // Should its pages turn out to be damaged, only these periods are in doubt.
            file.time = FileTime::Within(times_within(span));
        }
        let file = &*file;
        file.live.reading(|| {
            file.live.complete_deletes(&parquet, &mut deleted)?;
            let rows = LiveRows { parquet, deleted };
            let start = match (&file.time, &plan.timeline) {
                (FileTime::At(start), _) => Some(*start),
                (FileTime::Undated(value), _) => {
                    self.findings.lock().footprints[file.task].include_undated(rows.parquet.rows(), value);
                    None
                }
                (FileTime::Within(_), Some(timeline)) if rows.count() > 0 => match span {
                    Some([first, last]) if first == last => self.note_rows_at(file, first),
                    span => return self.read_into_periods(file, &rows, timeline, span, totals),
                },
                (FileTime::Within(_), _) => None,
            };
            let Some(start) = start else { return Ok(SettledBy::Footer) };
            self.read_into_period(file, open_columns, &rows, totals.period(start))
        })
    }

    /// Makes unknown every period that a damaged file may have rows in, whatever has been added of it so far.
    fn leave_damaged(&self, file: &UnsettledFile, error: Error, totals: &mut Totals) -> SettledBy {
        if let FileTime::At(start) = file.time {
            totals.period(start).forget();
        }
        let mut findings = self.findings.lock();
        findings.damage.push(error);
        self.note_unread(file, true, &mut findings);
        SettledBy::Nothing
    }

    /// Notes where in time a file lies that was not read. With `try_again`, the next scan reads it even if it is unchanged.
    fn note_unread(&self, file: &UnsettledFile, try_again: bool, findings: &mut Findings) {
        findings.to_read_again.extend(try_again.then_some(self.tasks[file.task].group));
        match &file.time {
            FileTime::Within(times) => self.leave_unplaced(file, times.clone(), findings),
            FileTime::Undated(value) => findings.footprints[file.task].include_undated(0, value),
            // This spoils the period's fingerprint on purpose, so that the period is added up again.
            FileTime::At(start) => {
                findings.fingerprints.entry(*start).or_default().add(FileHashes { all: try_again.into(), old: 0 });
            }
        }
    }

    /// Makes do with what the metadata says. Without a `reason`, it is the scan's depth that forbids reading the file.
    fn leave_unread(
        &self,
        file: &UnsettledFile,
        live_rows: Option<u64>,
        reason: Option<Unreadable>,
        totals: &mut Totals,
    ) -> SettledBy {
        let mut findings = self.findings.lock();
        if let Some(reason) = reason {
            findings.causes.note(Cause::Unreadable(reason), &file.live.stored.location);
        }
        self.note_unread(file, reason == Some(Unreadable::Unfinished), &mut findings);
        drop(findings);
        let FileTime::At(start) = file.time else { return SettledBy::Nothing };
        file.add_to(totals.period(start), live_rows, file.after_deletes(live_rows));
        let has_all_counts = file.after_deletes(live_rows).all(|(_, figures)| figures.nulls.is_some());
        if live_rows.is_some() && has_all_counts { SettledBy::Metadata } else { SettledBy::Nothing }
    }

    /// Notes that the file may have rows at any of these `times`.
    fn leave_unplaced(&self, file: &UnsettledFile, times: RangeInclusive<i64>, findings: &mut Findings) {
        findings.footprints[file.task].is_partial = true;
        findings.unplaced.push(UnplacedFile { times, hash: file.hash, in_new_group: self.tasks[file.task].is_new });
    }

    /// Settles the `open_columns` of a file whose rows all lie in `period`.
    fn read_into_period(
        &self,
        file: &UnsettledFile,
        open_columns: Vec<(usize, Figures)>,
        rows: &LiveRows,
        period: &mut Period,
    ) -> Result<SettledBy> {
        let plan = self.plan;
        let fields = plan.fields();
        let all_rows = rows.parquet.rows();
        let live_rows = rows.count();
        file.add_to(period, Some(live_rows), []);
        let mut settled_by = SettledBy::Footer;
        let mut unread = Vec::new();
        let mut sources = Vec::new();
        for (column, known) in open_columns.into_iter().filter(|_| live_rows > 0) {
            let field = &fields[column];
            let source = file.live.stored.source(&rows.parquet, field)?;
            let figures = match &source {
                Source::Constant(value) => Figures::constant(value.as_ref(), field.kind, live_rows),
                source => {
                    let known = known.or(rows.parquet.footer_figures(source, field.kind));
                    known.completed(field.kind, all_rows).after_deletes(all_rows, Some(live_rows))
                }
            };
            if figures.is_settled(plan.needs[column]) || plan.depth == Depth::Metadata {
                if figures.nulls.is_none() {
                    settled_by = SettledBy::Nothing;
                }
                add_column(period, column, &figures);
            } else {
                unread.push(column);
                sources.push(source);
            }
        }
        let Some(first) = unread.first() else {
            return Ok(if file.live.deletes.is_some() { SettledBy::Data } else { settled_by });
        };
        if file.live.deletes.is_none() && plan.depth == Depth::Counts {
            self.findings.lock().causes.note(Cause::BareFooter, &fields[*first].name);
        }
        let kinds: Vec<_> = unread.iter().map(|column| (fields[*column].kind, plan.needs[*column])).collect();
        let found = tally(rows, &sources, &kinds, None)?.into_iter().flat_map(|tally| tally.columns);
        unread.into_iter().zip(found).for_each(|(column, figures)| add_column(period, column, &figures));
        Ok(SettledBy::Data)
    }

    /// Reads every column of a file whose rows may lie in several periods. `span` is what its footer says of those.
    fn read_into_periods(
        &self,
        file: &UnsettledFile,
        rows: &LiveRows,
        timeline: &Timeline,
        span: Option<[Moment; 2]>,
        totals: &mut Totals,
    ) -> Result<SettledBy> {
        let plan = self.plan;
        if !plan.has_metadata() {
            self.findings.lock().causes.note(Cause::NoTimePartition, &timeline.fields[0].name);
        }
        if plan.depth == Depth::Metadata {
            self.leave_unplaced(file, times_within(span), &mut self.findings.lock());
            return Ok(SettledBy::Nothing);
        }
        let stored = &file.live.stored;
        let placer = Placer { timeline, sources: stored.sources(&rows.parquet, &timeline.fields)? };
        let kinds: Vec<_> = plan.fields().iter().map(|field| field.kind).zip(plan.needs.iter().copied()).collect();
        let tallies = tally(rows, &stored.sources(&rows.parquet, plan.fields())?, &kinds, Some(&placer))?;
        for Tally { moment, rows, columns } in tallies {
            match moment.map(|moment| self.note_rows_at(file, moment)) {
                Some(Some(start)) => file.add_to(totals.period(start), Some(rows), columns.into_iter().enumerate()),
                Some(None) => {}
                None => self.findings.lock().footprints[file.task].include_undated(rows, "null or unreadable"),
            }
        }
        Ok(SettledBy::Data)
    }

    /// Notes that a file without a time partition has rows at `moment`, and returns their period if they are needed.
    fn note_rows_at(&self, file: &UnsettledFile, moment: Moment) -> Option<i64> {
        let findings = &mut *self.findings.lock();
        findings.footprints[file.task].include(moment);
        let start = self.selection.period_of(moment.millis);
        if self.selection.need(start, file.live.sequence_number, self.tasks[file.task].is_new) != Need::Figures {
            return None;
        }
        findings.fingerprints.entry(start).or_default().add(FileHashes { all: file.hash, old: 0 });
        self.wants(start).then_some(start)
    }
}

/// The first and the last period of a file, if its footer has bounds that tell.
fn span_by_footer(file: &LiveFile, parquet: &ParquetFile, timeline: &Timeline) -> Option<[Moment; 2]> {
    let bounds = |field: &Field| {
        let figures = parquet.footer_figures(&file.stored.source(parquet, field).ok()?, field.kind);
        let Extent::Between(min, max) = figures.range.extent else { return None };
        (figures.nulls == Some(0)).then_some([min.value, max.value])
    };
    timeline.span(bounds)
}
