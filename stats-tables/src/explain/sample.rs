//! The codes of the window's rows in memory, and the counting of some of them.

use parking_lot::Mutex;
use stats_core::Result;
use stats_core::cpu::cores;
use stats_lake::threads::for_each_on_demand;
use stats_lake::work::Abandoned;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::coding::{Code, CodedColumn, Condition};
use super::tally::{NOW, Tally, class};
use super::window::{Group, NO_PERIOD, Window};

/// Past either limit, rows are picked at random. A code takes two bytes.
const MOST_CODES: u64 = 250_000_000;
const MOST_ROWS: u64 = 16_000_000;

pub(super) struct Sample<'a> {
    /// For each column, the code of each row.
    codes: Vec<Vec<Code>>,
    /// For each row, the position of its period.
    periods: Vec<u8>,
    /// The share of the rows that it has: of the period that is explained, and of the earlier ones.
    rates: [f64; 2],
    abandoned: &'a Abandoned,
}

/// Some rows of a sample.
pub(super) struct Selection {
    rows: Vec<u32>,
    /// Of each row, as in [`Tally`].
    classes: Vec<u8>,
}

impl<'a> Sample<'a> {
    pub(super) fn read(window: &Window<'a>, columns: &[CodedColumn]) -> Result<Self> {
        let room = MOST_ROWS.min(MOST_CODES / columns.len().max(1) as u64);
        let [now, earlier] = window.rows();
        // Each side gets half of the room, and what the other leaves.
        let rate = |own: u64, other: u64| ((room - other.min(room / 2)) as f64 / own.max(1) as f64).min(1.0);
        let rates = [rate(now, earlier), rate(earlier, now)];
        let capacity = (now + earlier).min(room + room / 100) as usize;
        let codes = columns.iter().map(|_| Vec::with_capacity(capacity)).collect();
        let sample = Mutex::new(Self { codes, periods: Vec::new(), rates, abandoned: window.abandoned });
        window.read_all(|group| {
            let rows = pick(group, window.files[group.file].placed.live.identity, rates);
            let codes = columns.iter().map(|column| Ok(only(column.read(group)?, &rows)));
            let codes = codes.collect::<Result<Vec<_>>>()?;
            let mut sample = sample.lock();
            sample.codes.iter_mut().zip(codes).for_each(|(all, more)| all.extend(more));
            sample.periods.extend(only(group.periods.clone(), &rows));
            Ok(())
        })?;
        Ok(sample.into_inner())
    }

    pub(super) fn is_partial(&self) -> bool {
        self.rates != [1.0; 2]
    }

    /// How many of a period's rows one row of the sample stands for.
    pub(super) fn weight(&self, period: usize) -> f64 {
        1.0 / self.rates[usize::from(period != NOW)]
    }

    /// All rows. The bad ones are those that have the `symptom`.
    pub(super) fn all(&self, symptom: Option<&Condition>) -> Selection {
        let classes = match symptom {
            Some(symptom) => {
                let is_bad = symptom.mask();
                let rows = self.periods.iter().zip(&self.codes[symptom.column]);
                rows.map(|(period, code)| class(*period, is_bad[usize::from(*code)])).collect()
            }
            None => self.periods.iter().map(|period| class(*period, false)).collect(),
        };
        Selection { rows: (0..self.periods.len() as u32).collect(), classes }
    }

    /// The rows of `selection` that are in a slice, or else those that are not.
    pub(super) fn split(&self, selection: &Selection, slice: &[Condition], inside: bool) -> Selection {
        let mut is_inside = vec![true; selection.rows.len()];
        for condition in slice {
            let mask = condition.mask();
            let codes = &self.codes[condition.column];
            let rows = is_inside.iter_mut().zip(&selection.rows);
            rows.for_each(|(is_inside, row)| *is_inside &= mask[usize::from(codes[*row as usize])]);
        }
        let kept = positions(is_inside.into_iter().map(|is_inside| is_inside == inside));
        Selection { rows: picked(&selection.rows, &kept), classes: picked(&selection.classes, &kept) }
    }

    /// The tally of each code of one column, which has `code_count` of them.
    pub(super) fn count(&self, selection: &Selection, column: usize, code_count: usize) -> Vec<Tally> {
        let codes = &self.codes[column];
        let mut tallies = vec![Tally::default(); code_count];
        for (row, class) in selection.rows.iter().zip(&selection.classes) {
            tallies[usize::from(codes[*row as usize])].0[usize::from(*class)] += 1;
        }
        tallies
    }

    /// Does `work` for each of `columns` on all cores, and gives the results in the same order.
    pub(super) fn for_columns<T: Send>(&self, columns: &[usize], work: impl Fn(usize) -> T + Sync) -> Result<Vec<T>> {
        let mut results: Vec<_> = columns.iter().map(|_| None).collect();
        let work = |(): &mut (), (column, result): (&usize, &mut Option<T>)| {
            *result = Some(work(*column));
            self.abandoned.check()
        };
        for_each_on_demand(columns.iter().zip(&mut results), cores(), || (), work)?;
        Ok(results.into_iter().flatten().collect())
    }
}

impl Selection {
    pub(super) fn tally(&self) -> Tally {
        let mut tally = Tally::default();
        self.classes.iter().for_each(|class| tally.0[usize::from(*class)] += 1);
        tally
    }
}

/// The rows of a group that join the sample. They are the same in every run.
fn pick(group: &Group, file: u64, rates: [f64; 2]) -> Vec<u32> {
    let is_picked = |(row, period): (u64, &u8)| {
        let rate = rates[usize::from(usize::from(*period) != NOW)];
        let draw = || xxh3_64_with_seed(&row.to_le_bytes(), file) as f64 / u64::MAX as f64;
        *period != NO_PERIOD && (rate == 1.0 || draw() < rate)
    };
    positions((group.first_row..).zip(&group.periods).map(is_picked))
}

/// The positions that are true. It has no branch, which would be mispredicted for half of the rows.
fn positions(flags: impl Iterator<Item = bool>) -> Vec<u32> {
    let mut found = vec![0; flags.size_hint().0 + 1];
    let mut count = 0;
    for (position, flag) in (0..).zip(flags) {
        found[count] = position;
        count += usize::from(flag);
    }
    found.truncate(count);
    found
}

fn picked<T: Copy>(all: &[T], positions: &[u32]) -> Vec<T> {
    positions.iter().map(|position| all[*position as usize]).collect()
}

/// As [`picked`], without a copy if that is all of them.
fn only<T: Copy>(all: Vec<T>, positions: &[u32]) -> Vec<T> {
    if positions.len() == all.len() { all } else { picked(&all, positions) }
}
