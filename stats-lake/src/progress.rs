//! Tells a caller how far the reading of a table has come.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// A function that is told how many files are done, and how many are known so far.
pub type ProgressFn = Arc<dyn Fn(u64, u64) + Send + Sync>;

/// Counts the work of many threads for a [`ProgressFn`]. The default reports to nobody.
#[derive(Default)]
pub struct Meter {
    report: Option<ProgressFn>,
    done: AtomicU64,
    expected: AtomicU64,
}

impl Meter {
    /// A meter that reports to `report`, if there is one.
    pub fn new(report: Option<ProgressFn>) -> Self {
        Self { report, ..Self::default() }
    }

    /// Announces that there are `more` files to do.
    #[inline]
    pub fn expect(&self, more: usize) {
        self.expected.fetch_add(more as u64, Ordering::Relaxed);
    }

    /// Reports that one more file is done.
    #[inline]
    pub fn advance(&self) {
        if let Some(report) = &self.report {
            report(self.done.fetch_add(1, Ordering::Relaxed) + 1, self.expected.load(Ordering::Relaxed));
        }
    }
}

impl fmt::Debug for Meter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Meter").field("done", &self.done).field("expected", &self.expected).finish_non_exhaustive()
    }
}
