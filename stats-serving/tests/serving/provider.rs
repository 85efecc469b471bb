//! An application's own provider, built with no regard for us.

use std::collections::HashSet;
use std::sync::Arc;

use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::metrics::data::{AggregatedMetrics, MetricData, ResourceMetrics};
use opentelemetry_sdk::metrics::exporter::PushMetricExporter;
use opentelemetry_sdk::metrics::{SdkMeterProvider, Temporality};
use parking_lot::Mutex;
use stats_serving::Context;

use crate::{enabled, record_50_000_series};

/// The series and values of the latest export; of a gauge, the sum of a page.
#[derive(Clone, Default)]
struct Latest(Arc<Mutex<Vec<(String, u64)>>>);

impl PushMetricExporter for Latest {
    async fn export(&self, metrics: &ResourceMetrics) -> OTelSdkResult {
        let mut points = Vec::new();
        for metric in metrics.scope_metrics().flat_map(|scope| scope.metrics()) {
            if let AggregatedMetrics::F64(MetricData::Gauge(gauge)) = metric.data() {
                points.push((metric.name().to_owned(), gauge.data_points().map(|point| point.value() as u64).sum()));
                continue;
            }
            let AggregatedMetrics::U64(MetricData::Sum(sum)) = metric.data() else { panic!("no sum") };
            points.extend(sum.data_points().map(|point| {
                let tags: Vec<_> = point.attributes().map(|tag| tag.value.as_str()).collect();
                (format!("{} {}", metric.name(), tags.join(" ")), point.value())
            }));
        }
        *self.0.lock() = points;
        Ok(())
    }

    fn force_flush(&self) -> OTelSdkResult {
        Ok(())
    }

    fn shutdown_with_timeout(&self, _: std::time::Duration) -> OTelSdkResult {
        Ok(())
    }

    fn temporality(&self) -> Temporality {
        Temporality::Cumulative
    }
}

fn provider() -> (SdkMeterProvider, Latest) {
    let latest = Latest::default();
    (SdkMeterProvider::builder().with_periodic_exporter(latest.clone()).build(), latest)
}

#[test]
fn fifty_thousand_series_stay_distinct() {
    let (provider, latest) = provider();
    record_50_000_series(&enabled().provider(provider.clone()).start().unwrap());
    provider.force_flush().unwrap();
    let points = latest.0.lock().clone();
    assert_eq!(points.iter().map(|(series, _)| series).collect::<HashSet<_>>().len(), 100_001);
    assert_eq!(points.iter().map(|(_, value)| value).sum::<u64>(), 50_000 + 250);
}

#[test]
fn sampled_figures_of_more_series_than_the_sdks_limit_stay_distinct() {
    let (provider, latest) = provider();
    let metrics = enabled().sample_rate(1.0).provider(provider.clone()).start().unwrap();
    metrics.record_values(&crate::RANKING, (0..4500).map(|number| (format!("feature_{number}"), 2)));
    metrics.shutdown().unwrap();
    provider.shutdown().unwrap();
    let points = latest.0.lock();
    let maxima = points.iter().filter(|(name, _)| name == "join.fetch.feature.max");
    assert_eq!(maxima.map(|(_, sum)| sum).sum::<u64>(), 2 * 4500);
}

#[test]
fn new_pages_and_collections_do_not_block_each_other() {
    let (provider, latest) = provider();
    let metrics = enabled().provider(provider.clone()).start().unwrap();
    std::thread::scope(|scope| {
        let recorder = scope.spawn(|| {
            for environment in 0..60 {
                metrics.record(&Context::new(&format!("{environment} odd/name")), [("age", true)]);
            }
        });
        while !recorder.is_finished() {
            provider.force_flush().unwrap();
        }
    });
    provider.shutdown().unwrap();
    let points = latest.0.lock();
    assert_eq!(points.iter().map(|(_, value)| value).sum::<u64>(), 120);
    assert!(points.iter().any(|(series, _)| series == "env_7_odd_name.feature.count 7 odd/name age false"));
}
