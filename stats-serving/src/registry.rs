//! What all threads share.
//!
//! A serving thread counts into a *tally* of its own, so that it never waits for another. Before each export, a
//! *collection* moves the counts of all tallies into the totals.
//!
//! Locks are taken in this order: `lists`, a thread's tally, the table of series, the totals' counts.

use std::sync::Arc;

use parking_lot::Mutex;
use thread_local::ThreadLocal;

use crate::list_tally::ListTallies;
use crate::per_thread::PerThread;
use crate::sampling::{SampleFigures, Sampler};
use crate::tally::ThreadTally;
use crate::totals::SeriesTotals;

#[derive(Debug)]
pub(crate) struct Registry {
    pub(crate) totals: SeriesTotals,
    /// A thread that ends leaves its tally here, and the next new thread carries on with it.
    pub(crate) tallies: ThreadLocal<PerThread<ThreadTally>>,
    pub(crate) lists: Mutex<Vec<Arc<ListTallies>>>,
    pub(crate) sampler: Option<Arc<Sampler>>,
}

impl Registry {
    pub(crate) fn new(max_series: usize, sampler: Option<Arc<Sampler>>) -> Self {
        Self { totals: SeriesTotals::new(max_series), tallies: ThreadLocal::new(), lists: Mutex::default(), sampler }
    }

    /// Moves every thread's counts into the totals.
    pub(crate) fn collect(&self) {
        for list in self.lists.lock().iter() {
            list.drain(&self.totals);
        }
        for tally in &self.tallies {
            tally.0.lock().drain(&self.totals);
        }
    }

    /// The sampler, if this response is to be sampled.
    #[inline]
    pub(crate) fn draw(&self) -> Option<&Sampler> {
        self.sampler.as_deref().filter(|sampler| sampler.draw())
    }

    /// The figures of each series' sampled values; empty without sampling.
    pub(crate) fn summaries(&self) -> Arc<[Option<SampleFigures>]> {
        self.sampler.as_ref().map(|sampler| sampler.summaries()).unwrap_or_default()
    }
}
