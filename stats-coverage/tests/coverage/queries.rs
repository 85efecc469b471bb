//! Queries, their cache, and what they make of damaged values.

use kvstore_api::{DAY_MILLIS, DeleteRequest, GetRequest, HOUR_MILLIS, KVStoreExt, ListRequest, PutRequest};
use serde_json::json;
use stats_coverage::{Query, Rollup, TimeRange};
use xxhash_rust::xxh3::xxh3_64;

use crate::harness::{HOURS, Harness, START, assert_says, questions};
use crate::model::{answer, expected, json_lines, records};

const DATA: &str = "COVERAGE_DATA";

async fn two_days() -> Harness {
    let harness = Harness::new().await;
    let yesterday = START - DAY_MILLIS;
    let rows = [(yesterday, "a,1,x,"), (yesterday, "a,0,x,"), (yesterday, "a,0,,"), (yesterday, "a,,x,")];
    let rows = rows.into_iter().chain([(START - 1, "a,0,,"), (START, "a,0,x,"), (START, "b,1,,")]);
    harness
        .added(
            rows.fold("ts,experiment,label,age,never\n".into(), |csv: String, (ts, row)| format!("{csv}{ts},{row}\n")),
        )
        .await;
    harness
}

#[tokio::test]
async fn a_row_has_counts_and_ratios_and_a_zero_denominator_is_null() {
    let rows = two_days().await.stream.query(&Query::parse(["age", "age"]).unwrap()).await.unwrap();
    let first = json!({
        "experiment": "a", "hour": START - DAY_MILLIS, "end": START - 23 * HOUR_MILLIS, "feature": "age",
        "total": 4, "covered": 3, "positive_total": 1, "positive_covered": 1, "negative_total": 2, "negative_covered": 1,
        "coverage": 0.75, "positive_share": 1.0 / 3.0, "negative_share": 1.0 / 3.0,
        "positive_coverage": 1.0, "negative_coverage": 0.5,
    });
    assert_eq!((rows.len(), json!(rows[0])), (4, first));
    assert_eq!((rows[1].coverage(), rows[1].positive_share(), rows[1].positive_coverage()), (Some(0.0), None, None));
}

#[tokio::test]
async fn rollups_ranges_and_experiments_select_and_add_up() {
    let harness = two_days().await;
    let rows = async |rollup, from, to, experiments: &[&str]| {
        let experiments = experiments.iter().map(|name| name.to_string()).collect();
        let query =
            Query { rollup, range: TimeRange { from, to }, experiments, ..Query::parse(["age&!never"]).unwrap() };
        let rows = harness.stream.query(&query).await.unwrap();
        let show = |row: &stats_coverage::Coverage| {
            format!(
                "{} {} {}/{}",
                row.experiment,
                (row.hour - START) / HOUR_MILLIS,
                row.covered.unwrap().all(),
                row.total.all()
            )
        };
        rows.iter().map(show).collect::<Vec<_>>()
    };
    assert_eq!(rows(Rollup::Day, None, None, &[]).await, ["a -24 3/5", "a 0 1/1", "b 0 0/1"]);
    assert_eq!(rows(Rollup::Range, None, None, &[]).await, ["a -24 4/6", "b -24 0/1"]);
    assert_eq!(rows(Rollup::Hour, Some(START - 1), Some(START), &["a"]).await, ["a -1 0/1", "a 0 1/1"]);
    assert!(rows(Rollup::Hour, None, Some(START - 1), &["b"]).await.is_empty());
}

