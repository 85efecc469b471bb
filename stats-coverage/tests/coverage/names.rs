//! The limit on features is no dead end.

use kvstore_api::{DAY_MILLIS, HOUR_MILLIS};
use stats_coverage::TimeRange;

use crate::harness::{Harness, START, assert_says};

/// Records at one time, which have `count` ids between them in maps.
fn with_ids(millis: i64, prefix: &str, count: usize, per_record: usize) -> String {
    let ids: Vec<_> = (0..count).map(|id| format!("\"{prefix}{id}\":1")).collect();
    ids.chunks(per_record).map(|ids| format!("{{\"ts\":{millis},\"seen\":{{{}}}}}\n", ids.join(","))).collect()
}

#[tokio::test]
async fn one_record_cannot_use_up_the_limit() {
    let harness = Harness::new().await;
    assert_says(
        &harness.refusal(with_ids(START, "id", 19_998, 19_998)).await,
        "if they are ids, write them as an array",
    );
    assert_eq!(harness.added(with_ids(START, "member", 5000, 5000)).await, 1);
}

#[tokio::test]
async fn only_the_features_of_live_hours_count() {
    for is_deleted in [true, false] {
        let harness = Harness::new().await;
        let old = START - 80 * DAY_MILLIS;
        let usual = format!("{{\"ts\":{START},\"age\":1,\"zip\":null}}\n");
        harness.added(usual + &with_ids(old, "a", 19_000, 50)).await;
        harness.write("more", with_ids(START - HOUR_MILLIS, "b", 2000, 50));
        assert_says(&harness.mirror("more").await.unwrap_err().to_string(), "more than 20000 features");
        if is_deleted {
            harness.stream.delete_hours(TimeRange { from: None, to: Some(old) }).await.unwrap();
            assert_eq!(harness.stream.features().await.unwrap(), ["age", "zip"]);
        } else {
            harness.clock.advance(20 * DAY_MILLIS);
        }
        assert_eq!(harness.mirror("more").await.unwrap().records, 40);
        let covered =
            [harness.covered("age").await, harness.covered("zip").await, harness.covered("seen.b7 & seen").await];
        assert_eq!((covered, harness.stream.features().await.unwrap().len()), ([1, 0, 1], 2003));
    }
}
