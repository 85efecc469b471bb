//! Counting by position, for a feature list that is known in advance.

use std::sync::Arc;

use thread_local::ThreadLocal;

use crate::context::{Context, Tags};
use crate::registry::{Counts, PerThread, Registry};
use crate::series::SeriesId;
use crate::tally::is_feature;
use crate::{Error, Value};

/// A fixed list of features from [`Metrics::register`](crate::Metrics::register), to be shared between threads.
#[derive(Debug)]
pub struct FeatureList(Option<(Arc<ListTallies>, Arc<Registry>)>);

impl FeatureList {
    pub(crate) const DISABLED: Self = Self(None);

    pub(crate) fn new(registry: &Arc<Registry>, context: &Context<'_>, names: impl Iterator<Item: AsRef<str>>) -> Self {
        let tags = Arc::new(Tags::sanitised(context));
        let mut list = ListTallies::default();
        for name in names {
            if is_feature(name.as_ref()) {
                list.features.push((list.len, registry.admit(&tags, name.as_ref())));
            }
            list.len += 1;
        }
        let list = Arc::new(list);
        registry.lists.lock().push(Arc::clone(&list));
        Self(Some((list, Arc::clone(registry))))
    }

    /// Counts one response: for each registered name, in order, whether its value is null.
    ///
    /// # Errors
    /// [`Error::Length`] if there is not one flag per name.
    #[inline]
    pub fn record(&self, nulls: &[bool]) -> Result<(), Error> {
        self.0.as_ref().map_or(Ok(()), |(list, _)| list.count(nulls.iter().copied()))
    }

    /// As [`Self::record`], given the values themselves, which are [sampled](crate::Builder::sample_rate).
    ///
    /// # Errors
    /// [`Error::Length`] if there is not one value per name.
    #[inline]
    pub fn record_values(&self, values: &[Value<'_>]) -> Result<(), Error> {
        let Some((list, registry)) = &self.0 else { return Ok(()) };
        list.count(values.iter().map(Value::is_null))?;
        if let Some(sampler) = registry.draw()
            && let Some(mut sample) = sampler.begin(1, list.features.len())
        {
            let features = list.features.iter().filter_map(|&(at, series)| Some((series?, values[at])));
            features.for_each(|(series, value)| sample.push(series, value));
            sampler.send(sample);
        }
        Ok(())
    }
}

impl Drop for FeatureList {
    fn drop(&mut self) {
        if let Some((list, registry)) = &self.0 {
            let mut lists = registry.lists.lock();
            list.drain(registry);
            lists.retain(|other| !Arc::ptr_eq(list, other));
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct ListTallies {
    len: usize,
    /// The position and series of each name that is a feature.
    features: Vec<(usize, Option<SeriesId>)>,
    threads: ThreadLocal<PerThread<ListTally>>,
}

#[derive(Debug, Default)]
struct ListTally {
    responses: u64,
    nulls: Vec<u64>,
}

impl ListTallies {
    #[inline]
    fn count(&self, nulls: impl ExactSizeIterator<Item = bool>) -> Result<(), Error> {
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

    pub(crate) fn drain(&self, registry: &Registry) {
        for tally in &self.threads {
            let mut tally = tally.0.lock();
            let served = std::mem::take(&mut tally.responses);
            if served > 0 {
                registry.add(self.features.iter().map(|&(at, id)| (id, Counts { served, nulls: tally.nulls[at] })));
                tally.nulls.fill(0);
            }
        }
    }
}
