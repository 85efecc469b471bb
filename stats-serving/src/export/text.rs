//! Prometheus' text format. OpenTelemetry's exporters add `_total`; Chronon's alert rules need the bare names.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};

use super::{GAUGES, NULLS, SERVED, losses};
use crate::context::sanitise;
use crate::registry::Registry;
use crate::series::Series;

pub(crate) fn render(registry: &Registry) -> String {
    registry.collect();
    let summaries = registry.summaries();
    let gauges = if summaries.is_empty() { &[][..] } else { &GAUGES };
    // The samples of one name must stand together.
    let mut environments = BTreeMap::new();
    let mut labels = String::new();
    for index in 0..registry.page_count() {
        let (page, totals) = registry.page(index);
        let family = |suffix, help, kind| Family::new(&format!("{}.{suffix}", page.prefix), help, kind);
        let (counted, sampled) = environments.entry(sanitise(&page.prefix)).or_insert_with(|| {
            let sampled: Vec<_> = gauges.iter().map(|gauge| family(gauge.suffix, gauge.help, "gauge")).collect();
            ([SERVED, NULLS].map(|counter| family(counter.suffix, counter.help, "counter")), sampled)
        });
        for (series, counts) in page.series.iter().zip(&totals) {
            write_labels(&mut labels, series);
            for (family, counter) in counted.iter_mut().zip([SERVED, NULLS]) {
                family.sample(&labels, (counter.value)(counts));
            }
            for (family, gauge) in sampled.iter_mut().zip(gauges) {
                // `Debug` switches to an exponent where `Display` would print hundreds of digits.
                gauge.of(series, &summaries).into_iter().for_each(|it| family.sample(&labels, format_args!("{it:?}")));
            }
        }
    }
    let mut all = String::new();
    for loss in losses(registry) {
        let Family { name, text } = Family::new(loss.name, loss.help, "counter");
        let _ = writeln!(all, "{text}{name} {}", (loss.value)(registry));
    }
    let families = environments.into_values().flat_map(|(counted, sampled)| counted.into_iter().chain(sampled));
    all.extend(families.map(|family| family.text));
    all
}

/// The samples of one name.
struct Family {
    name: String,
    text: String,
}

impl Family {
    fn new(name: &str, help: &str, kind: &str) -> Self {
        let name = sanitise(name);
        Self { text: format!("# HELP {name} {help}\n# TYPE {name} {kind}\n"), name }
    }

    fn sample(&mut self, labels: &str, value: impl Display) {
        let _ = writeln!(self.text, "{}{{{labels}}} {value}", self.name);
    }
}

fn write_labels(labels: &mut String, series: &Series) {
    labels.clear();
    for (name, value) in series.tags.with_feature(&series.feature) {
        labels.extend([name, "=\""]);
        if value.bytes().any(|byte| matches!(byte, b'\\' | b'"' | b'\n')) {
            labels.push_str(&value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"));
        } else {
            labels.push_str(&value);
        }
        labels.push_str("\",");
    }
    labels.pop();
}
