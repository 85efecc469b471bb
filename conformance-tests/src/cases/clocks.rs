//! Clocks that are wrong, and clocks that only seem so.

use kvstore_api::{DAY_MILLIS, HOUR_MILLIS, KVStore};

use crate::harness::{Harness, KEY, cell, noise, pass_time, plain, whole};

const YEAR: i64 = 365 * DAY_MILLIS;

pub(crate) async fn a_client_whose_clock_is_a_year_ahead_deletes_nothing(h: Harness) {
    let large = noise(100_000, 1);
    let times = [h.now - 80 * DAY_MILLIS, h.now];
    h.fill(times).await;
    h.store_all([cell("large#m", h.now, large.clone()), plain("large#schema", large.clone())]).await;

    let wrong = h.ahead_by(YEAR).await;
    for _ in 0..3 {
        wrong.store_all([cell("wrong#m", wrong.now_millis(), "x"), plain("wrong#schema", large.clone())]).await;
        assert!(wrong.times(None, None).await.is_empty());
        assert_eq!(wrong.keys("wrong#m").await, ["wrong#m"]);
        assert_eq!(wrong.keys("").await.len(), 3);
        wrong.clock.advance(HOUR_MILLIS);
    }
    wrong.retain(100 * DAY_MILLIS, 1000).await;

    let right = h.client().await;
    assert_eq!(right.times(None, None).await, times);
    for key in ["large#m", "large#schema"] {
        assert!(right.values(whole(key)).await == [large.clone()], "{key}");
    }
    assert_eq!(right.keys("").await, ["large#m", "large#schema", KEY, "wrong#m", "wrong#schema"]);
}

pub(crate) async fn a_store_that_was_idle_for_a_year_goes_on(h: Harness) {
    h.fill([h.now]).await;
    h.clock.advance(YEAR);
    let later = h.client().await;
    later.fill([h.now + YEAR]).await;
    assert_eq!(later.times(None, None).await, [h.now + YEAR]);
    assert_eq!(later.confirmed_millis().await, Ok(h.now));
    pass_time(&*later, &h.clock, 2 * YEAR).await;
    assert!(later.confirmed_millis().await.unwrap() > h.now + 2 * YEAR);
}

/// The suite's clock is weeks ahead of any server's.
pub(crate) async fn a_clock_that_disagrees_with_the_servers_is_reported(h: Harness) {
    let problems = h.info().await.unwrap().problems;
    let has_clock = h.backend().await.server_millis().await.unwrap().is_some();
    assert_eq!(problems.iter().any(|it| it.contains("days ahead of the server's")), has_clock, "{problems:?}");
    assert!(!problems.iter().any(|problem| problem.contains("this client cannot")), "{problems:?}");
    assert_eq!(h.datasets().await, Ok(vec![]));
}
