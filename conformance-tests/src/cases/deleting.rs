//! Deleting keys and time ranges.

use kvstore_api::{DAY_MILLIS, DeleteRequest, GetRequest, KVStore, KVStoreExt, PutRequest};

use crate::harness::{DATASET, Harness, KEY, cell, plain, timed, whole};

pub(crate) async fn deleting_a_key_removes_its_cells_and_its_plain_value(h: Harness) {
    h.fill([h.now - 89 * DAY_MILLIS, h.now, h.now + 31 * DAY_MILLIS]).await;
    h.store_all([plain(KEY, "x")]).await;
    h.erase(None, None).await;
    assert_eq!(h.get(whole(KEY)).await, Ok(vec![]));
    assert!(h.keys("").await.is_empty());
}

pub(crate) async fn a_deleted_range_includes_both_ends(h: Harness) {
    h.fill(h.month - 3..h.month + 3).await;
    h.erase(h.month - 2, h.month + 1).await;
    assert_eq!(h.times(None, None).await, [h.month - 3, h.month + 2]);
}

pub(crate) async fn a_deleted_range_may_be_open_and_spares_the_plain_value(h: Harness) {
    h.fill([h.now - 60 * DAY_MILLIS, h.now - 1, h.now, h.now + 1, h.now + 30 * DAY_MILLIS]).await;
    h.store_all([plain(KEY, "x")]).await;
    h.erase(None, h.now - 1).await;
    h.erase(h.now + 1, None).await;
    assert_eq!(h.times(0, None).await, [h.now]);
    h.erase(i64::MIN, i64::MAX).await;
    assert_eq!((h.times(0, None).await, h.values(whole(KEY)).await), (vec![], vec!["x".into()]));
}

pub(crate) async fn deleting_nothing_succeeds(h: Harness) {
    h.erase(None, None).await;
    h.fill([h.now]).await;
    h.erase(h.now + 1, h.now - 1).await;
    h.erase(0, 0).await;
    assert_eq!(h.times(None, None).await, [h.now]);
}

pub(crate) async fn a_delete_spares_neighbouring_keys_and_datasets(h: Harness) {
    let neighbours =
        [(DATASET, "table#metric2"), (DATASET, "table#metri"), (DATASET, "table#metric#x"), ("data2", KEY)];
    for (dataset, key) in [(DATASET, KEY)].into_iter().chain(neighbours) {
        h.store_all([PutRequest::new(dataset, key, "plain"), PutRequest::new(dataset, key, "cell").at(h.now)]).await;
    }
    h.erase(None, None).await;
    for request in neighbours.map(|(dataset, key)| GetRequest::new(dataset, key)) {
        assert_eq!(h.values(request.clone()).await, ["plain"]);
        assert_eq!(h.values(request.between(0, None)).await, ["cell"]);
    }
}

pub(crate) async fn in_quick_puts_and_deletes_the_last_always_wins(h: Harness) {
    for round in (0..10).rev().map(|round| round.to_string()) {
        h.store_all([cell(KEY, h.now, round.clone()), plain(KEY, round.clone())]).await;
        assert_eq!([h.values(timed(KEY)).await, h.values(whole(KEY)).await], [[round.clone()], [round]]);
        h.erase(None, None).await;
        assert_eq!(h.get(whole(KEY)).await, Ok(vec![]));
    }
}

pub(crate) async fn a_batch_of_deletes_may_overlap_and_hold_a_bad_one(h: Harness) {
    h.fill(h.now..h.now + 60).await;
    let range = |start, end| DeleteRequest::new(DATASET, KEY).between(h.now + start, h.now + end);
    let results =
        h.multi_delete(vec![range(1, 40), DeleteRequest::new(DATASET, ""), range(20, 58), range(1, 40)]).await;
    assert_eq!(results.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, false, true, true]);
    assert_eq!(h.times(None, None).await, [h.now, h.now + 59]);
}
