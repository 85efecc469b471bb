//! The second and third steps, for a file that its manifest entry could not settle: its footer, then its columns.

use std::ops::RangeInclusive;

use kvstore_api::{Error, Result};
use roaring::RoaringTreemap;
use stats_core::Scalar;

use super::advice::Cause;
use super::checkpoint::Role;
use super::delete_content::{DeleteReader, Matcher};
use super::delete_index::Deletes;
use super::fold::Fold;
use super::totals::Totals;
use crate::Depth;
use crate::field::Field;
use crate::figures::{Figures, add};
use crate::parquet::{ParquetFile, Placer, Source, Tally};
use crate::work::{lock, without_panic};

pub(super) struct DataFile<'a> {
    /// The position of its manifest among the fold's tasks.
    pub(super) task: usize,
    /// As recorded, which is how delete files name it.
    pub(super) path: String,
    pub(super) is_parquet: bool,
    pub(super) sequence_number: i64,
    pub(super) rows: Option<u64>,
    /// Whether its rows are in the totals already.
    pub(super) rows_are_counted: bool,
    /// The start of its period or, if its rows must tell, the times that they may have.
    pub(super) period: Result<i64, RangeInclusive<i64>>,
    /// The columns that it is partitioned by, with their values.
    pub(super) constants: Vec<(i32, Option<Scalar<'static>>)>,
    pub(super) deletes: Deletes<'a>,
    /// The columns not yet in the totals, with what is known of them before any deletes.
    pub(super) open: Vec<(usize, Figures)>,
}

/// The last step that a file needed.
#[derive(Clone, Copy)]
enum Step {
    Manifest,
    Footer,
    Data,
    /// No step could settle it.
    None,
}

