//! Each thread's counts for one registered list of features.

use std::sync::Arc;

use thread_local::ThreadLocal;

use crate::Error;
use crate::context::Tags;
use crate::per_thread::PerThread;
use crate::series::SeriesId;
use crate::tally::is_feature;
use crate::totals::{SeriesTotals, ServedCounts};

#[derive(Debug, Default)]
pub(crate) struct ListTallies {
    len: usize,
    /// The position and series of each name that is a feature.
    pub(crate) features: Vec<(usize, Option<SeriesId>)>,
    threads: ThreadLocal<PerThread<ListTally>>,
}

#[derive(Debug, Default)]
struct ListTally {
    responses: u64,
    nulls: Vec<u64>,
}

impl ListTallies {
    pub(crate) fn new(totals: &SeriesTotals, tags: &Arc<Tags>, names: impl Iterator<Item: AsRef<str>>) -> Self {
        let mut list = Self::default();
        for name in names {
            if is_feature(name.as_ref()) {
                list.features.push((list.len, totals.admit(tags, name.as_ref())));
            }
            list.len += 1;
        }
        list
    }

    #[inline]
    pub(crate) fn count(&self, nulls: impl ExactSizeIterator<Item = bool>) -> Result<(), Error> {
        if nulls.len() != self.len {
            return Err(Error::Length { registered: self.len, found: nulls.len() });
        }
        let mut tally = self.threads.get_or_default().0.lock();
        tally.responses += 1;
        tally.nulls.resize(self.len, 0);
        for (count, null) in tally.nulls.iter_mut().zip(nulls) {
            *count += u64::from(null);
        }
        Ok(())
    }

    pub(crate) fn drain(&self, totals: &SeriesTotals) {
        for tally in &self.threads {
            let mut tally = tally.0.lock();
            let served = std::mem::take(&mut tally.responses);
            if served > 0 {
                totals.add(self.features.iter().map(|&(at, id)| (id, ServedCounts { served, nulls: tally.nulls[at] })));
                tally.nulls.fill(0);
            }
        }
    }
}
