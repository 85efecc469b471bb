//! Counting by position, for a feature list that is known in advance.

use std::sync::Arc;

use crate::context::{Context, Tags};
use crate::list_tally::ListTallies;
use crate::registry::Registry;
use crate::{Error, Value};

/// A fixed list of features from [`Metrics::register`](crate::Metrics::register), to be shared between threads.
#[derive(Debug)]
pub struct FeatureList(Option<(Arc<ListTallies>, Arc<Registry>)>);

impl FeatureList {
    pub(crate) const DISABLED: Self = Self(None);

    pub(crate) fn new(registry: &Arc<Registry>, context: &Context<'_>, names: impl Iterator<Item: AsRef<str>>) -> Self {
        let tags = Arc::new(Tags::sanitised(context));
        let list = Arc::new(ListTallies::new(&registry.totals, &tags, names));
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
            list.drain(&registry.totals);
            lists.retain(|other| !Arc::ptr_eq(list, other));
        }
    }
}
