//! What an OTLP receiver gets.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::time::{Duration, Instant};

use opentelemetry_proto::tonic::common::v1::any_value::Value::StringValue;
use opentelemetry_proto::tonic::metrics::v1::AggregationTemporality;
use opentelemetry_proto::tonic::metrics::v1::metric::Data;
use opentelemetry_proto::tonic::metrics::v1::number_data_point::Value::{AsDouble, AsInt};
use stats_serving::Metrics;

use crate::receiver::Receiver;
use crate::{RANKING, fetcher, record_50_000_series};

/// The total of each series, keyed by `name tag=value ...`.
fn totals(receiver: &Receiver) -> BTreeMap<String, i64> {
    let mut totals = BTreeMap::new();
    let resources = receiver.requests().into_iter().flat_map(|request| request.resource_metrics);
    for metric in resources.flat_map(|resource| resource.scope_metrics).flat_map(|scope| scope.metrics) {
        let Some(Data::Sum(sum)) = metric.data else { panic!("{} is no sum", metric.name) };
        assert!(sum.is_monotonic);
        for point in sum.data_points {
            let mut key = metric.name.clone();
            for tag in point.attributes {
                let Some(StringValue(value)) = tag.value.and_then(|any| any.value) else {
                    panic!("a tag is no string")
                };
                key += &format!(" {}={value}", tag.key);
            }
            let Some(AsInt(value)) = point.value else { panic!("{key} is no integer") };
            let total = totals.entry(key).or_default();
            *total =
                value + if sum.aggregation_temporality == AggregationTemporality::Delta as i32 { *total } else { 0 };
        }
    }
    totals
}

#[test]
fn totals_are_exact_over_each_protocol_and_temporality() {
    let mut expected = BTreeMap::from([("featwatch.serving.dropped_count".to_owned(), 0)]);
    for (feature, served, nulls) in
        [("user_age", 1040, 0), ("last_click", 1040, 260), ("home_city", 1040, 52), ("fraud_score", 936, 0)]
    {
        let tags = format!(
            "environment=join.fetch feature={feature} group_by=user_profile join=search_ranking_v1 production=true team=search"
        );
        expected.insert(format!("join.fetch.feature.count {tags}"), served);
        expected.insert(format!("join.fetch.feature.null_count {tags}"), nulls);
    }
    for protocol in ["http/protobuf", "grpc"] {
        // With an hour between exports, only the flush at shutdown can deliver.
        for (temporality, interval) in [("cumulative", "3600000"), ("cumulative", "20"), ("delta", "20")] {
            let receiver = Receiver::start();
            let output = fetcher::run(
                1040,
                &[
                    ("FEATWATCH_METRICS_ENABLED", "true"),
                    ("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url()),
                    ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol),
                    ("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", temporality),
                    ("OTEL_METRIC_EXPORT_INTERVAL", interval),
                ],
            );
            assert!(output.status.success(), "{output:?}");
            assert_eq!(totals(&receiver), expected, "{protocol}, {temporality}, every {interval} ms");
        }
    }
}

