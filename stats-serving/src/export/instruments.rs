//! The registry as OpenTelemetry instruments.

use std::sync::Arc;

use opentelemetry::KeyValue;
use opentelemetry::metrics::{AsyncInstrument, Meter};

use super::figures::{GAUGES, Gauge, NULLS, SERVED, losses};
use crate::registry::Registry;
use crate::series::FeatureSeries;

pub(super) const SCOPE: &str = "featwatch";

/// Some of the instruments of a page. A group is small enough for one OTLP request.
#[derive(Clone, Copy)]
pub(super) enum InstrumentGroup {
    Counters,
    Gauge(&'static Gauge),
}

impl InstrumentGroup {
    pub(super) fn all(registry: &Registry) -> impl Iterator<Item = Self> {
        let gauges = GAUGES.iter().filter(|_| registry.sampler.is_some());
        [Self::Counters].into_iter().chain(gauges.map(Self::Gauge))
    }

    /// Reports each series of a page, including those that are added to it later.
    ///
    /// With `collects`, the counters first collect from the threads. That takes as long as for all pages, so a caller
    /// turns it off if it always reads the losses first, which also collect.
    pub(super) fn register(self, meter: &Meter, registry: &Arc<Registry>, page: usize, collects: bool) {
        match self {
            Self::Counters => register_counters(meter, registry, page, collects),
            Self::Gauge(gauge) => register_gauge(meter, registry, page, gauge),
        }
    }
}

/// Reports what was dropped.
pub(super) fn register_losses(meter: &Meter, registry: &Arc<Registry>) {
    for loss in losses(registry) {
        let registry = Arc::clone(registry);
        meter
            .u64_observable_counter(loss.name)
            .with_description(loss.help)
            .with_callback(move |observer| {
                registry.collect();
                observer.observe((loss.value)(&registry), &[]);
            })
            .build();
    }
}

fn register_counters(meter: &Meter, registry: &Arc<Registry>, index: usize, collects: bool) {
    let prefix = registry.totals.page(index).0.prefix;
    // The SDK runs callbacks in order. Only the first collects, so that both counters show the same moment.
    for (counter, collect) in [(SERVED, collects), (NULLS, false)] {
        let registry = Arc::clone(registry);
        meter
            .u64_observable_counter(format!("{prefix}.{}", counter.suffix))
            .with_description(counter.help)
            .with_callback(move |observer| {
                if collect {
                    registry.collect();
                }
                let (page, totals) = registry.totals.page(index);
                observe(observer, page.series.iter().zip(totals.iter().map(counter.value)));
            })
            .build();
    }
}

fn register_gauge(meter: &Meter, registry: &Arc<Registry>, index: usize, gauge: &'static Gauge) {
    let prefix = registry.totals.page(index).0.prefix;
    let registry = Arc::clone(registry);
    meter
        .f64_observable_gauge(format!("{prefix}.{}", gauge.suffix))
        .with_description(gauge.help)
        .with_callback(move |observer| {
            let (page, _) = registry.totals.page(index);
            let summaries = registry.summaries();
            observe(observer, page.series.iter().filter_map(|series| Some((series, gauge.of(series, &summaries)?))));
        })
        .build();
}

fn observe<'a, T>(observer: &dyn AsyncInstrument<T>, values: impl Iterator<Item = (&'a FeatureSeries, T)>) {
    let mut attributes = Vec::new();
    for (series, value) in values {
        attributes.clear();
        attributes.extend(series.tags.with_feature(&series.feature).map(|(name, tag)| KeyValue::new(name, tag)));
        observer.observe(value, &attributes);
    }
}