#[tokio::test]
async fn a_stream_lists_its_names_and_an_unknown_one_is_an_error() {
    let harness = two_days().await;
    let all = TimeRange::default();
    assert_eq!(harness.stream.features().await.unwrap(), ["age", "never"]);
    assert_eq!(harness.stream.experiments(all).await.unwrap(), ["a", "b"]);
    assert_eq!((harness.covered("never").await, harness.covered("AGE").await), (0, 4));
    let table = harness.stream.feature_table(all, &["a".into()]).await.unwrap();
    assert_eq!(table.rows.iter().map(|row| row.covered[0].all()).collect::<Vec<_>>(), [3, 0, 1]);
    let (total, features) = harness.stream.feature_totals(all).await.unwrap();
    assert_eq!((total.all(), features[0].1.all(), features[1].1.all()), (7, 4, 0));

    let typed = Query { experiments: vec![" B".into()], ..Query::parse(["age"]).unwrap() };
    let rows = harness.stream.query(&typed).await.unwrap();
    assert_eq!(rows.iter().map(|row| &*row.experiment).collect::<Vec<_>>(), ["b"]);

    let error = harness.stream.query(&Query::parse(["never|aeg"]).unwrap()).await.unwrap_err();
    assert_eq!(error.to_string(), r#"there is no feature named "aeg"; did you mean "age"?"#);
    let query = Query { experiments: vec!["bb".into()], ..Query::parse(["age"]).unwrap() };
    assert_says(
        &harness.stream.query(&query).await.unwrap_err().to_string(),
        r#"experiment named "bb"; did you mean "b""#,
    );
}

#[tokio::test]
async fn the_cache_spares_reads_and_never_changes_an_answer() {
    let harness = Harness::new().await;
    let all = records(1, 300, HOURS);
    let cached = Query { cache_from_records: Some(0), ..questions() };
    let check = async |count: usize| {
        for _ in 0..2 {
            assert_eq!(answer(harness.stream.query(&cached).await.unwrap()), expected(&all[..count]));
        }
    };
    for count in [100, 200, 300] {
        harness.add(&all[count - 100..count]).await.unwrap();
        check(count).await;
    }
    harness.stream.compact().await.unwrap();
    check(300).await;

    // The root, its objects, the cache, and the counters; pages would take more calls.
    let (reader, connection) = harness.unreliable();
    connection.die_at(4);
    assert_eq!(answer(reader.stream.query(&cached).await.unwrap()), expected(&all));
    assert!(!connection.has_struck());

    harness.stream.delete_hours(TimeRange { from: Some(0), to: None }).await.unwrap();
    harness.add(&all[..50]).await.unwrap();
    check(50).await;
}

#[tokio::test]
async fn any_value_that_is_lost_or_damaged_is_an_error_and_its_hour_can_be_deleted() {
    let harness = Harness::new().await;
    let all = records(2, 40, START - HOUR_MILLIS..START);
    harness.added(json_lines(&all)).await;
    // Only an ingest reads the hour's ledger.
    let failure = async || match harness.answer().await {
        Ok(_) => harness.add(&records(3, 1, START - 9..START)).await.unwrap_err().to_string(),
        Err(error) => error.to_string(),
    };
    let mut timed = Vec::new();
    for key in harness.store.list_all(ListRequest::new(DATA, "")).await.unwrap() {
        let Some(value) = harness.store.get(GetRequest::new(DATA, key.clone()).between(0, START)).await.unwrap().pop()
        else {
            continue;
        };
        let mut damaged = value.bytes.to_vec();
        damaged[3] ^= 1;
        harness.store.put(PutRequest::new(DATA, key.clone(), damaged).at(value.millis)).await.unwrap();
        assert_says(&failure().await, "checksum");
        harness.store.delete(DeleteRequest::new(DATA, key.clone())).await.unwrap();
        assert_says(&failure().await, "lost a value of the hour 2025-07-31 23:00");
        harness.store.put(PutRequest::new(DATA, key.clone(), value.bytes).at(value.millis)).await.unwrap();
        timed.push(key);
    }
    assert_eq!(timed.len(), 6, "a manifest, a ledger, and counters and a page for each experiment");
    for key in timed {
        harness.store.delete(DeleteRequest::new(DATA, key)).await.unwrap();
    }
    harness.stream.delete_hours(TimeRange { from: Some(0), to: None }).await.unwrap();
    harness.added(json_lines(&all)).await;
    harness.assert_holds(&all).await;
}

#[tokio::test]
async fn impossible_numbers_under_a_valid_checksum_are_an_error() {
    let harness = Harness::new().await;
    harness.added(json_lines(&records(2, 40, START - HOUR_MILLIS..START))).await;
    let mut errors = String::new();
    for key in harness.store.list_all(ListRequest::new(DATA, "")).await.unwrap() {
        for value in harness.store.get(GetRequest::new(DATA, key.clone()).between(0, START)).await.unwrap() {
            let put = |bytes: Vec<u8>| harness.store.put(PutRequest::new(DATA, key.clone(), bytes).at(value.millis));
            let body = &value.bytes[..value.bytes.len() - 8];
            for (at, number) in
                (1..body.len().min(80)).flat_map(|at| [(at, &[0][..]), (at, &[255, 255, 255, 255, 127])])
            {
                let changed = [&body[..at], number, &body[at + 1..]].concat();
                put([&changed[..], &xxh3_64(&changed).to_le_bytes()].concat()).await.unwrap();
                errors.extend(harness.answer().await.err().map(|error| error.to_string()));
            }
            put(value.bytes.to_vec()).await.unwrap();
        }
    }
    assert_says(&errors, "more records than there are");
    assert_says(&errors, "segments is impossible");
}
