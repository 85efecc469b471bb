//! Gives each value of a column a small number, its *code*, by which rows are counted.

use std::ops::Range;

use indexmap::IndexMap;
use parking_lot::Mutex;
use stats_core::time::HOUR;
use stats_core::{Result, Scalar};
use stats_lake::field::Field;
use stats_lake::parquet::{Entries, List, PerEntry};

use super::term::{Term, Test};
use super::window::Group;

pub(super) type Code = u16;

pub(super) const NULL: Code = 0;
/// A NaN, or a list that has one.
pub(super) const NAN: Code = 1;
pub(super) const ZERO_VECTOR: Code = 2;
/// Any value that has no code of its own.
const OTHER: Code = 3;
/// The code of the first bin or category.
pub(super) const FIRST: Code = 4;

const MOST_CATEGORIES: usize = 1024;
const LONGEST_CATEGORY: usize = 200;

pub(super) struct CodedColumn {
    pub(super) field: Field,
    pub(super) coding: Coding,
}

pub(super) enum Coding {
    /// Numbers, cut into bins at ascending edges.
    Bins {
        measure: Measure,
        edges: Vec<Edge>,
    },
    Categories(Mutex<Categories>),
    /// Only whether a value is null.
    Presence,
}

/// What the numbers in bins are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Measure {
    /// Integers of which there are so few that each has a bin.
    FewIntegers,
    Amount,
    /// The hour of a timestamp, in UTC.
    Hour,
    /// The length of a list.
    Length,
}

/// The start of a bin. It lies at a value, or just above it.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) struct Edge {
    pub(super) value: f64,
    pub(super) is_above: bool,
}

/// The values of a column in the order of their codes. It grows as rows are read.
pub(super) struct Categories {
    values: IndexMap<Vec<u8>, Scalar<'static>, foldhash::fast::RandomState>,
    /// How many it had before any thread added to it.
    seeded: usize,
    is_full: bool,
}

/// The rows in which a column has one of some codes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Condition {
    /// The position of the column.
    pub(super) column: usize,
    /// Ascending. Those of bins have no gaps.
    pub(super) codes: Vec<Code>,
}

impl Condition {
    /// For each code, whether it is one of these.
    pub(super) fn mask(&self) -> Vec<bool> {
        let mut mask = vec![false; usize::from(Code::MAX) + 1];
        self.codes.iter().for_each(|code| mask[usize::from(*code)] = true);
        mask
    }
}

impl Edge {
    pub(super) fn at(value: f64) -> Self {
        Self { value, is_above: false }
    }

    pub(super) fn above(value: f64) -> Self {
        Self { value, is_above: true }
    }

    fn lowest_value(self) -> f64 {
        if self.is_above { self.value.next_up() } else { self.value }
    }
}

impl Measure {
    #[inline(always)]
    pub(super) fn of(self, value: &Scalar) -> Option<f64> {
        match (self, value) {
            (Self::Hour, _) => Some(value.as_millis()?.div_euclid(HOUR).rem_euclid(24) as f64),
            (_, Scalar::Decimal(unscaled, scale)) => Some(*unscaled as f64 / 10f64.powi((*scale).into())),
            _ => value.as_f64(),
        }
    }
}

impl Categories {
    /// `frequent` get the first codes. They are told apart even if the column has too many values.
    pub(super) fn seeded<'a>(frequent: impl Iterator<Item = &'a Scalar<'static>>) -> Self {
        let mut categories = Self { values: IndexMap::default(), seeded: 0, is_full: false };
        frequent.for_each(|value| _ = categories.code(value));
        Self { seeded: categories.values.len(), ..categories }
    }

    /// A long text is no category.
    pub(super) fn has_room_for(value: &Scalar) -> bool {
        !matches!(value, Scalar::Bytes(bytes, _) if bytes.len() > LONGEST_CATEGORY)
    }

    fn code(&mut self, value: &Scalar) -> Code {
        let integer;
        let key: &[u8] = match value {
            Scalar::Bytes(bytes, _) if Self::has_room_for(value) => bytes,
            Scalar::Integer(number, _) => {
                integer = number.to_le_bytes();
                &integer
            }
            _ => return OTHER,
        };
        match self.values.get_index_of(key) {
            Some(position) => FIRST + position as Code,
            None if self.values.len() < MOST_CATEGORIES => {
                FIRST + self.values.insert_full(key.to_vec(), value.clone().into_owned()).0 as Code
            }
            None => {
                self.is_full = true;
                OTHER
            }
        }
    }
}

