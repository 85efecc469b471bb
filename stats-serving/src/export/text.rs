//! The counts as a page for Prometheus.
//!
//! OpenTelemetry's own exporters add `_total` to a counter's name, but Chronon's alert rules need the bare names.

use std::collections::BTreeMap;

use super::figures::{GAUGES, Gauge, NULLS, SERVED, losses};
use crate::context::sanitise;
use crate::exposition::{Family, Labels};
use crate::registry::Registry;

/// The metrics of one environment. The format wants all samples of a name together, so each name has its own buffer.
struct EnvironmentFamilies {
    counters: [Family; 2],
    gauges: Vec<Family>,
}

impl EnvironmentFamilies {
    fn new(prefix: &str, gauges: &[Gauge]) -> Self {
        let name = |suffix| sanitise(&format!("{prefix}.{suffix}"));
        Self {
            counters: [SERVED, NULLS].map(|counter| Family::counter(&name(counter.suffix), counter.help)),
            gauges: gauges.iter().map(|gauge| Family::gauge(&name(gauge.suffix), gauge.help)).collect(),
        }
    }
}

pub(crate) fn render(registry: &Registry) -> String {
    registry.collect();
    let summaries = registry.summaries();
    let gauges = if summaries.is_empty() { &[][..] } else { &GAUGES };
    let mut environments = BTreeMap::new();
    let mut labels = Labels::new();
    for index in 0..registry.totals.page_count() {
        let (page, totals) = registry.totals.page(index);
        let families = environments
            .entry(sanitise(&page.prefix))
            .or_insert_with(|| EnvironmentFamilies::new(&page.prefix, gauges));
        for (series, counts) in page.series.iter().zip(&totals) {
            labels.clear();
            for (name, value) in series.tags.with_feature(&series.feature) {
                labels.push(name, &value);
            }
            for (family, counter) in families.counters.iter_mut().zip([SERVED, NULLS]) {
                family.sample(&labels, (counter.value)(counts));
            }
            for (family, gauge) in families.gauges.iter_mut().zip(gauges) {
                if let Some(value) = gauge.of(series, &summaries) {
                    // `Debug` switches to an exponent where `Display` would print hundreds of digits.
                    family.sample(&labels, format_args!("{value:?}"));
                }
            }
        }
    }
    let losses = losses(registry).map(|loss| {
        let mut family = Family::counter(&sanitise(loss.name), loss.help);
        family.sample(&Labels::new(), (loss.value)(registry));
        family
    });
    let figures = environments.into_values().flat_map(|families| families.counters.into_iter().chain(families.gauges));
    losses.chain(figures).collect()
}
