//! The figures of each period, summed by many threads.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use parking_lot::Mutex;
use stats_core::{Grain, Period};

/// How many figures the threads of one pool may hold together before they add them to the shared sums.
const LOCAL_FIGURES: usize = 1 << 19;

pub(super) type Periods = BTreeMap<i64, Period>;

/// Adds a period's figures to those at `start`.
pub(super) fn merge(periods: &mut Periods, start: i64, period: Period) {
    match periods.entry(start) {
        Entry::Vacant(place) => drop(place.insert(Period { start, ..period })),
        Entry::Occupied(mut total) => total.get_mut().merge(&period),
    }
}

/// One thread's own sums, which need no lock. They join the shared ones when they grow large, and when this is dropped.
pub(super) struct Totals<'a> {
    shared: &'a Mutex<Periods>,
    local: Periods,
    columns: usize,
    limit: usize,
}

impl<'a> Totals<'a> {
    pub(super) fn new(shared: &'a Mutex<Periods>, columns: usize, threads: usize) -> Self {
        Self { shared, local: Periods::new(), columns, limit: LOCAL_FIGURES / (columns.max(1) * threads) }
    }

    pub(super) fn period(&mut self, start: i64) -> &mut Period {
        if self.local.len() > self.limit && !self.local.contains_key(&start) {
            self.flush();
        }
        self.local.entry(start).or_insert_with(|| Period::empty(start, Grain::Hour, self.columns))
    }

    fn flush(&mut self) {
        let mut shared = self.shared.lock();
        std::mem::take(&mut self.local).into_iter().for_each(|(start, period)| merge(&mut shared, start, period));
    }
}

impl Drop for Totals<'_> {
    fn drop(&mut self) {
        self.flush();
    }
}
