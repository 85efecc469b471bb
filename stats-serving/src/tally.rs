//! One thread's counts of responses that came with their names.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::context::{Context, Tags};
use crate::name::{Name, same};
use crate::registry::{Counts, Registry};
use crate::series::SeriesId;

type Map<K, V> = IndexMap<K, V, foldhash::fast::RandomState>;

/// After this many, a response is taken to be in no known order.
const MISSES_IN_A_ROW: usize = 8;

/// Chronon reports a failed lookup as an extra key in the response.
#[inline]
pub(crate) fn is_feature(key: &str) -> bool {
    !key.ends_with("_exception")
}

#[derive(Debug, Default)]
pub(crate) struct Tally {
    contexts: Map<Tags, ContextTally>,
    /// The contexts recorded since the last collection.
    touched: Vec<usize>,
}

impl Tally {
    /// Counts one response. Returns whether it may have added a series.
    #[inline]
    pub(crate) fn record<N: AsRef<str>>(
        &mut self,
        registry: &Registry,
        context: &Context<'_>,
        features: impl Iterator<Item = (N, Counts)>,
    ) -> bool {
        let Some((index, _, tally)) = self.contexts.get_full_mut(context) else {
            return self.record_first(registry, context, features);
        };
        if !std::mem::replace(&mut tally.touched, true) {
            self.touched.push(index);
        }
        let known = tally.features.len();
        tally.record(registry, features);
        tally.features.len() > known
    }

    #[cold]
    fn record_first<N: AsRef<str>>(
        &mut self,
        registry: &Registry,
        context: &Context<'_>,
        features: impl Iterator<Item = (N, Counts)>,
    ) -> bool {
        let mut tally = ContextTally::new(context);
        tally.record(registry, features);
        tally.drain(registry);
        let has_series = !tally.features.is_empty();
        // Contexts that were refused, or that only differ before sanitising, must not grow this cache for ever.
        if has_series && self.contexts.len() < registry.max_series {
            self.contexts.insert(Tags::verbatim(context), tally);
            self.touched.reserve(self.contexts.len() - self.touched.len());
        }
        has_series
    }

    pub(crate) fn drain(&mut self, registry: &Registry) {
        for index in self.touched.drain(..) {
            self.contexts[index].drain(registry);
        }
    }
}

#[derive(Debug)]
struct ContextTally {
    tags: Arc<Tags>,
    features: Map<Name<Box<str>>, FeatureTally>,
    touched: bool,
    dropped: u64,
}

#[derive(Debug)]
struct FeatureTally {
    series: SeriesId,
    counts: Counts,
}

impl ContextTally {
    fn new(context: &Context<'_>) -> Self {
        Self { tags: Arc::new(Tags::sanitised(context)), features: Map::default(), touched: false, dropped: 0 }
    }

    #[inline]
    fn record<N: AsRef<str>>(&mut self, registry: &Registry, features: impl Iterator<Item = (N, Counts)>) {
        // Responses mostly repeat one order, so trying the next name first saves hashing, until that has failed too often.
        let (mut features, mut next, mut misses) = (features, 0, 0);
        for (name, counts) in features.by_ref() {
            let name = name.as_ref();
            match self.features.get_index_mut(next) {
                Some((expected, feature)) if same(&expected.0, name) => {
                    feature.counts += counts;
                    (next, misses) = (next + 1, 0);
                }
                _ => {
                    next = self.record_out_of_order(registry, name, counts).map_or(next, |index| index + 1);
                    misses += 1;
                    if misses == MISSES_IN_A_ROW {
                        break;
                    }
                }
            }
        }
        if misses == MISSES_IN_A_ROW {
            for (name, counts) in features {
                self.record_out_of_order(registry, name.as_ref(), counts);
            }
        }
    }

    #[inline]
    fn record_out_of_order(&mut self, registry: &Registry, name: &str, counts: Counts) -> Option<usize> {
        if let Some((index, _, feature)) = self.features.get_full_mut(&Name(name)) {
            feature.counts += counts;
            return Some(index);
        }
        if is_feature(name) { self.record_new(registry, name, counts) } else { None }
    }

    #[cold]
    fn record_new(&mut self, registry: &Registry, name: &str, counts: Counts) -> Option<usize> {
        let Some(series) = registry.admit(&self.tags, name) else {
            self.dropped += counts.served;
            return None;
        };
        Some(self.features.insert_full(Name(name.into()), FeatureTally { series, counts }).0)
    }

    fn drain(&mut self, registry: &Registry) {
        self.touched = false;
        registry.drop_values(std::mem::take(&mut self.dropped));
        registry
            .add(self.features.values_mut().map(|feature| (Some(feature.series), std::mem::take(&mut feature.counts))));
    }
}
