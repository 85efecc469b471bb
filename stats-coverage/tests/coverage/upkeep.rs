//! Compaction, expiry and deletion.

use kvstore_api::{DAY_MILLIS, HOUR_MILLIS};
use stats_coverage::{Query, Rollup, Stream, TimeRange};

use crate::harness::{HOURS, Harness, START, assert_says};
use crate::model::{expected, json_lines, records};

#[tokio::test]
async fn ingest_compacts_by_itself_and_late_records_land_in_their_hour() {
    let mut harness = Harness::new().await;
    let all = records(1, 12_000, HOURS);
    harness.options.buffer_bytes = 1;
    for part in all.chunks(6000) {
        harness.added(json_lines(part)).await;
    }
    harness.assert_holds(&all).await;
    assert_eq!(harness.stream.info().await.unwrap().segments, 6);
}

#[tokio::test]
async fn more_segments_in_an_hour_than_the_cell_cap_are_all_counted() {
    let harness = Harness::new().await;
    harness.set_retention(DAY_MILLIS).await;
    let mut samples = stats_coverage::Samples::new(vec!["a".into(), "b".into()]);
    samples.push(stats_coverage::Label::Positive, &[0b11]);
    samples.push(stats_coverage::Label::Negative, &[0b01]);
    let samples = harness.stream.encode(samples).await.unwrap();
    harness.stream.append(&vec![(START, "exp", &samples); 800]).await.unwrap();
    assert_eq!((harness.covered("a").await, harness.covered("a&b").await), (1600, 800));
    assert_eq!(harness.stream.compact().await.unwrap().segments_merged, 800);
    assert_eq!((harness.covered("a").await, harness.covered("a&b").await), (1600, 800));
}

#[tokio::test]
async fn past_keep_single_features_stay_and_combinations_are_unknown() {
    let mut harness = Harness::new().await;
    let mut all = records(2, 200, HOURS);
    harness.options.keep_millis = Some(2 * HOUR_MILLIS);
    harness.added(json_lines(&all)).await;
    // The setting stays, and a late record does not make its hour look complete.
    harness.options.keep_millis = None;
    all.extend(records(3, 30, HOURS));
    harness.add(&all[200..]).await.unwrap();
    let mut expected = expected(&all);
    for ((_, hour, text), (_, covered)) in &mut expected {
        *covered = covered.filter(|_| *hour > HOURS.start || !text.contains('&'));
    }
    assert_eq!(harness.answer().await.unwrap(), expected);

    let query = Query { rollup: Rollup::Range, ..Query::parse(["f0&f5"]).unwrap() };
    assert!(harness.stream.query(&query).await.unwrap().iter().all(|row| row.coverage().is_none()));
    harness.clock.advance(2 * HOUR_MILLIS);
    harness.stream.compact().await.unwrap();
    assert_eq!(harness.stream.info().await.unwrap().segments, 0);
    assert_eq!(harness.covered("f0|!f0").await, 230);
}

#[tokio::test]
async fn the_store_stays_flat_over_three_retention_periods_with_kills() {
    let mut harness = Harness::new().await;
    let mut random = fastrand::Rng::with_seed(5);
    harness.set_retention(2 * DAY_MILLIS).await;
    harness.options.keep_millis = Some(DAY_MILLIS);
    let mut sizes = Vec::new();
    let mut all = Vec::new();
    for hour in 1..=4 * 48 {
        let batch = records(hour, 12, harness.now() - 2 * HOUR_MILLIS..harness.now());
        let (victim, connection) = harness.unreliable();
        connection.die_at(random.i64(0..30));
        victim.ingest("samples", json_lines(&batch)).await.ok();
        harness.added(json_lines(&batch)).await;
        all.extend(batch);
        harness.clock.advance(HOUR_MILLIS);
        if hour % 48 == 0 {
            // Each file whose hours have expired leaves its mark, two times in three in a list that is new.
            let (keys, bytes) = harness.size().await;
            let expired = hour as usize - 48;
            sizes.push((keys - expired * 2 / 3, bytes - 150 * expired));
        }
    }
    let (keys, bytes) = sizes[0];
    assert!(sizes.iter().all(|size| size.0 * 10 <= keys * 12 && size.1 * 10 <= bytes * 12), "{sizes:?}");
    let live = all.iter().filter(|record| record.ts >= harness.now() - 2 * DAY_MILLIS + HOUR_MILLIS);
    assert_eq!(harness.covered("f0|!f0").await, live.count() as u64);
}

#[tokio::test]
async fn hours_that_expired_do_not_break_queries_when_the_retention_grows() {
    let harness = Harness::new().await;
    let all = records(6, 100, HOURS);
    harness.set_retention(4 * HOUR_MILLIS).await;
    harness.added(json_lines(&all)).await;
    harness.clock.advance(HOUR_MILLIS);
    let live: Vec<_> = all.iter().filter(|record| record.ts >= HOURS.start + HOUR_MILLIS).cloned().collect();
    harness.assert_holds(&live).await;
    harness.set_retention(DAY_MILLIS).await;
    let answer = harness.answer().await.unwrap();
    assert!(answer == expected(&live) || answer == expected(&all));
}

#[tokio::test]
async fn deleted_hours_come_back_once_when_their_file_is_ingested_again() {
    let harness = Harness::new().await;
    let all = records(7, 120, HOURS);
    harness.added(json_lines(&all[..100])).await;
    let middle = HOURS.start + HOUR_MILLIS;
    let kept: Vec<_> =
        all[..100].iter().filter(|record| !(middle..middle + HOUR_MILLIS).contains(&record.ts)).cloned().collect();
    let deleted =
        harness.stream.delete_hours(TimeRange { from: Some(middle + 5), to: Some(middle + 6) }).await.unwrap();
    assert_eq!((deleted.hours, deleted.records), (1, 100 - kept.len() as u64));
    harness.assert_holds(&kept).await;
    assert_eq!(harness.added(json_lines(&all)).await, deleted.records + 20);
    assert_eq!(harness.added(json_lines(&all)).await, 0);
    harness.assert_holds(&all).await;

    harness.stream.delete_hours(TimeRange { from: None, to: Some(START) }).await.unwrap();
    assert_eq!(harness.added(json_lines(&all[..50])).await, 50);
    harness.assert_holds(&all[..50]).await;
}

#[tokio::test]
async fn a_deleted_stream_is_gone_and_starts_afresh() {
    let harness = Harness::new().await;
    let all = records(8, 50, HOURS);
    harness.added(json_lines(&all)).await;
    assert_eq!(harness.stream.delete().await.unwrap().records, 50);
    assert_says(&harness.answer().await.unwrap_err().to_string(), "no stream named \"clicks\"");
    assert!(Stream::list(&(harness.store.clone() as _)).await.unwrap().is_empty());
    harness.added(json_lines(&all)).await;
    harness.assert_holds(&all).await;
}
