//! The distributions of sampled values, read back from the Prometheus text.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow_array::types::Int32Type;
use arrow_array::{ArrayRef, Decimal128Array, DictionaryArray, Int32Array, RecordBatch};
use serde_json::json;
use stats_serving::{Error, Metrics, Value};

use crate::{RANKING, enabled};

const DROPPED: &str = "featwatch_serving_dropped_sample_count";

fn sampling(rate: f64) -> Metrics {
    enabled().sample_rate(rate).sample_window(Duration::from_secs(3600)).start().expect("metrics")
}

/// Each value by `feature figure`, such as `age p50`, or by the metric's name if it is of no feature.
fn read(metrics: &Metrics) -> BTreeMap<String, f64> {
    let sample = |line: &str| {
        let (series, value) = line.rsplit_once(' ')?;
        let key = match series.strip_prefix("join_fetch_feature_") {
            Some(rest) => {
                format!("{} {}", rest.split("feature=\"").nth(1)?.split('"').next()?, rest.split('{').next()?)
            }
            None => series.to_owned(),
        };
        Some((key, value.parse().ok()?))
    };
    let text = metrics.prometheus_text();
    text.lines().filter(|line| !line.starts_with('#')).map(|line| sample(line).expect("a sample")).collect()
}

fn finish(metrics: &Metrics) -> BTreeMap<String, f64> {
    metrics.shutdown().expect("a shutdown");
    read(metrics)
}

fn figures<const N: usize>(all: &BTreeMap<String, f64>, feature: &str, names: [&str; N]) -> [Option<f64>; N] {
    names.map(|name| all.get(&format!("{feature} {name}")).copied())
}

#[test]
fn figures_from_many_threads_are_within_the_sketches_errors() {
    let metrics = sampling(1.0);
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let metrics = &metrics;
            let rows = (0..10_000).map(move |row| (row * 4 + thread) * 7919 % 40_000);
            scope.spawn(move || rows.for_each(|row| metrics.record_values(&RANKING, [("rank", row)])));
        }
    });
    let all = finish(&metrics);
    assert_eq!(figures(&all, "rank", ["count", "samples", "min", "max"]), [4e4, 4e4, 0.0, 39_999.0].map(Some));
    assert!((all["rank distinct"] / 4e4 - 1.0).abs() < 0.02, "{all:?}");
    for (name, rank) in [("p05", 0.05), ("p50", 0.5), ("p95", 0.95), ("p99", 0.99)] {
        assert!((all[&format!("rank {name}")] / 4e4 - rank).abs() < 0.01, "{all:?}");
    }
}

#[test]
fn only_numbers_have_percentiles_and_what_is_unknown_is_absent() {
    let metrics = sampling(1.0);
    for (age, city) in [(json!(30), "Lyon"), (json!(40.5), "Oslo"), (json!(null), "Lyon")] {
        let response = json!({"age": age, "city": city, "tags": [1], "never": null, "age_exception": 7});
        metrics.record_json(&RANKING, response.as_object().unwrap());
    }
    for score in [f64::NAN, f64::INFINITY, -1e300] {
        metrics.record_values(&RANKING, [("score", score)]);
    }
    let all = finish(&metrics);
    let names = ["samples", "distinct", "min", "max"];
    assert_eq!(figures(&all, "age", names), [2.0, 2.0, 30.0, 40.5].map(Some));
    assert_eq!(figures(&all, "city", names), [Some(3.0), Some(2.0), None, None]);
    assert_eq!(figures(&all, "score", names), [Some(3.0), Some(3.0), Some(-1e300), None]);
    for feature in ["tags", "never", "age_exception"] {
        assert_eq!(figures(&all, feature, names), [None; 4]);
    }
    assert_eq!((all["age null_count"], all["tags null_count"], all["score null_count"]), (1.0, 0.0, 0.0));
}

#[test]
fn lists_and_batches_are_sampled_like_named_values() {
    let metrics = sampling(1.0);
    let list = metrics.register(&RANKING, ["a_exception", "age"]);
    list.record_values(&[Value::Integer(-5), 7.into()]).unwrap();
    assert!(matches!(list.record_values(&[1.into()]), Err(Error::Length { registered: 2, found: 1 })));
    let price = Decimal128Array::from(vec![150, 225, 150]).with_precision_and_scale(9, 2).unwrap();
    let columns: [(&str, ArrayRef); 3] = [
        ("age", Arc::new(Int32Array::from(vec![Some(9), None, Some(8)]))),
        ("price", Arc::new(price)),
        ("city", Arc::new([Some("Lyon"), None, Some("Lyon")].into_iter().collect::<DictionaryArray<Int32Type>>())),
    ];
    metrics.record_batch(&RANKING, &RecordBatch::try_from_iter(columns).unwrap());
    let all = finish(&metrics);
    assert_eq!(
        figures(&all, "age", ["count", "null_count", "samples", "min", "max"]),
        [4.0, 1.0, 3.0, 7.0, 9.0].map(Some)
    );
    assert_eq!(figures(&all, "price", ["distinct", "max"]), [2.0, 2.25].map(Some));
    assert_eq!(figures(&all, "city", ["samples", "distinct"]), [2.0, 1.0].map(Some));
}

#[test]
fn the_rate_is_kept_without_following_a_period_and_counts_stay_exact() {
    let metrics = sampling(0.1);
    (0..50_000).for_each(|row| metrics.record_values(&RANKING, [("digit", row % 10)]));
    let all = finish(&metrics);
    assert_eq!(figures(&all, "digit", ["count", "distinct"]), [5e4, 10.0].map(Some));
    assert!((4500.0..5500.0).contains(&all["digit samples"]), "{all:?}");
}

#[test]
fn what_finds_no_room_is_dropped_and_counted() {
    let metrics = sampling(1.0);
    let column: ArrayRef = Arc::new(Int32Array::from(vec![1; 1_100_000]));
    metrics.record_batch(&RANKING, &RecordBatch::try_from_iter([("one", column)]).unwrap());
    metrics.record_values(&RANKING, [("one", 1)]);
    let all = finish(&metrics);
    assert_eq!([all[DROPPED], all["one samples"], all["one count"]], [1_100_000.0, 1.0, 1_100_001.0]);
}

#[test]
fn each_window_replaces_the_last_and_an_empty_one_has_no_figures() {
    let metrics = enabled().sample_rate(1.0).sample_window(Duration::from_millis(100)).start().unwrap();
    for age in [Some(50.0), Some(20.0), None] {
        let started = Instant::now();
        while read(&metrics).get("age max").copied() != age {
            assert!(started.elapsed() < Duration::from_secs(60), "{age:?}: {:?}", read(&metrics));
            metrics.record_values(&RANKING, [("age", age)]);
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

#[test]
fn sampling_is_off_until_asked_for_and_then_allocates_only_for_samples() {
    let off = enabled().start().unwrap();
    for metrics in [&off, &sampling(1e-300)] {
        let record = || metrics.record_values(&RANKING, [("age", Value::Integer(1)), ("city", "Lyon".into())]);
        (0..2).for_each(|_| record());
        assert_eq!(allocation_counter::measure(|| (0..1000).for_each(|_| record())).count_total, 0);
    }
    assert!(!finish(&off).keys().any(|key| key == DROPPED || key.ends_with("samples")));
    for rate in [-0.1, 5.0, f64::NAN] {
        assert!(enabled().sample_rate(rate).start().unwrap_err().to_string().contains("from 0 to 1"));
    }
}