impl CodedColumn {
    /// One more than its highest code.
    pub(super) fn code_count(&self) -> usize {
        usize::from(FIRST)
            + match &self.coding {
                Coding::Bins { edges, .. } => edges.len() + 1,
                Coding::Categories(categories) => categories.lock().values.len(),
                Coding::Presence => 0,
            }
    }

    /// The codes that stand for one value each, in an order that does not depend on the threads' timing.
    pub(super) fn single_values(&self) -> Vec<Code> {
        match &self.coding {
            Coding::Bins { edges, .. } => {
                let bins = edges.windows(2).zip(FIRST + 1..);
                bins.filter(|(ends, _)| ends[0].value == ends[1].value).map(|(_, code)| code).collect()
            }
            Coding::Categories(categories) => {
                let Categories { values, seeded, is_full } = &*categories.lock();
                // Which further values found room was a matter of chance.
                let mut known: Vec<_> =
                    values.keys().zip(FIRST..).take(if *is_full { *seeded } else { values.len() }).collect();
                known.sort_unstable();
                known.into_iter().map(|(_, code)| code).collect()
            }
            Coding::Presence => Vec::new(),
        }
    }

    /// The codes of its bins.
    pub(super) fn bins(&self) -> Range<Code> {
        FIRST..if self.measure().is_some() { self.code_count() as Code } else { FIRST }
    }

    pub(super) fn measure(&self) -> Option<Measure> {
        if let Coding::Bins { measure, .. } = self.coding { Some(measure) } else { None }
    }

    /// What ascending `codes` stand for.
    pub(super) fn term(&self, codes: &[Code]) -> Term {
        let test = match (codes, &self.coding) {
            ([NAN], _) => Test::Nan,
            ([ZERO_VECTOR], _) => Test::ZeroVector,
            ([NULL], _) | ([], _) | (_, Coding::Presence) => Test::Null,
            ([first, ..], Coding::Bins { edges, .. }) => {
                let low = usize::from(first - FIRST).checked_sub(1).map(|edge| edges[edge]);
                Test::Within(low, edges.get(usize::from(first - FIRST) + codes.len() - 1).copied())
            }
            (_, Coding::Categories(categories)) => {
                let known = &categories.lock().values;
                let mut values: Vec<_> = codes.iter().map(|code| known[usize::from(code - FIRST)].clone()).collect();
                values.sort_by_cached_key(ToString::to_string);
                Test::OneOf(values)
            }
        };
        Term::new(&self.field, self.measure(), test)
    }

    /// The code of each row of a group.
    pub(super) fn read(&self, group: &Group) -> Result<Vec<Code>> {
        let parquet = &group.open.rows.parquet;
        let mut codes = vec![NULL; group.periods.len()];
        if let Coding::Bins { measure: Measure::Length, edges } = &self.coding {
            let bin = binning(edges);
            parquet.visit_lists(group.metadata, &self.field, |row, List { length, numbers, .. }| {
                codes[row] = match numbers {
                    _ if numbers.iter().any(|number| number.is_nan()) => NAN,
                    [_, ..] if numbers.iter().all(|number| *number == 0.0) => ZERO_VECTOR,
                    _ => bin(length as f64),
                };
            })?;
            return Ok(codes);
        }
        let mut of_entry = PerEntry::default();
        let source = group.open.sources_of(std::slice::from_ref(&self.field))?;
        parquet.visit_columns(group.metadata, &source, |_, page| {
            let of_entry = of_entry.of(page, |entries| self.codes_of(entries));
            let rows = codes[page.rows.clone()].iter_mut().zip(page.codes);
            rows.for_each(|(row, entry)| *row = of_entry[*entry as usize]);
        })?;
        Ok(codes)
    }

    fn codes_of(&self, entries: &Entries) -> Vec<Code> {
        match &self.coding {
            Coding::Bins { measure, edges } => {
                let bin = binning(edges);
                entries.map(|value| value.map_or(NULL, |value| measure.of(value).map_or(OTHER, &bin)))
            }
            Coding::Categories(categories) => {
                let mut categories = categories.lock();
                entries.map(|value| value.map_or(NULL, |value| categories.code(value)))
            }
            Coding::Presence => entries.map(|value| value.map_or(NULL, |_| OTHER)),
        }
    }
}

fn binning(edges: &[Edge]) -> impl Fn(f64) -> Code {
    let starts: Vec<_> = edges.iter().map(|edge| edge.lowest_value()).collect();
    move |number| if number.is_nan() { NAN } else { FIRST + starts.partition_point(|start| *start <= number) as Code }
}
