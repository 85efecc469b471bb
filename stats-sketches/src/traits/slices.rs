//! A period's figures for each value of one column.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::numbers::{size_code, typical_size};

const MOST_SLICES: usize = 256;
const FEWEST_SLICES: usize = 16;
/// A wide table keeps fewer slices, so that slices times columns stay below this.
const MOST_FIGURES: usize = 50_000;
/// Up to this many times as many values get figures as are kept, while all periods' figures stay below the second number.
const CANDIDATES: usize = 16;
const MOST_CANDIDATE_FIGURES: usize = 1 << 20;
/// How many of the values that came too late to get figures have their rows counted.
const MOST_LATECOMERS: usize = 1 << 17;

/// The slices of one column in one period.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slicing {
    /// The field id of the column whose values make the slices.
    pub by: i32,
    /// The field ids of the columns that each slice has figures of.
    pub columns: Vec<i32>,
    /// The largest slices, largest first.
    pub slices: Vec<Slice>,
    /// The rows of all the others.
    pub pooled_rows: u64,
}

/// The rows that have one value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slice {
    /// That value as text, unless it is null.
    pub value: Option<String>,
    /// How many rows have it.
    pub rows: u64,
    /// In the order of [`Slicing::columns`].
    pub columns: Vec<SliceColumn>,
}

/// One column within one slice.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SliceColumn {
    /// How many of its values are null, if that is known.
    pub nulls: Option<u64>,
    /// If it has numbers, and they were read.
    pub numbers: Option<SliceNumbers>,
}

/// The numbers of one column within one slice.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SliceNumbers {
    /// How many are NaN.
    pub nans: u64,
    /// How many are finite and not 0.
    pub sized: u64,
    /// Of those, as [`NumberTraits::typical_size`](super::NumberTraits::typical_size). It is NaN without any.
    pub typical_size: f32,
    /// Of the finite ones. It is NaN without any.
    pub mean: f32,
}

impl Slicing {
    /// How many rows have a value. That is unknown for one that may be among those that were pooled.
    pub fn rows_of(&self, slice: Option<&Slice>) -> Option<u64> {
        slice.map(|slice| slice.rows).or((self.pooled_rows == 0).then_some(0))
    }
}

impl Slice {
    /// Its name, such as `country=NO`, given that of the slicing column.
    pub fn name(&self, by: &str) -> String {
        format!("{by}={}", self.value.as_deref().unwrap_or("(null)"))
    }
}

/// A period, and the hash of a value.
type SliceKey = (usize, u64);

/// Builds the [`Slicing`] of each of some periods, in bounded memory.
#[derive(Clone, Debug)]
pub struct SliceCounter {
    kept: usize,
    /// For each period, how many more values can get figures.
    room: Vec<usize>,
    /// If it is set, only these can.
    admitted: Option<HashSet<SliceKey>>,
    indexes: HashMap<SliceKey, u32>,
    /// The first stands for no slice.
    slices: Vec<Candidate>,
    /// By column, and then in the order of `slices`.
    sums: Vec<Vec<SliceSums>>,
    has_numbers: Vec<bool>,
    /// At least so many rows have each of these values, which found no room.
    latecomers: HashMap<SliceKey, u64>,
    pooled_rows: Vec<u64>,
}

#[derive(Clone, Debug, Default)]
struct Candidate {
    key: SliceKey,
    value: Option<String>,
    rows: u64,
}

#[derive(Clone, Copy, Debug, Default)]
struct SliceSums {
    sum: f64,
    sizes: u64,
    zeros: u64,
    nulls: u64,
    nans: u64,
    infinities: u64,
    has_unknown_nulls: bool,
}

impl SliceCounter {
    /// The slice of a row that gets no figures.
    pub const NO_SLICE: u32 = 0;

    /// For so many periods, and the figures of so many columns.
    pub fn new(periods: usize, columns: usize) -> Self {
        let kept = (MOST_FIGURES / columns.max(1)).clamp(FEWEST_SLICES, MOST_SLICES);
        let room = (MOST_CANDIDATE_FIGURES / (periods * columns).max(1)).clamp(kept, kept * CANDIDATES);
        Self {
            kept,
            room: vec![room; periods],
            admitted: None,
            indexes: HashMap::default(),
            slices: vec![Candidate::default()],
            sums: vec![vec![SliceSums::default()]; columns],
            has_numbers: vec![false; columns],
            latecomers: HashMap::default(),
            pooled_rows: vec![0; periods],
        }
    }

    /// Adds rows by the `hash` of their value in the slicing column, which `name` can put into words. Returns their slice.
    #[inline]
    pub fn add(&mut self, period: usize, hash: u64, rows: u64, name: impl FnOnce() -> Option<String>) -> u32 {
        let key = (period, hash);
        let index = self.indexes.get(&key).copied().unwrap_or_else(|| self.admit(key, rows, name));
        self.slices[index as usize].rows += rows;
        index
    }

