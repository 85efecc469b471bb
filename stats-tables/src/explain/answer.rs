//! What an explanation holds. All its figures are exact.

use serde::Serialize;
use stats_core::Grain;

use super::coding::{CodedColumn, Condition};
use super::diagnosis::Diagnosis;
use super::evidence::BadRows;
use super::exact::ExactCounts;
use super::origin::Origin;
use super::sql::Filter;
use super::tally::{NOW, Tally, median};
use super::term::{Term, as_object};
use super::window::Window;

/// What has changed in one period of a table, and where.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Explanation {
    /// The table's name.
    pub table: String,
    /// The column that was asked about.
    pub column: Option<String>,
    /// The start of the period.
    pub ts: i64,
    /// Its length.
    pub grain: Grain,
    /// The starts of the periods that the figures of "before" are from, newest first.
    pub compared_with: Vec<i64>,
    /// `None` if nothing is unusual.
    pub symptom: Option<Symptom>,
    /// The best first. It is empty if no slice explains the symptom.
    pub causes: Vec<Cause>,
    /// The other columns that broke in the same rows.
    pub companions: Vec<Companion>,
    /// Where the rows of the filter came from.
    #[serde(flatten)]
    pub origin: Origin,
    /// Selects the bad rows of the period, within the causes if there are any.
    pub filter: Option<Filter>,
    /// Whether the slices were sought among only some of the rows.
    pub sampled: bool,
}

/// What has changed. Its figures are the share of bad rows or, without `values`, the row count.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Symptom {
    /// What the bad rows have.
    pub values: Option<Term>,
    /// The figure of the earlier periods. For row counts it is their median.
    pub before: f64,
    /// The figure of this period.
    pub now: f64,
}

/// A slice that holds the change, or a part of it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cause {
    /// The conditions on up to three columns.
    #[serde(serialize_with = "as_object")]
    pub slice: Vec<Term>,
    /// What has happened to it.
    pub kind: CauseKind,
    /// How much of the change it explains, from 0 to 1.
    pub share: f64,
    /// The symptom's figure within the slice in the earlier periods. `None` if it had no rows then.
    pub before: Option<f64>,
    /// The same in this period.
    pub now: Option<f64>,
    /// Its rows in this period.
    pub rows: u64,
    /// Its usual share of all rows.
    pub size_before: f64,
    /// Its share of all rows in this period.
    pub size_now: f64,
}

/// What has happened to a slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CauseKind {
    /// More of its rows are bad than before.
    Within,
    /// It is much as it was, but makes up another share of the table.
    Mix,
    /// It has lost rows.
    Lost,
    /// It has gained rows, as when they are written twice.
    Gained,
}

/// Another column that is broken in the bad rows.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Companion {
    /// Its name.
    pub column: String,
    /// What it has there.
    pub values: Term,
    /// The share of the filter's rows in which it has that.
    pub share: f64,
}

impl Explanation {
    pub(super) fn new(
        table: &str,
        window: &Window,
        columns: &[CodedColumn],
        target: Option<usize>,
        diagnosis: &Diagnosis,
        counts: &ExactCounts,
        origin: Origin,
    ) -> Self {
        let term = |condition: &Condition| columns[condition.column].term(&condition.codes);
        let figures = Figures { all: counts.all, diagnosis };
        let symptom = diagnosis.has_changed.then(|| {
            let [before, now] = figures.of(&counts.all).map(Option::unwrap_or_default);
            Symptom { values: diagnosis.symptom.as_ref().map(term), before, now }
        });
        let causes = diagnosis.causes.iter().zip(&counts.causes);
        let causes: Vec<_> = causes
            .map(|((kind, slice), tally)| figures.cause(*kind, slice.iter().map(term).collect(), tally))
            .collect();
        let selected = counts.bad_rows_by_file.iter().sum::<u64>().max(1) as f64;
        let companion = |(condition, rows): (&Condition, &u64)| {
            let values = term(condition);
            Companion { column: values.column.clone(), values, share: *rows as f64 / selected }
        };

        let period = &window.periods[NOW];
        let times = window.versions[0].contents.time_fields().iter().zip(&counts.times);
        let times: Vec<_> = times.filter_map(|(field, ends)| Some((field, ends.as_ref()?))).collect();
        let slices: Vec<_> = causes.iter().map(|cause| &cause.slice[..]).collect();
        Self {
            table: table.to_owned(),
            column: target.map(|target| columns[target].field.name.clone()),
            ts: period.start,
            grain: period.grain,
            compared_with: diagnosis.baseline.iter().map(|period| window.periods[*period].start).collect(),
            filter: symptom.as_ref().map(|symptom| Filter::new(period, &times, symptom.values.as_ref(), &slices)),
            symptom,
            causes,
            companions: diagnosis.companions.iter().zip(&counts.companions).map(companion).collect(),
            origin,
            sampled: diagnosis.is_sampled,
        }
    }
}

/// Turns exact tallies into the figures of a diagnosis.
struct Figures<'a> {
    all: Tally,
    diagnosis: &'a Diagnosis,
}

impl Figures<'_> {
    /// The symptom's figure before and now.
    fn of(&self, part: &Tally) -> [Option<f64>; 2] {
        [&self.diagnosis.baseline[..], &[NOW]].map(|periods| match self.diagnosis.symptom {
            Some(_) => Some(part.bad_in(periods)).filter(|bad| bad.whole > 0.0).map(|bad| bad.rate()),
            None => Some(median(periods.iter().map(|period| part.rows(*period)))),
        })
    }

    /// How many more rows a part has than usual or, if the symptom is of values, how many more bad ones.
    fn excess(&self, part: &Tally) -> f64 {
        let [before, now] = self.of(part);
        let before = before.or(self.of(&self.all)[0]).unwrap_or_default();
        let rows = if self.diagnosis.symptom.is_some() { part.rows(NOW) } else { 1.0 };
        (now.unwrap_or_default() - before) * rows
    }

    fn cause(&self, kind: CauseKind, slice: Vec<Term>, tally: &Tally) -> Cause {
        let share = match kind {
            CauseKind::Mix => BadRows { all: self.all, baseline: &self.diagnosis.baseline }.share_of_mix(tally),
            // If the rest has moved the other way, the slice explains all of the change.
            _ => 1.0 / (1.0 + (self.excess(&(self.all - *tally)) / self.excess(tally)).max(0.0)),
        };
        let [before, now] = self.of(tally);
        let sizes = tally.shares_of(&self.all);
        let rows = tally.rows(NOW) as u64;
        Cause {
            slice,
            kind,
            share: share.clamp(0.0, 1.0),
            before,
            now,
            rows,
            size_before: sizes.usual(),
            size_now: sizes.now(),
        }
    }
}
