//! Finds the traits that take whole rows or lists: those of lists and maps, of the key, and of slices.

use std::rc::Rc;

use stats_core::{Column, Result, RowTraits};
use stats_lake::field::Field;
use stats_lake::parquet::{Coded, Entries, PerEntry};
use stats_sketches::ValueKind;
use stats_sketches::traits::{KeyCounter, ListTraits, SliceCounter, hash_of, key_with};

use super::job::JobGroup;
use super::recipe::RowRecipe;
use super::values::{self, slice_name, value_or_null};

/// The duplicates among this many keys are counted exactly. The periods of one job share that room.
const EXACT_KEYS: usize = 3 << 20;
const FEWEST_EXACT_KEYS: usize = 16 << 10;

/// Builds the row traits of a job's periods.
pub(super) struct RowCounter<'a> {
    recipe: &'a RowRecipe,
    fields: &'a [Field],
    /// The indexes of the fields that have figures by key and by slice.
    columns: Vec<usize>,
    /// For each list, and within that for each period.
    lists: Vec<Vec<ListTraits>>,
    /// For each period, if there is a key.
    keys: Vec<KeyCounter>,
    /// For each slicing column.
    slices: Vec<SliceCounter>,
    periods: usize,
}

/// What is known of the rows of one group before their other columns are read.
struct KnownRows {
    /// Those whose key is in the sample, in order, each with its period and its key.
    sampled: Vec<(usize, usize, u64)>,
    /// For each slicing column, the slice of each row.
    slices: Vec<Vec<u32>>,
    numbers: PerEntry<Vec<f64>>,
}

impl<'a> RowCounter<'a> {
    pub(super) fn new(recipe: &'a RowRecipe, fields: &'a [Field], periods: usize) -> Self {
        let is_by_row = !recipe.key.is_empty() || !recipe.slices.is_empty();
        let columns: Vec<_> =
            (0..fields.len()).filter(|at| is_by_row && !Column::is_pandas_index(&fields[*at].name)).collect();
        let key = KeyCounter::new((EXACT_KEYS / periods).max(FEWEST_EXACT_KEYS), columns.len());
        Self {
            lists: vec![vec![ListTraits::default(); periods]; recipe.lists.len()],
            keys: vec![key; if recipe.key.is_empty() { 0 } else { periods }],
            slices: vec![SliceCounter::new(periods, columns.len()); recipe.slices.len()],
            recipe,
            fields,
            columns,
            periods,
        }
    }

    /// A counter for the same rows, if this one had no room left when a large slice first appeared.
    pub(super) fn second_try(&self) -> Option<Self> {
        let again = || Self {
            slices: self.slices.iter().map(SliceCounter::for_largest).collect(),
            ..Self::new(self.recipe, self.fields, self.periods)
        };
        self.slices.iter().any(SliceCounter::has_missed_any).then(again)
    }

    pub(super) fn add(&mut self, group: &JobGroup) -> Result<()> {
        let known = &mut KnownRows {
            sampled: self.add_keys(group)?,
            slices: self.add_slices(group)?,
            numbers: PerEntry::default(),
        };
        let mut unread: Vec<_> = (0..self.columns.len()).collect();
        for (list, field) in self.recipe.lists.iter().enumerate() {
            let (entries, codes) = self.add_lists(list, group)?;
            if let Some(at) = unread.iter().position(|column| self.fields[self.columns[*column]].id == field.id) {
                let page = Coded {
                    rows: 0..codes.len(),
                    codes: &codes,
                    entries: &entries,
                    is_shared: false,
                    may_have_nulls: true,
                };
                self.add_values(unread.remove(at), &page, known);
            }
        }
        let sources: Vec<_> = unread.iter().map(|column| group.open.sources[self.columns[*column]].clone()).collect();
        group
            .open
            .rows
            .parquet
            .visit_columns(group.metadata, &sources, |at, page| self.add_values(unread[at], page, known))
    }

