//! Prometheus' text format. OpenTelemetry's exporters add `_total`; Chronon's alert rules need the bare names.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::{DROPPED_HELP, DROPPED_NAME, NULLS, SERVED};
use crate::context::sanitise;
use crate::registry::Registry;
use crate::series::Series;

pub(crate) fn render(registry: &Registry) -> String {
    registry.collect();
    // The samples of one name must stand together.
    let mut families = BTreeMap::new();
    let mut labels = String::new();
    for index in 0..registry.page_count() {
        let (page, totals) = registry.page(index);
        let names = [SERVED, NULLS].map(|counter| (sanitise(&format!("{}.{}", page.prefix, counter.suffix)), counter));
        let texts = families
            .entry(sanitise(&page.prefix))
            .or_insert_with(|| names.each_ref().map(|(name, counter)| header(name, counter.help)));
        for (series, counts) in page.series.iter().zip(&totals) {
            write_labels(&mut labels, series);
            for (text, (name, counter)) in texts.iter_mut().zip(&names) {
                let _ = writeln!(text, "{name}{{{labels}}} {}", (counter.value)(counts));
            }
        }
    }
    let dropped = sanitise(DROPPED_NAME);
    let mut text = format!("{}{dropped} {}\n", header(&dropped, DROPPED_HELP), registry.dropped());
    text.extend(families.into_values().flatten());
    text
}

fn header(name: &str, help: &str) -> String {
    format!("# HELP {name} {help}\n# TYPE {name} counter\n")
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
