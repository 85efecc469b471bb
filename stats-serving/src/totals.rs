//! Every series, and its counts as of the last collection.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{Mutex, RwLock};

use crate::context::Tags;
use crate::series::{SeriesId, SeriesPage, SeriesTable};

/// How often a feature was served, and how often as null.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ServedCounts {
    pub(crate) served: u64,
    pub(crate) nulls: u64,
}

impl ServedCounts {
    #[inline]
    pub(crate) fn one(null: bool) -> Self {
        Self { served: 1, nulls: u64::from(null) }
    }
}

impl std::ops::AddAssign for ServedCounts {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.served += other.served;
        self.nulls += other.nulls;
    }
}

#[derive(Debug)]
pub(crate) struct SeriesTotals {
    pub(crate) max_series: usize,
    series: RwLock<SeriesTable>,
    /// By series.
    counts: Mutex<Vec<ServedCounts>>,
    dropped: AtomicU64,
}

impl SeriesTotals {
    pub(crate) fn new(max_series: usize) -> Self {
        let series = RwLock::new(SeriesTable::new(max_series));
        Self { max_series, series, counts: Mutex::default(), dropped: AtomicU64::new(0) }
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
    pub(crate) fn add(&self, counts: impl IntoIterator<Item = (Option<SeriesId>, ServedCounts)>) {
        let mut totals = self.counts.lock();
        for (id, counts) in counts {
            let Some(id) = id else {
                self.drop_values(counts.served);
                continue;
            };
            if id >= totals.len() {
                totals.resize(id + 1, ServedCounts::default());
            }
            totals[id] += counts;
        }
    }

    pub(crate) fn drop_values(&self, count: u64) {
        self.dropped.fetch_add(count, Relaxed);
    }

    /// Feature values that a limit kept from being counted, as of the last collection.
    pub(crate) fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }

    pub(crate) fn page_count(&self) -> usize {
        self.series.read().pages.len()
    }

    /// A copy of a page and its totals as of the last collection, so that exporting holds no lock.
    pub(crate) fn page(&self, index: usize) -> (SeriesPage, Vec<ServedCounts>) {
        let page = self.series.read().pages[index].clone();
        let totals = self.counts.lock();
        let counts = page.series.iter().map(|series| totals.get(series.id).copied().unwrap_or_default()).collect();
        (page, counts)
    }
}