    /// Returns a column that stands in for the lists, so that they are decoded only once.
    fn add_lists(&mut self, list: usize, group: &JobGroup) -> Result<(Rc<Entries>, Vec<u32>)> {
        let rows = group.targets.rows();
        let mut sums = vec![0.0; rows];
        let mut codes = vec![rows as u32; rows];
        group.open.rows.parquet.visit_lists(group.metadata, &self.recipe.lists[list], |row, found| {
            if let Some(period) = group.targets.of_row(row) {
                self.lists[list][period].add(found.length, found.has_null, found.numbers);
                sums[row] = found.length as f64 + found.numbers.iter().sum::<f64>();
                codes[row] = row as u32;
            }
        })?;
        Ok((Rc::new(Entries::Floats(sums)), codes))
    }

    fn add_values(&mut self, column: usize, page: &Coded, known: &mut KnownRows) {
        let sampled = &known.sampled[known.sampled.partition_point(|(row, ..)| *row < page.rows.start)..];
        for (row, period, key) in sampled.iter().take_while(|(row, ..)| *row < page.rows.end) {
            let value = page.entries.get(page.codes[row - page.rows.start]);
            self.keys[*period].add_value(*key, column, value_or_null(value.as_ref()));
        }
        let kind = values::kind(self.fields[self.columns[column]].kind);
        for (counter, slices) in self.slices.iter_mut().zip(&known.slices) {
            let slices = &slices[page.rows.clone()];
            if matches!(kind, Some(ValueKind::Number | ValueKind::Boolean)) {
                let number = |entries: &Entries| entries.map(|value| value_or_null(value).as_f64().unwrap_or(f64::NAN));
                counter.add_numbers(column, slices, page.codes, known.numbers.of(page, number));
            } else if page.may_have_nulls {
                counter.add_nulls(column, slices, page.codes, page.entries.null_code());
            }
        }
    }

    fn add_keys(&mut self, group: &JobGroup) -> Result<Vec<(usize, usize, u64)>> {
        if self.keys.is_empty() {
            return Ok(Vec::new());
        }
        let mut keys = vec![0; group.targets.rows()];
        visit_hashed(&self.recipe.key, group, |_, page, hashes| {
            let rows = keys[page.rows.clone()].iter_mut().zip(page.codes);
            rows.for_each(|(key, code)| *key = key_with(*key, hashes[*code as usize]));
        })?;
        let live = keys.iter().enumerate().filter_map(|(row, key)| Some((row, group.targets.of_row(row)?, *key)));
        live.clone().for_each(|(_, period, key)| self.keys[period].add(key));
        Ok(live.filter(|(_, period, key)| self.keys[*period].is_sampled(*key)).collect())
    }

    fn add_slices(&mut self, group: &JobGroup) -> Result<Vec<Vec<u32>>> {
        let mut slices = vec![vec![SliceCounter::NO_SLICE; group.targets.rows()]; self.slices.len()];
        visit_hashed(&self.recipe.slices, group, |by, page, hashes| {
            for (row, code) in page.rows.clone().zip(page.codes) {
                let Some(period) = group.targets.of_row(row) else { continue };
                let name = || page.entries.get(*code).as_ref().map(slice_name);
                slices[by][row] = self.slices[by].add(period, hashes[*code as usize], 1, name);
            }
        })?;
        Ok(slices)
    }

    /// One for each period.
    pub(super) fn finish(self) -> Vec<RowTraits> {
        let ids: Vec<_> = self.columns.iter().map(|index| self.fields[*index].id).collect();
        let mut all = vec![RowTraits::default(); self.periods];
        for (field, lists) in self.recipe.lists.iter().zip(self.lists) {
            all.iter_mut().zip(lists).for_each(|(period, traits)| drop(period.lists.insert(field.id, traits)));
        }
        all.iter_mut().zip(self.keys).for_each(|(period, counter)| period.key = Some(counter.finish(&ids)));
        for (field, counter) in self.recipe.slices.iter().zip(self.slices) {
            all.iter_mut()
                .zip(counter.finish(field.id, &ids))
                .for_each(|(period, slicing)| period.slicings.push(slicing));
        }
        all
    }
}

/// Calls `visit` with the index of a field, each of its pages, and the hash of each of the page's entries.
fn visit_hashed(fields: &[Field], group: &JobGroup, mut visit: impl FnMut(usize, &Coded, &[u64])) -> Result<()> {
    let mut hashes = PerEntry::default();
    group.open.rows.parquet.visit_columns(group.metadata, &group.open.sources_of(fields)?, |field, page| {
        visit(field, page, hashes.of(page, |entries| entries.map(|value| hash_of(value_or_null(value), 0))));
    })
}
