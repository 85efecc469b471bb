//! What all threads share: the series, their totals, and the places where uncollected counts wait.
//!
//! Locks are taken in the order lists, a thread's tally, series, totals.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::{Mutex, RwLock};
use thread_local::ThreadLocal;

use crate::context::Tags;
use crate::list::ListTallies;
use crate::sampling::{Sampler, Summary};
use crate::series::{Page, SeriesId, SeriesTable};
use crate::tally::Tally;

/// How often a feature was served, and how often as null.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counts {
    pub(crate) served: u64,
    pub(crate) nulls: u64,
}

impl Counts {
    #[inline]
    pub(crate) fn one(null: bool) -> Self {
        Self { served: 1, nulls: u64::from(null) }
    }
}

impl std::ops::AddAssign for Counts {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.served += other.served;
        self.nulls += other.nulls;
    }
}

/// One thread's state, on cache lines of its own. Only a collection ever competes for the lock.
#[derive(Debug, Default)]
#[repr(align(128))]
pub(crate) struct PerThread<T>(pub(crate) Mutex<T>);

#[derive(Debug)]
pub(crate) struct Registry {
    pub(crate) max_series: usize,
    /// A thread that ends leaves its tally here, and the next new thread carries on with it.
    pub(crate) tallies: ThreadLocal<PerThread<Tally>>,
    pub(crate) lists: Mutex<Vec<Arc<ListTallies>>>,
    pub(crate) sampler: Option<Arc<Sampler>>,
    series: RwLock<SeriesTable>,
    totals: Mutex<Vec<Counts>>,
    dropped: AtomicU64,
}

impl Registry {
    pub(crate) fn new(max_series: usize, sampler: Option<Arc<Sampler>>) -> Self {
        Self {
            max_series,
            tallies: ThreadLocal::new(),
            lists: Mutex::default(),
            sampler,
            series: RwLock::new(SeriesTable::new(max_series)),
            totals: Mutex::default(),
            dropped: AtomicU64::new(0),
        }
    }

    /// The series of this pair, added if it is new; `None` past a limit.
    pub(crate) fn admit(&self, tags: &Arc<Tags>, feature: &str) -> Option<SeriesId> {
        let series = self.series.read();
        let found = series.find(tags, feature);
        if found.is_some() || series.is_full() {
            return found;
        }
        drop(series);
        self.series.write().admit(tags, feature)
    }

    /// Adds to the totals. Values without a series count as dropped.
    pub(crate) fn add(&self, counts: impl IntoIterator<Item = (Option<SeriesId>, Counts)>) {
        let mut totals = self.totals.lock();
        for (id, counts) in counts {
            let Some(id) = id else {
                self.drop_values(counts.served);
                continue;
            };
            if id >= totals.len() {
                totals.resize(id + 1, Counts::default());
            }
            totals[id] += counts;
        }
    }

    pub(crate) fn drop_values(&self, count: u64) {
        self.dropped.fetch_add(count, Relaxed);
    }

    /// Moves every thread's counts into the totals.
    pub(crate) fn collect(&self) {
        for list in self.lists.lock().iter() {
            list.drain(self);
        }
        for tally in &self.tallies {
            tally.0.lock().drain(self);
        }
    }

    /// Feature values that a limit kept from being counted, as of the last collection.
    pub(crate) fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }

    /// The sampler, if this response is to be sampled.
    #[inline]
    pub(crate) fn draw(&self) -> Option<&Sampler> {
        self.sampler.as_deref().filter(|sampler| sampler.draw())
    }

    /// The figures of each series' sampled values; empty without sampling.
    pub(crate) fn summaries(&self) -> Arc<[Option<Summary>]> {
        self.sampler.as_ref().map(|sampler| sampler.summaries()).unwrap_or_default()
    }

    pub(crate) fn page_count(&self) -> usize {
        self.series.read().pages.len()
    }

    /// A copy of a page and its totals as of the last collection, so that exporting holds no lock.
    pub(crate) fn page(&self, index: usize) -> (Page, Vec<Counts>) {
        let page = self.series.read().pages[index].clone();
        let totals = self.totals.lock();
        let counts = page.series.iter().map(|series| totals.get(series.id).copied().unwrap_or_default()).collect();
        (page, counts)
    }
}
