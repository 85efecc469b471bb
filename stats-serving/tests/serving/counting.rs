//! What is counted, read back from the Prometheus text.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, NullArray, RecordBatch};
use serde_json::json;
use stats_serving::{Context, Error, MAX_ENVIRONMENTS, MAX_NAME_BYTES, Metrics};

use crate::{RANKING, enabled, record_50_000_series};

/// Each feature's (served, null) counts over all contexts, and the dropped count.
fn read(metrics: &Metrics) -> (BTreeMap<String, (u64, u64)>, u64) {
    let mut features = BTreeMap::<_, (u64, u64)>::new();
    let mut dropped = 0;
    for line in metrics.prometheus_text().lines().filter(|line| !line.starts_with('#')) {
        let value: u64 = line.rsplit(' ').next().and_then(|value| value.parse().ok()).expect("a count");
        match line.split("feature=\"").nth(1).and_then(|rest| rest.split('"').next()) {
            Some(name) if line.contains("_null_count{") => features.entry(name.to_owned()).or_default().1 += value,
            Some(name) => features.entry(name.to_owned()).or_default().0 += value,
            None => dropped = value,
        }
    }
    (features, dropped)
}

#[track_caller]
fn assert_counts(metrics: &Metrics, expected: &[(&str, u64, u64)], dropped: u64) {
    let expected = expected.iter().map(|&(name, served, nulls)| (name.to_owned(), (served, nulls))).collect();
    assert_eq!(read(metrics), (expected, dropped));
}

#[test]
fn names_and_tags_are_chronons_and_a_feature_without_nulls_exports_zero() {
    let metrics = enabled().start().unwrap();
    let context = Context::join("search/rank.v1é").group_by("user-profile").team("a.b").production(true);
    metrics.record(&context, [("a\"b\\c\nd", false), ("age_exception", true)]);
    let tags = r#"{environment="join.fetch",feature="a\"b\\c\nd",group_by="user_profile",join="search_rank_v1_",production="true",team="a.b"}"#;
    let text = metrics.prometheus_text();
    let samples: Vec<_> = text.lines().filter(|line| line.starts_with("join")).collect();
    assert_eq!(
        samples,
        [format!("join_fetch_feature_count{tags} 1"), format!("join_fetch_feature_null_count{tags} 0")]
    );
}

#[test]
fn contexts_that_sanitise_alike_share_a_series() {
    let metrics = enabled().start().unwrap();
    for join in ["a.b", "a/b"] {
        metrics.record(&Context::join(join), [("age", true)]);
    }
    assert_eq!(metrics.prometheus_text().matches("join=\"a_b\"").count(), 2);
    assert_counts(&metrics, &[("age", 2, 2)], 0);
}

#[test]
fn names_json_arrow_and_lists_add_up() {
    let metrics = enabled().start().unwrap();
    metrics.record(&RANKING, [("a", true), ("b", false)]);
    metrics.record_json(&RANKING, json!({"a": "", "b": null, "c_exception": "failed"}).as_object().unwrap());
    let columns: [(_, ArrayRef); 3] = [
        ("a", Arc::new(Int32Array::from(vec![Some(1), None, Some(3)]))),
        ("b", Arc::new(NullArray::new(3))),
        ("c_exception", Arc::new(NullArray::new(3))),
    ];
    metrics.record_batch(&RANKING, &RecordBatch::try_from_iter(columns).unwrap());
    metrics.register(&RANKING, ["c_exception", "b", "a"]).record(&[true, true, false]).unwrap();
    assert_counts(&metrics, &[("a", 6, 2), ("b", 6, 5)], 0);
}

#[test]
fn a_list_exports_zeros_at_once_and_refuses_the_wrong_length() {
    let metrics = enabled().start().unwrap();
    let list = metrics.register(&RANKING, ["a", "b"]);
    assert!(matches!(list.record(&[true]), Err(Error::Length { registered: 2, found: 1 })));
    assert_counts(&metrics, &[("a", 0, 0), ("b", 0, 0)], 0);
}