impl DataFile<'_> {
    fn source(&self, parquet: &ParquetFile, field: &Field) -> Result<Source> {
        match self.constants.iter().find(|(id, _)| *id == field.id) {
            Some((_, value)) => Ok(Source::Constant(value.clone())),
            None => parquet.source(field),
        }
    }

    fn sources<'f>(&self, parquet: &ParquetFile, fields: impl IntoIterator<Item = &'f Field>) -> Result<Vec<Source>> {
        fields.into_iter().map(|field| self.source(parquet, field)).collect()
    }

    /// What is known of the open columns if `live` rows are left.
    fn remaining(&self, live: Option<u64>) -> impl Iterator<Item = (usize, Figures)> {
        let after = move |figures: &Figures| {
            self.rows.map_or(Figures::UNKNOWN, |rows| figures.clone().after_deletes(rows, live))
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

impl Fold<'_> {
    pub(super) fn settle(&self, file: DataFile, deletes: &DeleteReader, totals: &mut Totals) -> Result<()> {
        self.plan.abandoned.check()?;
        let step = self.find_out(file, deletes, totals)?;
        let steps = &mut lock(&self.findings).steps;
        *match step {
            Step::Manifest => &mut steps.manifests,
            Step::Footer => &mut steps.footers,
            Step::Data => &mut steps.data,
            Step::None => &mut steps.unsettled,
        } += 1;
        self.plan.progress.advance();
        Ok(())
    }

    fn find_out(&self, mut file: DataFile, deletes: &DeleteReader, totals: &mut Totals) -> Result<Step> {
        let plan = self.plan;
        let left = |deleted: u64| file.rows?.checked_sub(deleted);
        if plan.depth == Depth::Manifests || file.deletes.has_unreadable {
            let cause = file.deletes.has_unreadable.then_some(Cause::OtherFormat);
            return Ok(self.finish_unopened(&file, file.deletes.stated_count().and_then(left), cause, totals));
        }
        let mut deleted = deletes.positions(&file.deletes, &file.path, file.sequence_number)?;
        deleted.remove_range(file.rows.unwrap_or(u64::MAX)..);
        let has_equality = file.deletes.groups.iter().any(|group| !group.equality_ids.is_empty());
        let live = left(deleted.len()).filter(|live| !has_equality || *live == 0);
        if let (Ok(start), Some(live)) = (&file.period, live)
            && (live == 0 || file.remaining(Some(live)).all(|(_, figures)| figures.is_settled(plan.depth)))
        {
            file.add(*start, Some(live), file.remaining(Some(live)), totals);
            return Ok(Step::Data);
        } else if !file.is_parquet {
            return Ok(self.finish_unopened(&file, live, Some(Cause::OtherFormat), totals));
        }
        let (matchers, path) = (deletes.matchers(&file.deletes)?, file.path.clone());
        plan.table.read("data file", &path, |object| {
            without_panic(|| {
                let parquet = ParquetFile::open(object, &plan.mapping, plan.fields.len())?;
                if !parquet.has_field_ids() {
                    return Ok(self.finish_unopened(&file, live, Some(Cause::NoFieldIds), totals));
                }
                self.read(&mut file, &parquet, deleted, &matchers, totals)
            })
        })
    }

    /// Makes do with what the manifests say.
    fn finish_unopened(&self, file: &DataFile, live: Option<u64>, cause: Option<Cause>, totals: &mut Totals) -> Step {
        cause.inspect(|cause| lock(&self.findings).causes.note(*cause, ""));
        match &file.period {
            Ok(start) => file.add(*start, live, file.remaining(live), totals),
            Err(times) => lock(&self.findings).uncertain.push(times.clone()),
        }
        let has_counts = live.is_some() && file.period.is_ok() && file.remaining(live).all(|(_, f)| f.nulls.is_some());
        if has_counts { Step::Manifest } else { Step::None }
    }

    fn read(
        &self,
        file: &mut DataFile,
        parquet: &ParquetFile,
        mut deleted: RoaringTreemap,
        matchers: &[Matcher],
        totals: &mut Totals,
    ) -> Result<Step> {
        let (plan, rows) = (self.plan, parquet.rows());
        let listed = *file.rows.get_or_insert(rows);
        if listed != rows {
            return Err(Error::invalid(format!("it has {rows} rows, but its manifest says {listed}")));
        }
        deleted.remove_range(rows..);
        for matcher in matchers {
            let sources = file.sources(parquet, matcher.fields.iter().copied())?;
            matcher.apply(parquet, &sources, file.sequence_number, &mut deleted)?;
        }
        let Ok(start) = file.period else { return self.place_rows(file, parquet, &deleted, totals) };
        let live = rows - deleted.len();

        let (mut settled, mut unread, mut sources) = (Vec::new(), Vec::new(), Vec::new());
        for (column, known) in std::mem::take(&mut file.open).into_iter().filter(|_| live > 0) {
            let field = &plan.fields[column];
            let source = file.source(parquet, field)?;
            let figures = match &source {
                Source::Constant(value) => Figures::constant(value.as_ref(), field.kind, live),
                source => {
                    let known = known.or(parquet.footer_figures(source, field.kind));
                    known.completed(field.kind, rows).after_deletes(rows, Some(live))
                }
            };
            if figures.is_settled(plan.depth) {
                settled.push((column, figures));
            } else {
                unread.push(column);
                sources.push(source);
            }
        }
        if !unread.is_empty() {
            let kinds: Vec<_> = unread.iter().map(|column| plan.kinds[*column]).collect();
            let tallies = parquet.tally(&sources, &kinds, &deleted, None)?;
            settled.extend(unread.iter().copied().zip(tallies.into_iter().flat_map(|tally| tally.columns)));
        }
        file.add(start, Some(live), settled, totals);
        Ok(if unread.is_empty() && file.deletes.is_empty() { Step::Footer } else { Step::Data })
    }

    /// Reads every column of a file whose rows lie in several periods.
    fn place_rows(
        &self,
        file: &DataFile,
        parquet: &ParquetFile,
        deleted: &RoaringTreemap,
        totals: &mut Totals,
    ) -> Result<Step> {
        let plan = self.plan;
        let placer = |timeline| Ok::<_, Error>(Placer { timeline, sources: file.sources(parquet, &timeline.fields)? });
        let placer = plan.timeline.as_ref().map(placer).transpose()?;
        let tallies = parquet.tally(&file.sources(parquet, &plan.fields)?, &plan.kinds, deleted, placer.as_ref())?;
        for Tally { moment, rows, columns } in tallies.into_iter().filter(|tally| tally.rows > 0) {
            let mut findings = lock(&self.findings);
            let Some(moment) = moment else {
                findings.manifests[file.task].0.include_undated(rows, "null or unreadable");
                continue;
            };
            findings.manifests[file.task].0.include(moment);
            let start = self.selection.period_of(moment.millis);
            if self.selection.role(start, file.sequence_number, self.tasks[file.task].is_new) == Role::Needed {
                findings.fingerprints.entry(start).or_default();
                drop(findings);
                if self.wants(start) {
                    file.add(start, Some(rows), columns.into_iter().enumerate(), totals);
                }
            }
        }
        Ok(Step::Data)
    }
}