    #[cold]
    fn admit(&mut self, key: SliceKey, rows: u64, name: impl FnOnce() -> Option<String>) -> u32 {
        let room = &mut self.room[key.0];
        if *room > 0 && self.admitted.as_ref().is_none_or(|admitted| admitted.contains(&key)) {
            *room -= 1;
            self.slices.push(Candidate { key, value: name(), rows: 0 });
            self.sums.iter_mut().for_each(|sums| sums.push(SliceSums::default()));
            return *self.indexes.entry(key).or_insert(self.slices.len() as u32 - 1);
        }
        self.pooled_rows[key.0] += rows;
        *self.latecomers.entry(key).or_default() += rows;
        if self.latecomers.len() > MOST_LATECOMERS {
            // As Misra and Gries do: every count gives up the median one, which leaves the large ones.
            let mut counts: Vec<_> = self.latecomers.values().copied().collect();
            let median = *counts.select_nth_unstable(MOST_LATECOMERS / 2).1;
            self.latecomers.values_mut().for_each(|rows| *rows = rows.saturating_sub(median));
            self.latecomers.retain(|_, rows| *rows > 0);
        }
        Self::NO_SLICE
    }

    /// Adds a column's values in rows of these `slices`. Each has the `numbers` of its code, and the last code is null.
    pub fn add_numbers(&mut self, column: usize, slices: &[u32], codes: &[u32], numbers: &[f64]) {
        self.has_numbers[column] = true;
        let all = &mut self.sums[column][..];
        for (slice, code) in slices.iter().zip(codes) {
            let sums = &mut all[*slice as usize];
            match numbers[*code as usize] {
                number if number.is_finite() => {
                    sums.sum += number;
                    sums.sizes += size_code(number);
                    sums.zeros += u64::from(number == 0.0);
                }
                _ if *code as usize + 1 == numbers.len() => sums.nulls += 1,
                number if number.is_nan() => sums.nans += 1,
                _ => sums.infinities += 1,
            }
        }
    }

    /// The same for a column of anything but numbers.
    pub fn add_nulls(&mut self, column: usize, slices: &[u32], codes: &[u32], null_code: u32) {
        let nulls = slices.iter().zip(codes).filter(|(_, code)| **code == null_code);
        nulls.for_each(|(slice, _)| self.sums[column][*slice as usize].nulls += 1);
    }

    /// Adds the null count of each column, in rows of one slice that are not read.
    pub fn add_null_counts(&mut self, slice: u32, nulls: &[Option<u64>]) {
        for (sums, nulls) in self.sums.iter_mut().zip(nulls) {
            sums[slice as usize].nulls += nulls.unwrap_or(0);
            sums[slice as usize].has_unknown_nulls |= nulls.is_none();
        }
    }

    /// The largest values of each period, each with its index if it has figures.
    fn largest(&self, with_latecomers: bool) -> Vec<Vec<(SliceKey, Option<usize>)>> {
        let mut ranked = vec![Vec::new(); self.room.len()];
        for (index, Candidate { key, value, rows }) in
            self.slices.iter().enumerate().skip(1).filter(|(_, it)| it.rows > 0)
        {
            ranked[key.0].push((Reverse(*rows), false, value, *key, Some(index)));
        }
        for (key, rows) in self.latecomers.iter().filter(|_| with_latecomers) {
            ranked[key.0].push((Reverse(*rows), true, &None, *key, None));
        }
        ranked.iter_mut().for_each(|values| values.sort_unstable());
        ranked.into_iter().map(|values| values.into_iter().take(self.kept).map(|it| (it.3, it.4)).collect()).collect()
    }

    /// Whether one of the largest slices has no figures, because it first appeared when there was no room left.
    pub fn has_missed_any(&self) -> bool {
        !self.latecomers.is_empty() && self.largest(true).iter().flatten().any(|(_, index)| index.is_none())
    }

    /// An empty counter for the same rows, which keeps its room for the slices that have turned out largest.
    pub fn for_largest(&self) -> Self {
        let admitted = self.largest(true).into_iter().flatten().map(|(key, _)| key).collect();
        Self { admitted: Some(admitted), ..Self::new(self.room.len(), self.sums.len()) }
    }

    /// One for each period. The arguments are the field ids of the slicing column and of the others.
    pub fn finish(self, by: i32, columns: &[i32]) -> Vec<Slicing> {
        let mut all_rows = self.pooled_rows.clone();
        self.slices[1..].iter().for_each(|slice| all_rows[slice.key.0] += slice.rows);
        let slice = |index: usize| {
            let Candidate { value, rows, .. } = self.slices[index].clone();
            let columns = self.sums.iter().zip(&self.has_numbers).map(|(sums, has)| sums[index].figures(rows, *has));
            Slice { value, rows, columns: columns.collect() }
        };
        let slicing = |(largest, rows): (Vec<(_, Option<usize>)>, u64)| {
            let slices: Vec<_> = largest.into_iter().filter_map(|(_, index)| index).map(slice).collect();
            let pooled_rows = rows - slices.iter().map(|slice| slice.rows).sum::<u64>();
            Slicing { by, columns: columns.to_vec(), slices, pooled_rows }
        };
        self.largest(false).into_iter().zip(all_rows).map(slicing).collect()
    }
}

impl SliceSums {
    fn figures(self, rows: u64, has_numbers: bool) -> SliceColumn {
        // A file that was damaged halfway has added its rows and not all its values. Its period is left out.
        let finite = rows.saturating_sub(self.nulls + self.nans + self.infinities);
        let sized = finite.saturating_sub(self.zeros);
        let numbers = SliceNumbers {
            nans: self.nans,
            sized,
            typical_size: typical_size(self.sizes as f64, sized).map_or(f32::NAN, |size| size as f32),
            mean: (self.sum / finite as f64) as f32,
        };
        SliceColumn { nulls: (!self.has_unknown_nulls).then_some(self.nulls), numbers: has_numbers.then_some(numbers) }
    }
}
