//! The registry as OpenTelemetry instruments.

use std::sync::Arc;

use opentelemetry::KeyValue;
use opentelemetry::metrics::Meter;

use super::{DROPPED_HELP, DROPPED_NAME, NULLS, SERVED};
use crate::registry::Registry;

pub(super) const SCOPE: &str = "featwatch";

/// Reports the count of dropped values.
pub(super) fn register_dropped(meter: &Meter, registry: &Arc<Registry>) {
    let registry = Arc::clone(registry);
    meter
        .u64_observable_counter(DROPPED_NAME)
        .with_description(DROPPED_HELP)
        .with_callback(move |observer| {
            registry.collect();
            observer.observe(registry.dropped(), &[]);
        })
        .build();
}

/// Reports both counters of each series on a page, now and as the page fills.
pub(super) fn register_page(meter: &Meter, registry: &Arc<Registry>, index: usize) {
    let prefix = registry.page(index).0.prefix;
    // The SDK runs callbacks in order. Only the first collects, so that both counters show the same moment.
    for (counter, collect) in [(SERVED, true), (NULLS, false)] {
        let registry = Arc::clone(registry);
        meter
            .u64_observable_counter(format!("{prefix}.{}", counter.suffix))
            .with_description(counter.help)
            .with_callback(move |observer| {
                if collect {
                    registry.collect();
                }
                let (page, totals) = registry.page(index);
                let mut attributes = Vec::new();
                for (series, counts) in page.series.iter().zip(&totals) {
                    attributes.clear();
                    attributes.extend(series.tags.with_feature(&series.feature).map(|(k, v)| KeyValue::new(k, v)));
                    observer.observe((counter.value)(counts), &attributes);
                }
            })
            .build();
    }
}
