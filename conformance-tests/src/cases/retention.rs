//! The TTL, the cell cap, and changing them.

use std::sync::atomic::{AtomicU64, Ordering};

use kvstore_api::{DAY_MILLIS, HOUR_MILLIS, KVStore, KVStoreExt, PutOutcome, Retention, Store, StoreOptions};
use tokio::sync::Notify;

use crate::harness::{Harness, KEY, TIMEOUT, assert_refused, cell, noise, plain, timed, whole};

const TTL: i64 = 90 * DAY_MILLIS;

pub(crate) async fn the_default_is_90_days_and_1000_cells(h: Harness) {
    let info = h.info().await.unwrap();
    assert_eq!((info.format_version, info.retention), (1, Retention { ttl_millis: TTL, max_cells: 1000 }));
    assert!(info.details.iter().any(|(name, _)| *name == "durability"));
}

pub(crate) async fn a_store_can_be_created_with_its_retention(h: Harness) {
    let long = Retention { ttl_millis: 400 * DAY_MILLIS, max_cells: 2000 };
    let options = |initial_retention| StoreOptions { initial_retention, timeout: TIMEOUT, ..StoreOptions::default() };
    let backend = h.new_backend().await;
    for wished in [long, Retention::default()] {
        let info = Store::open(backend.clone(), options(wished)).await.unwrap().info().await.unwrap();
        assert_eq!((info.retention, info.retention_change_unfinished), (long, false));
    }
}

pub(crate) async fn a_cell_expires_by_its_own_timestamp(h: Harness) {
    let old = h.now - DAY_MILLIS;
    let new = h.now;
    h.fill([new]).await;
    h.fill([old]).await;
    h.clock.advance(TTL - DAY_MILLIS - 1);
    assert_eq!(h.times(None, None).await, [old, new]);
    h.clock.advance(1);
    assert_eq!(h.times(None, None).await, [new]);
    assert!(h.times(old, old).await.is_empty());
    h.clock.advance(DAY_MILLIS);
    assert!(h.times(None, None).await.is_empty());
}

pub(crate) async fn overwriting_does_not_prolong_a_cell(h: Harness) {
    h.fill([h.now]).await;
    h.clock.advance(TTL - 1);
    h.fill([h.now]).await;
    h.clock.advance(1);
    assert!(h.times(None, None).await.is_empty());
}

pub(crate) async fn an_expired_put_is_reported(h: Harness) {
    for millis in [h.now - TTL, 0, -1, i64::MIN] {
        assert_eq!(h.put(cell(KEY, millis, "x")).await, Ok(PutOutcome::Expired), "{millis}");
    }
    h.fill([h.now - TTL + 1]).await;
    assert_eq!(h.times(None, None).await, [h.now - TTL + 1]);
}

pub(crate) async fn a_put_over_31_days_ahead_is_refused(h: Harness) {
    let limit = h.now + 31 * DAY_MILLIS;
    for millis in [limit + 1, h.now * 1000, i64::MAX] {
        assert_refused(h.put(cell(KEY, millis, "x")).await, "31 days ahead");
    }
    h.fill([limit]).await;
    assert_eq!(h.times(None, None).await, [limit]);
}

pub(crate) async fn a_row_keeps_its_newest_1000_cells(h: Harness) {
    h.fill(h.month + 500..h.month + 1010).await;
    h.fill(h.month..h.month + 500).await;
    assert_eq!(h.times(None, None).await, Vec::from_iter(h.month + 10..h.month + 1010));
}

pub(crate) async fn a_range_does_not_uncover_cells_past_the_cap(h: Harness) {
    h.fill(h.month..h.month + 1005).await;
    assert_eq!(h.times(h.month, h.month + 6).await, [h.month + 5, h.month + 6]);
    assert!(h.times(None, h.month + 4).await.is_empty());
    h.fill(h.now + 1..=h.now + 1000).await;
    assert!(h.times(None, h.now).await.is_empty());
}

pub(crate) async fn the_cap_counts_each_month_apart(h: Harness) {
    h.fill(h.month - 600..h.month + 600).await;
    assert_eq!(h.times(None, None).await.len(), 1200);
}

pub(crate) async fn a_delete_does_not_uncover_cells_past_the_cap(h: Harness) {
    h.fill(h.month..h.month + 1005).await;
    h.erase(h.month + 1000, None).await;
    assert_eq!(h.times(None, None).await, Vec::from_iter(h.month + 5..h.month + 1000));
}

