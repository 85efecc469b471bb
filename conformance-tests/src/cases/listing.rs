//! Listing keys and datasets.

use kvstore_api::backend::{IndexEntry, IndexScan, Terms, Write};
use kvstore_api::{
    Bytes, DAY_MILLIS, DeleteRequest, KVStore, KVStoreExt, ListPage, ListRequest, MAX_PAGE_KEYS, PutRequest, Retention,
};

use crate::harness::{DATASET, Harness, KEY, assert_refused, cell, pass_time, plain};

async fn fill(h: &Harness, keys: impl IntoIterator<Item = impl Into<Bytes>>) {
    let puts: Vec<_> = keys.into_iter().map(|key| cell(key, h.now, "x")).collect();
    h.store_all(puts).await;
}

async fn page(h: &Harness, prefix: &'static str, after: &'static str, limit: usize) -> ListPage {
    h.list(ListRequest { start_after: Some(after.into()), limit, ..ListRequest::new(DATASET, prefix) }).await.unwrap()
}

fn whole_index() -> IndexScan {
    IndexScan { dataset: DATASET.into(), from: vec![0].into(), until: vec![0xff].into(), limit: 100 }
}

pub(crate) async fn an_empty_store_lists_nothing(h: Harness) {
    assert_eq!(h.list(ListRequest::new(DATASET, "")).await, Ok(ListPage::default()));
    assert_eq!(h.datasets().await, Ok(vec![]));
}

pub(crate) async fn a_key_is_listed_once_whatever_rows_it_has(h: Harness) {
    h.fill((0..4).map(|month| h.now - month * 29 * DAY_MILLIS)).await;
    h.store_all([plain(KEY, "x"), plain("only#plain", "x")]).await;
    assert_eq!(h.keys("").await, ["only#plain", KEY]);
}

pub(crate) async fn keys_are_listed_in_their_own_order_not_their_rows(h: Harness) {
    let keys = ["t", "t!", "t#1", "t#a", "t#a#b", "t#z", "t$"];
    h.store_all(keys.iter().zip(0..).map(|(key, nth)| cell(*key, h.now - nth * 14 * DAY_MILLIS, "x"))).await;
    assert_eq!(h.keys("").await, keys);
}

pub(crate) async fn a_prefix_is_literal_bytes(h: Harness) {
    fill(&h, [&b"a"[..], b"a*", b"a%", b"ab", b"a\xff", b"a\xff\xff", b"b", b"\xff", b"\xff\0", b"a\0"]).await;
    assert_eq!(h.keys("a").await.len(), 7);
    assert_eq!(h.keys("a*").await, ["a*"]);
    assert_eq!(h.keys("a\0").await, ["a\0"]);
    assert_eq!(h.keys(&b"a\xff"[..]).await, [&b"a\xff"[..], b"a\xff\xff"]);
    assert_eq!(h.keys(&b"\xff"[..]).await, [&b"\xff"[..], b"\xff\0"]);
}

pub(crate) async fn pages_of_any_size_give_each_key_once(h: Harness) {
    let keys: Vec<_> = (0..210).map(|nth| Bytes::from(format!("t{nth:03}#m"))).collect();
    fill(&h, keys.clone()).await;
    h.store_all(keys.iter().step_by(3).map(|key| cell(key.clone(), h.month - 1, "x")).collect::<Vec<_>>()).await;
    for limit in [7, 100, 209, 210, MAX_PAGE_KEYS] {
        assert_eq!(h.list_all(ListRequest { limit, ..ListRequest::new(DATASET, "") }).await.unwrap(), keys, "{limit}");
    }
}

pub(crate) async fn only_a_page_with_more_to_come_has_a_next(h: Harness) {
    fill(&h, ["a", "b", "c"]).await;
    assert_eq!(page(&h, "", "", 1).await, ListPage { keys: vec!["a".into()], next: Some("a".into()) });
    assert_eq!(page(&h, "", "a", 2).await, ListPage { keys: vec!["b".into(), "c".into()], next: None });
}

pub(crate) async fn a_cursor_never_leads_outside_the_prefix(h: Harness) {
    fill(&h, ["a1", "b1", "b2", "b3", "c1"]).await;
    h.delete(DeleteRequest::new(DATASET, "b2")).await.unwrap();
    let both: &[&str] = &["b1", "b3"];
    for (after, expected) in [("a", both), ("b", both), ("b1", &["b3"]), ("b2", &["b3"]), ("b3", &[]), ("c", &[])] {
        assert_eq!(page(&h, "b", after, 10).await.keys, expected, "{after}");
    }
}

pub(crate) async fn a_page_size_out_of_bounds_is_refused(h: Harness) {
    for limit in [0, MAX_PAGE_KEYS + 1] {
        assert_refused(h.list(ListRequest { limit, ..ListRequest::new(DATASET, "") }).await, "a page holds");
    }
}

pub(crate) async fn expired_and_deleted_keys_are_not_listed(h: Harness) {
    fill(&h, (0..40).map(|nth| format!("deleted{nth}"))).await;
    h.store_all([cell("expired", h.now - 89 * DAY_MILLIS, "x"), cell("live", h.now, "x")]).await;
    let deletes = (0..40).map(|nth| DeleteRequest::new(DATASET, format!("deleted{nth}"))).collect();
    assert!(h.multi_delete(deletes).await.iter().all(Result::is_ok));
    h.clock.advance(DAY_MILLIS);
    assert_eq!(page(&h, "", "", 1).await, ListPage { keys: vec!["live".into()], next: None });
}

pub(crate) async fn datasets_are_those_with_a_key(h: Harness) {
    let put = |dataset| PutRequest::new(dataset, KEY, "x");
    h.store_all([put("b"), put("a").at(h.now), put("expired").at(h.now - 89 * DAY_MILLIS), put("deleted")]).await;
    h.delete(DeleteRequest::new("deleted", KEY)).await.unwrap();
    h.clock.advance(DAY_MILLIS);
    assert_eq!(h.datasets().await.unwrap(), ["a", "b"]);
}

pub(crate) async fn listing_prunes_the_index_and_a_new_put_restores_it(h: Harness) {
    let puts = [cell("timed", h.now, "x"), plain("plain", "x")];
    h.store_all(puts.clone()).await;
    h.multi_delete(["timed", "plain"].map(|key| DeleteRequest::new(DATASET, key)).into()).await;
    pass_time(&*h, &h.clock, DAY_MILLIS).await;
    assert!(h.keys("").await.is_empty());
    assert_eq!(h.backend().await.scan(&whole_index()).await, Ok(vec![]));
    h.store_all(puts).await;
    assert_eq!(h.keys("").await, ["plain", "timed"]);
}

pub(crate) async fn pruning_spares_an_entry_that_was_written_again(h: Harness) {
    h.store_all([cell("timed", h.now, "x"), plain("plain", "x")]).await;
    let backend = h.backend().await;
    let stale = |entry: IndexEntry| Write::Unindex(DATASET.into(), IndexEntry { stamp: entry.stamp - 1, ..entry });
    for write in backend.scan(&whole_index()).await.unwrap().into_iter().map(stale) {
        let terms = Terms { retention: Retention::default(), now: h.now, confirmed: h.now };
        assert_eq!(backend.write(&[write], &terms).await, Ok(vec![Ok(())]));
    }
    assert_eq!(h.keys("").await, ["plain", "timed"]);
}
