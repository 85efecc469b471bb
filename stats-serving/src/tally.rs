//! One thread's counts of responses that came with their names.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::context::{Context, Tags};
use crate::series::SeriesId;
use crate::totals::{SeriesTotals, ServedCounts};

type Map<K, V> = IndexMap<K, V, foldhash::fast::RandomState>;

/// Chronon reports a failed lookup as an extra key in the response.
#[inline]
pub(crate) fn is_feature(key: &str) -> bool {
    !key.ends_with("_exception")
}

#[derive(Debug, Default)]
pub(crate) struct ThreadTally {
    contexts: Map<Tags, ContextTally>,
    /// The contexts recorded since the last collection.
    touched: Vec<usize>,
}

impl ThreadTally {
    /// Counts one response, and hands `each` the value of every feature that has a series. Returns whether it may
    /// have added a series.
    #[inline]
    pub(crate) fn record<N: AsRef<str>, V>(
        &mut self,
        totals: &SeriesTotals,
        context: &Context<'_>,
        features: impl Iterator<Item = (N, ServedCounts, V)>,
        each: impl FnMut(SeriesId, V),
    ) -> bool {
        let Some((index, _, tally)) = self.contexts.get_full_mut(context) else {
            return self.record_first(totals, context, features, each);
        };
        if !std::mem::replace(&mut tally.touched, true) {
            self.touched.push(index);
        }
        let known = tally.features.len();
        tally.record(totals, features, each);
        tally.features.len() > known
    }

    #[cold]
    fn record_first<N: AsRef<str>, V>(
        &mut self,
        totals: &SeriesTotals,
        context: &Context<'_>,
        features: impl Iterator<Item = (N, ServedCounts, V)>,
        each: impl FnMut(SeriesId, V),
    ) -> bool {
        let mut tally = ContextTally::new(context);
        tally.record(totals, features, each);
        tally.drain(totals);
        let has_series = !tally.features.is_empty();
        // Contexts that were refused, or that only differ before sanitising, must not grow this cache for ever.
        if has_series && self.contexts.len() < totals.max_series {
            self.contexts.insert(Tags::verbatim(context), tally);
            self.touched.reserve(self.contexts.len() - self.touched.len());
        }
        has_series
    }

    pub(crate) fn drain(&mut self, totals: &SeriesTotals) {
        for index in self.touched.drain(..) {
            self.contexts[index].drain(totals);
        }
    }
}

#[derive(Debug)]
struct ContextTally {
    tags: Arc<Tags>,
    features: Map<Box<str>, FeatureTally>,
    touched: bool,
    dropped: u64,
}

#[derive(Debug)]
struct FeatureTally {
    series: SeriesId,
    counts: ServedCounts,
}

impl ContextTally {
    fn new(context: &Context<'_>) -> Self {
        Self { tags: Arc::new(Tags::sanitised(context)), features: Map::default(), touched: false, dropped: 0 }
    }

    #[inline]
    fn record<N: AsRef<str>, V>(
        &mut self,
        totals: &SeriesTotals,
        features: impl Iterator<Item = (N, ServedCounts, V)>,
        mut each: impl FnMut(SeriesId, V),
    ) {
        // Responses mostly repeat one order, so trying the next name first saves hashing.
        let mut next = 0;
        for (name, counts, value) in features {
            let name = name.as_ref();
            match self.features.get_index_mut(next) {
                Some((expected, feature)) if same(expected, name) => {
                    feature.counts += counts;
                    each(feature.series, value);
                    next += 1;
                }
                _ => {
                    if let Some((index, series)) = self.record_out_of_order(totals, name, counts) {
                        each(series, value);
                        next = index + 1;
                    }
                }
            }
        }
    }

    #[inline]
    fn record_out_of_order(
        &mut self,
        totals: &SeriesTotals,
        name: &str,
        counts: ServedCounts,
    ) -> Option<(usize, SeriesId)> {
        if let Some((index, _, feature)) = self.features.get_full_mut(name) {
            feature.counts += counts;
            return Some((index, feature.series));
        }
        if is_feature(name) { self.record_new(totals, name, counts) } else { None }
    }

    #[cold]
    fn record_new(&mut self, totals: &SeriesTotals, name: &str, counts: ServedCounts) -> Option<(usize, SeriesId)> {
        let Some(series) = totals.admit(&self.tags, name) else {
            self.dropped += counts.served;
            return None;
        };
        Some((self.features.insert_full(name.into(), FeatureTally { series, counts }).0, series))
    }

    fn drain(&mut self, totals: &SeriesTotals) {
        self.touched = false;
        totals.drop_values(std::mem::take(&mut self.dropped));
        totals
            .add(self.features.values_mut().map(|feature| (Some(feature.series), std::mem::take(&mut feature.counts))));
    }
}

/// String equality that covers the usual lengths of a name with two overlapping loads instead of a call to `memcmp`.
#[inline]
fn same(a: &str, b: &str) -> bool {
    fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk::<N>() && a.last_chunk::<N>() == b.last_chunk::<N>()
    }
    let a = a.as_bytes();
    let b = b.as_bytes();
    a.len() == b.len()
        && match a.len() {
            8..16 => same_ends::<8>(a, b),
            16..=32 => same_ends::<16>(a, b),
            33..=64 => same_ends::<32>(a, b),
            _ => a == b,
        }
}

#[cfg(test)]
mod tests {
    use super::same;

    #[test]
    fn same_sees_a_difference_at_every_position_of_every_length() {
        for len in 0..80 {
            let name = "a".repeat(len);
            assert!(same(&name, &name.clone()));
            assert!(!same(&name, &"a".repeat(len + 1)));
            for position in 0..len {
                let mut other = name.clone();
                other.replace_range(position..=position, "b");
                assert!(!same(&name, &other), "{other}");
            }
        }
    }
}