pub(crate) async fn a_longer_retention_keeps_what_is_stored(h: Harness) {
    let large = noise(100_000, 1);
    h.fill([h.now - 80 * DAY_MILLIS, h.now]).await;
    h.store_all([cell("large#m", h.now, large.clone())]).await;
    h.retain(400 * DAY_MILLIS, 1000).await;
    h.clock.advance(300 * DAY_MILLIS);
    h.store_all([cell("later#m", h.now_millis(), "a write may reclaim")]).await;
    assert_eq!(h.times(None, None).await, [h.now - 80 * DAY_MILLIS, h.now]);
    assert!(h.values(whole("large#m")).await == [large]);
    assert_eq!(h.keys("").await, ["large#m", "later#m", KEY]);
}

pub(crate) async fn raising_the_limits_brings_nothing_back(h: Harness) {
    let expiring = h.now - TTL + 1;
    h.fill([expiring].into_iter().chain(h.month..h.month + 1003)).await;
    h.clock.advance(1);
    h.retain(2 * TTL, 2000).await;
    assert_eq!(h.times(None, None).await, Vec::from_iter(h.month + 3..h.month + 1003));
    h.fill([h.month]).await;
    assert_eq!(h.times(None, None).await.len(), 1001);
}

pub(crate) async fn lowering_the_limits_removes_for_good(h: Harness) {
    h.fill([h.now - 40 * DAY_MILLIS].into_iter().chain(h.month..h.month + 750)).await;
    h.store_all([plain("kept#schema", "x")]).await;
    h.retain(30 * DAY_MILLIS, 744).await;
    assert_eq!(h.times(None, None).await, Vec::from_iter(h.month + 6..h.month + 750));
    h.retain(TTL, 1000).await;
    assert_eq!(h.times(None, None).await.len(), 744);
    assert_eq!(h.values(whole("kept#schema")).await, ["x"]);
}

pub(crate) async fn running_and_new_clients_follow_the_stores_retention(h: Harness) {
    let running = h.client().await;
    h.retain(400 * DAY_MILLIS, 1000).await;
    running.fill([h.now - 300 * DAY_MILLIS]).await;
    let new = h.client().await;
    assert_eq!(new.retention().await.unwrap().ttl_millis, 400 * DAY_MILLIS);
    assert_eq!(new.times(None, None).await, [h.now - 300 * DAY_MILLIS]);
}

pub(crate) async fn a_hundred_years_reach_from_1970_to_past_2038(h: Harness) {
    h.retain(Retention::MAX_TTL_MILLIS, 1000).await;
    h.fill([0, 1, 40 * DAY_MILLIS, h.now]).await;
    assert_eq!(h.put(cell(KEY, -1, "x")).await, Ok(PutOutcome::Expired));
    assert_eq!(h.times(None, 0).await, [0]);
    assert_eq!(h.times(None, None).await, [0, 1, 40 * DAY_MILLIS, h.now]);
    h.clock.advance(7000 * DAY_MILLIS);
    h.fill([h.now_millis()]).await;
    h.erase(None, 1).await;
    assert_eq!(h.times(None, None).await, [40 * DAY_MILLIS, h.now, h.now_millis()]);
}

pub(crate) async fn a_retention_out_of_bounds_is_refused(h: Harness) {
    for (ttl_millis, max_cells) in
        [(HOUR_MILLIS - 1, 1000), (Retention::MAX_TTL_MILLIS + 1, 1000), (TTL, 743), (TTL, 3001)]
    {
        assert_refused(h.set_retention(Retention { ttl_millis, max_cells }, &|_| {}).await, "must be between");
    }
    assert_eq!(h.retention().await, Ok(Retention::default()));
}

pub(crate) async fn an_interrupted_change_of_retention_resumes(h: Harness) {
    const ROWS: u64 = 450;
    h.store_all((0..ROWS).map(|nth| cell(format!("t{nth}#m"), h.now, "x"))).await;
    let longer = Retention { ttl_millis: 2 * TTL, max_cells: 1000 };
    let visited = AtomicU64::new(0);
    let renewing = Notify::new();
    // The first pass over the rows only purges.
    let count = |rows| _ = (visited.fetch_add(rows, Ordering::SeqCst) >= ROWS).then(|| renewing.notify_one());
    tokio::select! {
        biased;
        () = renewing.notified() => {}
        result = h.set_retention(longer, &count) => panic!("finished too soon: {result:?}"),
    }
    assert!(h.info().await.unwrap().retention_change_unfinished);

    visited.store(0, Ordering::SeqCst);
    h.client().await.set_retention(longer, &count).await.unwrap();
    assert!((1..ROWS).contains(&visited.into_inner()));
    assert!(!h.info().await.unwrap().retention_change_unfinished);
    h.clock.advance(2 * TTL - 1);
    h.store_all([cell("later#m", h.now_millis(), "a write may reclaim")]).await;
    let responses = h.multi_get((0..ROWS).map(|nth| timed(format!("t{nth}#m")).between(h.now, h.now)).collect()).await;
    assert!(responses.into_iter().all(|response| response.values.unwrap().len() == 1));
}
