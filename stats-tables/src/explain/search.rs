//! Finds the slice with the best score, by narrowing the most promising ones a column at a time.

use std::ops::Range;

use stats_core::Result;

use super::coding::{Code, CodedColumn, Condition, Measure, NULL};
use super::evidence::Objective;
use super::sample::{Sample, Selection};
use super::tally::{MOST_PERIODS, NOW, Tally};

const MOST_COLUMNS: usize = 3;
/// How many slices of each size are narrowed further, and how many of those may differ only in their last value.
const BEAM: usize = 8;
const BEAM_PER_COLUMN: usize = 2;
/// Ranges begin and end at no more than this many places in a column.
const MOST_CUTS: usize = 24;
/// What is left of a slice's evidence for each of its values, and each of its ranges. Faults follow sources, versions
/// and regions far more often than they follow amounts.
const VALUE_DISCOUNT: f64 = 0.99;
const RANGE_DISCOUNT: f64 = 0.9;
/// A slice must be this much likelier than chance, as a natural logarithm.
const LEAST_MERIT: f64 = 3.0;
/// A column follows time if the newest and the oldest period have less than this share of their values in common.
const LEAST_OVERLAP: f64 = 0.1;

/// The rows that meet all of some conditions.
#[derive(Clone)]
pub(super) struct Slice {
    pub(super) conditions: Vec<Condition>,
    pub(super) tally: Tally,
    /// The logarithm of the number of slices that are as simple. The best of them has this much evidence by chance.
    cost: f64,
    discount: f64,
    /// Its evidence, less what its conditions cost.
    merit: f64,
}

pub(super) struct Search<'a> {
    pub(super) sample: &'a Sample<'a>,
    pub(super) columns: &'a [CodedColumn],
    /// The positions of the columns that a slice may name.
    pub(super) candidates: Vec<usize>,
}

impl Search<'_> {
    /// Leaves out the columns that follow time, such as ids. Their slices come and go by themselves.
    pub(super) fn without_clocks(&self, rows: &Selection) -> Result<Self> {
        let all = rows.tally();
        let oldest = (NOW..MOST_PERIODS).rfind(|period| all.rows(*period) > 0.0).unwrap_or(NOW);
        let overlap = |tally: &Tally| f64::min(tally.rows(NOW) / all.rows(NOW), tally.rows(oldest) / all.rows(oldest));
        let unless_clock = |column: usize| {
            let tallies = self.sample.count(rows, column, self.columns[column].code_count());
            (tallies.iter().map(overlap).sum::<f64>() >= LEAST_OVERLAP).then_some(column)
        };
        let candidates = self.sample.for_columns(&self.candidates, unless_clock)?;
        Ok(Self { candidates: candidates.into_iter().flatten().collect(), ..*self })
    }

    /// Leaves out the amounts. They drift by themselves, which moves rows from one of their ranges to another.
    pub(super) fn without_amounts(&self) -> Self {
        Self {
            candidates: self.candidates.iter().copied().filter(|column| !self.is_amount(*column)).collect(),
            ..*self
        }
    }

    pub(super) fn is_amount(&self, column: usize) -> bool {
        self.columns[column].measure() == Some(Measure::Amount)
    }

    /// The best slice of `rows`, if it is convincing.
    pub(super) fn best(&self, rows: &Selection, objective: &impl Objective) -> Result<Option<Slice>> {
        let whole = Slice { conditions: Vec::new(), tally: rows.tally(), cost: 0.0, discount: 1.0, merit: 0.0 };
        let mut best = whole.clone();
        let mut beam = vec![whole];
        for _ in 0..MOST_COLUMNS {
            let mut narrower = Vec::new();
            for slice in &beam {
                let inside = (!slice.conditions.is_empty()).then(|| self.sample.split(rows, &slice.conditions, true));
                let narrow = |column| self.narrow(slice, inside.as_ref().unwrap_or(rows), column, objective);
                narrower.extend(self.sample.for_columns(&self.candidates, narrow)?.into_iter().flatten());
            }
            beam = most_promising(narrower, BEAM);
            if let Some(first) = beam.first().filter(|first| first.merit > best.merit) {
                best = first.clone();
            }
        }
        Ok(Some(best).filter(|best| best.merit > LEAST_MERIT && objective.is_convincing(&best.tally)))
    }

    /// The best slices that add a condition on one column to `slice`, which has `rows`.
    fn narrow(&self, slice: &Slice, rows: &Selection, position: usize, objective: &impl Objective) -> Vec<Slice> {
        if slice.conditions.iter().any(|condition| condition.column == position) {
            return Vec::new();
        }
        let column = &self.columns[position];
        let tallies = self.sample.count(rows, position, column.code_count());
        let values = [NULL].into_iter().chain(column.single_values());
        let values: Vec<_> = values.map(|code| (code..code + 1, tallies[usize::from(code)])).collect();
        let value_discount = if self.is_amount(position) { RANGE_DISCOUNT } else { VALUE_DISCOUNT };
        let mut narrower = Vec::new();
        for (mut options, discount) in [(values, value_discount), (ranges(column.bins(), &tallies), RANGE_DISCOUNT)] {
            // A condition that only sets the earlier periods aside, such as today's date, says nothing.
            options.retain(|(_, tally)| !tally.is_empty() && tally.rows(NOW) < slice.tally.rows(NOW));
            let cost = slice.cost + ((self.candidates.len() * options.len()) as f64).ln();
            for (codes, tally) in options {
                let discount = slice.discount * if codes.start == NULL { VALUE_DISCOUNT } else { discount };
                let score = objective.score(&tally);
                if score > 0.0 {
                    let mut conditions = slice.conditions.clone();
                    conditions.push(Condition { column: position, codes: codes.collect() });
                    conditions.sort_by_key(|condition| condition.column);
                    narrower.push(Slice { conditions, tally, cost, discount, merit: score * discount - cost });
                }
            }
        }
        most_promising(narrower, BEAM_PER_COLUMN)
    }
}

/// Of slices that have the same rows, only the first is kept.
fn most_promising(mut slices: Vec<Slice>, count: usize) -> Vec<Slice> {
    slices.sort_by(|a, b| b.merit.total_cmp(&a.merit));
    let mut kept = Vec::<Slice>::new();
    for slice in slices {
        if kept.len() < count && kept.iter().all(|other| other.tally != slice.tally) {
            kept.push(slice);
        }
    }
    kept
}

/// Runs of neighbouring `bins`, each with its tally. A run that takes the first or the last rows is open at that end.
fn ranges(bins: Range<Code>, tallies: &[Tally]) -> Vec<(Range<Code>, Tally)> {
    let used: Vec<_> = bins.clone().filter(|code| !tallies[usize::from(*code)].is_empty()).collect();
    let pieces: Vec<_> = used.chunks(used.len().div_ceil(MOST_CUTS).max(1)).collect();
    let mut ranges = Vec::new();
    for first in 0..pieces.len() {
        let start = if first == 0 { bins.start } else { pieces[first][0] };
        let mut tally = Tally::default();
        for (last, piece) in pieces.iter().enumerate().skip(first) {
            tally = tally + piece.iter().map(|code| tallies[usize::from(*code)]).sum();
            let is_last = last + 1 == pieces.len();
            let end = if is_last { bins.end } else { piece[piece.len() - 1] + 1 };
            ranges.extend((first > 0 || !is_last).then_some((start..end, tally)));
        }
    }
    ranges
}