#[test]
fn disabled_metrics_do_not_read_the_response() {
    let metrics = Metrics::builder().enabled(false).start().unwrap();
    metrics.record(&RANKING, std::iter::from_fn(|| -> Option<(&str, bool)> { panic!("read") }));
    metrics.register(&RANKING, ["a"]).record(&[true]).unwrap();
    assert_eq!(metrics.prometheus_text(), "");
}

#[test]
fn counts_are_exact_for_random_responses_on_threads_that_end_during_collections() {
    let metrics = enabled().start().unwrap();
    let names: Vec<_> = (0..40).map(|n| format!("{}{n}", "x".repeat(n * 2))).collect();
    let list = metrics.register(&RANKING, &names);
    let serve = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut served = Vec::new();
        for _ in 0..50 {
            let mut response: Vec<_> = names.iter().map(|name| (name, random.bool())).collect();
            match random.u8(..4) {
                0 => list.record(&response.iter().map(|(_, null)| *null).collect::<Vec<_>>()).unwrap(),
                kind => {
                    response.retain(|_| kind != 1 || random.bool());
                    if kind == 2 {
                        random.shuffle(&mut response);
                    }
                    metrics.record(&RANKING.production(random.bool()), response.iter().copied());
                }
            }
            served.extend(response);
        }
        served
    };
    let mut expected = BTreeMap::<_, (u64, u64)>::new();
    for wave in 0..8 {
        std::thread::scope(|scope| {
            let workers: Vec<_> = (0..8).map(|n| scope.spawn(move || serve(wave * 8 + n))).collect();
            while !workers.iter().all(|worker| worker.is_finished()) {
                read(&metrics);
            }
            for (name, null) in workers.into_iter().flat_map(|worker| worker.join().unwrap()) {
                let counts = expected.entry(name.clone()).or_default();
                *counts = (counts.0 + 1, counts.1 + u64::from(null));
            }
        });
    }
    assert_eq!(read(&metrics), (expected, 0));
}

#[test]
fn fifty_thousand_series_stay_distinct() {
    let metrics = enabled().start().unwrap();
    record_50_000_series(&metrics);
    assert_eq!(metrics.prometheus_text().lines().filter(|line| line.starts_with("join_fetch")).count(), 100_000);
}

#[test]
fn values_past_the_series_limit_are_counted_and_take_no_memory() {
    let metrics = enabled().max_series(2).start().unwrap();
    metrics.record(&RANKING, [("a", true), ("b", false), ("c", true)]);
    metrics.register(&RANKING, ["a", "d"]).record(&[false, true]).unwrap();
    let flood = allocation_counter::measure(|| {
        for name in (0..1000).map(|n| n.to_string()) {
            metrics.record(&RANKING, [(name.as_str(), true), ("a", false), (&format!("{name}_exception"), true)]);
            metrics.record(&Context::join(&name), [("a", true)]);
        }
    });
    assert_eq!(flood.bytes_current, 0);
    assert_counts(&metrics, &[("a", 1002, 1), ("b", 1, 0)], 2002);
}

#[test]
fn long_names_and_too_many_environments_are_counted_as_dropped() {
    let metrics = enabled().start().unwrap();
    metrics.record(&RANKING, [("x".repeat(MAX_NAME_BYTES + 1), true)]);
    for environment in 0..=MAX_ENVIRONMENTS {
        metrics.record(&Context::new(&format!("e{environment}")), [("a", false)]);
    }
    assert_counts(&metrics, &[("a", MAX_ENVIRONMENTS as u64, 0)], 2);
}

#[test]
fn a_response_allocates_nothing() {
    let metrics = enabled().start().unwrap();
    let list = metrics.register(&RANKING, ["a", "b"]);
    let object = json!({"b": null, "a": 1, "c_exception": "failed"});
    let respond = || {
        metrics.record(&RANKING, [("a", true), ("b", false)]);
        metrics.record_json(&Context::join("other.join"), object.as_object().unwrap());
        list.record(&[true, false]).unwrap();
    };
    respond();
    read(&metrics);
    assert_eq!(allocation_counter::measure(respond).count_total, 0);
}
