//! Values without a timestamp, and compare-and-swap.

use futures::future::join_all;
use kvstore_api::{Bytes, DAY_MILLIS, KVStoreExt};

use crate::harness::{Harness, KEY, cell, plain, some, timed, value, whole};

const RACERS: usize = 6;

pub(crate) async fn a_plain_value_is_stamped_with_its_write_time(h: Harness) {
    h.store_all([plain(KEY, "first")]).await;
    assert_eq!(h.get(whole(KEY)).await, Ok(vec![value(h.now, "first")]));
    h.clock.advance(1234);
    h.store_all([plain(KEY, "second")]).await;
    assert_eq!(h.get(whole(KEY)).await, Ok(vec![value(h.now + 1234, "second")]));
}

pub(crate) async fn the_last_plain_put_wins_whatever_the_clock_says(h: Harness) {
    for (step, bytes) in [(0, "z"), (0, "a"), (-5000, "b")] {
        h.clock.advance(step);
        h.store_all([plain(KEY, "earlier in the batch"), plain(KEY, bytes)]).await;
        assert_eq!(h.values(whole(KEY)).await, [bytes]);
    }
}

pub(crate) async fn a_plain_value_never_expires(h: Harness) {
    h.store_all([plain(KEY, "schema")]).await;
    h.clock.advance(3000 * DAY_MILLIS);
    h.store_all([cell("other#m", h.now + 3000 * DAY_MILLIS, "x")]).await;
    assert_eq!(h.get(whole(KEY)).await, Ok(vec![value(h.now, "schema")]));
    assert_eq!(h.keys("table").await, [KEY]);
}

pub(crate) async fn only_an_unbounded_read_gives_the_plain_value(h: Harness) {
    h.store_all([plain(KEY, "plain"), cell(KEY, h.now, "cell")]).await;
    assert_eq!(h.values(whole(KEY)).await, ["plain"]);
    assert_eq!(h.values(timed(KEY)).await, ["cell"]);
    assert_eq!(h.values(whole(KEY).between(None, i64::MAX)).await, ["cell"]);
}

pub(crate) async fn a_swap_creates_only_what_is_absent(h: Harness) {
    assert!(!h.swap(some("a"), some("b")).await);
    assert!(h.swap(None, some("a")).await);
    assert!(!h.swap(None, some("b")).await);
    assert_eq!(h.get(whole(KEY)).await, Ok(vec![value(h.now, "a")]));
    assert_eq!(h.keys("").await, [KEY]);
}

pub(crate) async fn a_swap_needs_the_exact_value(h: Harness) {
    h.store_all([plain(KEY, "abc")]).await;
    for near in ["ab", "abcd", "ABC", "a.c", ""] {
        assert!(!h.swap(some(near), some("wrong")).await, "{near}");
    }
    assert!(h.swap(some("abc"), some("next")).await);
    assert_eq!(h.values(whole(KEY)).await, ["next"]);
}

pub(crate) async fn a_swap_can_delete(h: Harness) {
    assert!(h.swap(None, None).await);
    h.store_all([plain(KEY, "a")]).await;
    assert!(!h.swap(None, None).await);
    assert!(!h.swap(some("b"), None).await);
    assert!(h.swap(some("a"), None).await);
    assert_eq!(h.get(whole(KEY)).await, Ok(vec![]));
    assert!(h.swap(None, some("again")).await);
}

pub(crate) async fn an_empty_value_is_not_an_absent_one(h: Harness) {
    assert!(!h.swap(some(""), some("x")).await);
    assert!(h.swap(None, some("")).await);
    assert_eq!(h.values(whole(KEY)).await, [""]);
    assert!(!h.swap(None, some("x")).await);
    assert!(h.swap(some(""), some("x")).await);
}

pub(crate) async fn a_swap_leaves_timed_cells_alone(h: Harness) {
    h.store_all([cell(KEY, h.now, "cell")]).await;
    assert!(!h.swap(some("cell"), some("x")).await);
    assert!(h.swap(None, some("x")).await && h.swap(some("x"), None).await);
    assert_eq!(h.values(whole(KEY)).await, ["cell"]);
}

pub(crate) async fn one_of_many_racing_swaps_wins(h: Harness) {
    let clients = join_all((0..RACERS).map(|_| h.client())).await;
    let mut current = None;
    for round in 0..5 {
        let offer = |nth| Some(Bytes::from(format!("{round} {nth}")));
        let won =
            join_all(clients.iter().enumerate().map(|(nth, client)| client.swap(current.clone(), offer(nth)))).await;
        let winners: Vec<_> = (0..RACERS).filter(|nth| won[*nth]).collect();
        assert_eq!(winners.len(), 1, "{won:?}");
        current = offer(winners[0]);
        assert_eq!(h.values(whole(KEY)).await.pop(), current);
    }
}

pub(crate) async fn racing_increments_are_never_lost_or_doubled(h: Harness) {
    let count = async |client: Harness| {
        let mut done = 0;
        while done < 8 {
            let seen = client.values(whole(KEY)).await.pop();
            let next = vec![b'+'; seen.as_ref().map_or(0, Bytes::len) + 1];
            done += usize::from(client.swap(seen, Some(next.into())).await);
        }
    };
    let clients = join_all((0..RACERS).map(|_| h.client())).await;
    for racer in join_all(clients.into_iter().map(|client| tokio::spawn(count(client)))).await {
        racer.unwrap();
    }
    assert_eq!(h.values(whole(KEY)).await[0].len(), RACERS * 8);
}

pub(crate) async fn racing_plain_puts_all_succeed(h: Harness) {
    let offers: Vec<_> = (0..RACERS).map(|nth| Bytes::from(nth.to_string())).collect();
    join_all(offers.iter().map(|offer| h.store_all([plain(KEY, offer.clone())]))).await;
    assert!(offers.contains(&h.values(whole(KEY)).await[0]));
}