#[test]
fn each_process_pushes_as_one_instance_of_its_own_unless_it_is_given_an_id() {
    let id_with = |attributes| {
        let receiver = Receiver::start();
        let environment = [
            ("FEATWATCH_METRICS_ENABLED", "true"),
            ("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url()),
            ("OTEL_RESOURCE_ATTRIBUTES", attributes),
        ];
        assert!(fetcher::run(10, &environment).status.success());
        let resources = receiver.requests().into_iter().flat_map(|it| it.resource_metrics).flat_map(|it| it.resource);
        let mut ids: Vec<_> =
            resources.flat_map(|it| it.attributes).filter(|it| it.key == "service.instance.id").collect();
        assert!(ids.len() > 1 && ids.iter().all(|id| *id == ids[0]), "{ids:?}");
        ids.remove(0).value.and_then(|any| any.value)
    };
    assert_ne!(id_with("team=a"), id_with("team=a"));
    assert_eq!(id_with("service.instance.id=pod-7"), Some(StringValue("pod-7".into())));
}

#[test]
fn no_delta_is_lost_while_the_collector_is_down() {
    for outage in [0..3, 1..5, 3..4] {
        let receiver = Receiver::with_outage(outage);
        let variables = [
            ("FEATWATCH_METRICS_ENABLED", "true"),
            ("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url()),
            ("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "delta"),
            ("OTEL_METRIC_EXPORT_INTERVAL", "10"),
        ];
        assert!(fetcher::run(5000, &variables).status.success());
        let is_served = |key: &str| key.starts_with("join.fetch.feature.count") && key.contains("user_age");
        assert_eq!(totals(&receiver).into_iter().find(|(key, _)| is_served(key)).unwrap().1, 5000);
    }
}

#[test]
fn sampled_figures_arrive_as_gauges_over_each_protocol() {
    for (protocol, scheme) in [("http/protobuf", "http://"), ("grpc", "")] {
        let receiver = Receiver::start();
        let variables = [
            ("FEATWATCH_METRICS_ENABLED", "true"),
            ("FEATWATCH_METRICS_SAMPLE_RATE", "1"),
            ("OTEL_EXPORTER_OTLP_ENDPOINT", &receiver.url().replace("http://", scheme)),
            ("OTEL_EXPORTER_OTLP_INSECURE", "true"),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol),
            ("OTEL_EXPORTER_OTLP_COMPRESSION", "none"),
        ];
        assert!(fetcher::run(120, &variables).status.success());
        let resources = receiver.requests().into_iter().flat_map(|it| it.resource_metrics);
        let mut ages = Vec::new();
        for metric in resources.flat_map(|resource| resource.scope_metrics).flat_map(|scope| scope.metrics) {
            let Some(Data::Gauge(gauge)) = metric.data else { continue };
            let age = gauge.data_points.iter().find(|point| format!("{:?}", point.attributes).contains("user_age"));
            let Some(AsDouble(value)) = age.unwrap().value else { panic!("{} is no double", metric.name) };
            ages.push(format!("{} {value}", metric.name.strip_prefix("join.fetch.feature.").unwrap()));
        }
        assert_eq!(ages, ["samples 120", "distinct 60", "min 18", "p05 20", "p50 47", "p95 74", "p99 77", "max 77"]);
    }
}

/// Runs `child` in a new process with these variables. Returns whether this is the parent.
fn in_child(test: &str, variables: &[(&str, &str)], child: impl FnOnce()) -> bool {
    if std::env::var_os("IS_CHILD_TEST").is_some() {
        child();
        return false;
    }
    let mut command = std::process::Command::new(std::env::current_exe().expect("the test binary's path"));
    command.args([test, "--exact"]).env_clear().env("IS_CHILD_TEST", "1").envs(variables.iter().copied());
    let output = command.output().expect("the child starts");
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("1 passed"), "{report}");
    true
}

#[test]
fn fifty_thousand_series_pass_a_grpc_receivers_size_limit() {
    let receiver = Receiver::start();
    let variables = [("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url()), ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")];
    let is_parent = in_child("otlp::fifty_thousand_series_pass_a_grpc_receivers_size_limit", &variables, || {
        // Inside a runtime, as a real server would be.
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let metrics = Metrics::builder().enabled(true).otlp().start().unwrap();
            record_50_000_series(&metrics);
            metrics.shutdown().unwrap();
        });
    });
    if is_parent {
        let totals = totals(&receiver);
        assert_eq!(totals.len(), 100_001);
        assert_eq!(totals.values().sum::<i64>(), 50_000 + 250);
    }
}

#[test]
fn a_collector_that_never_answers_holds_up_nothing_and_is_reported() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", silent.local_addr().unwrap());
    let variables = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint.as_str()),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "60000"),
        ("OTEL_METRIC_EXPORT_INTERVAL", "1"),
    ];
    in_child("otlp::a_collector_that_never_answers_holds_up_nothing_and_is_reported", &variables, || {
        let metrics = Metrics::builder().enabled(true).otlp().start().unwrap();
        let record = || metrics.record(&RANKING, [("age", true)]);
        record();
        std::thread::sleep(Duration::from_millis(200));
        let start = Instant::now();
        assert_eq!(allocation_counter::measure(|| (0..10_000).for_each(|_| record())).count_total, 0);
        assert!(metrics.shutdown().unwrap_err().to_string().contains("did not answer"));
        assert!(start.elapsed() < Duration::from_secs(50), "it waited for the export's own timeout");
    });
}
