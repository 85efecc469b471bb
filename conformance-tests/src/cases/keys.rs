//! No two keys share anything.

use kvstore_api::backend::{Row, RowRead, Span};
use kvstore_api::{Bytes, GetRequest, KVStore, KVStoreExt, MAX_DATASET_BYTES, MAX_KEY_BYTES, PutRequest};

use crate::fresh_table;
use crate::harness::{DATASET, Harness, KEY, assert_refused, cell, plain, timed, value, whole};

/// Gives each address a plain value and a cell of its own, and finds them all again.
async fn assert_distinct(h: &Harness, addresses: Vec<(String, Bytes)>) {
    let put = |(nth, (dataset, key)): (usize, &(String, Bytes))| {
        let put = |kind| PutRequest::new(dataset, key.clone(), format!("{kind} {nth}"));
        [put("plain"), put("cell").at(h.now)]
    };
    h.store_all(addresses.iter().enumerate().flat_map(put).collect::<Vec<_>>()).await;
    for (nth, (dataset, key)) in addresses.into_iter().enumerate() {
        let request = GetRequest::new(dataset, key);
        assert_eq!(h.values(request.clone()).await, [format!("plain {nth}")], "{request:?}");
        assert_eq!(h.values(request.clone().between(0, None)).await, [format!("cell {nth}")], "{request:?}");
    }
}

fn in_one_dataset(keys: impl IntoIterator<Item = impl Into<Bytes>>) -> Vec<(String, Bytes)> {
    keys.into_iter().map(|key| (DATASET.to_owned(), key.into())).collect()
}

fn month_name(h: &Harness) -> String {
    chrono::DateTime::from_timestamp_millis(h.now).unwrap().format("%Y-%m").to_string()
}

pub(crate) async fn a_cell_lives_in_the_row_of_its_month(h: Harness) {
    h.store_all([cell("db.users#NULL_COUNTS", h.now, "v")]).await;
    let row = Row { dataset: DATASET.into(), key: format!("db.users#{}#NULL_COUNTS", month_name(&h)).into() };
    let read = [RowRead { row, span: Span::ALL, limit: 10, values: true }];
    assert_eq!(h.backend().await.read(&read).await, Ok(vec![Ok(vec![value(h.now, "v")])]));
}

pub(crate) async fn keys_are_arbitrary_bytes(h: Harness) {
    let keys: [&[u8]; 14] = [
        b"\0",
        b"\0\0",
        b"\0\x01",
        b"\xff",
        b"\xff\xfe#\x80",
        b"a\0b",
        b"a\r\nb",
        b"{a}",
        b"{}",
        b"}{",
        b"a*?[",
        b"a b",
        b"'; DROP TABLE x; --",
        "ключ#值".as_bytes(),
    ];
    assert_distinct(&h, in_one_dataset(keys)).await;
    let mut sorted = keys;
    sorted.sort_unstable();
    assert_eq!(h.keys("").await, sorted);
}

pub(crate) async fn separators_anywhere_keep_keys_apart(h: Harness) {
    assert_distinct(&h, in_one_dataset(["a", "a#", "#a", "#", "##", "a#b", "b#a", "a##b", "a#b#", "ab#", "A#b"])).await;
}

pub(crate) async fn a_key_that_spells_a_row_does_not_reach_it(h: Harness) {
    let month = month_name(&h);
    let keys = ["t#m".to_owned(), format!("t#{month}#m"), "t".to_owned(), format!("t#{month}"), format!("t#m#{month}")];
    assert_distinct(&h, in_one_dataset(keys)).await;
}

pub(crate) async fn a_key_cannot_reach_the_stores_own_records(h: Harness) {
    assert_distinct(&h, in_one_dataset(["\0settings", "\0index#4:data:k", "\0chunk#0#0"])).await;
    assert_eq!(h.client().await.keys("").await.len(), 3);
    assert_refused(h.get(GetRequest::new("", "\0settings")).await, "dataset name is empty");
}

pub(crate) async fn the_same_key_in_two_datasets_is_two_keys(h: Harness) {
    let datasets = ["a", "A", "a ", "a.*", "ab", "é", "{a}", "\0"];
    assert_distinct(&h, datasets.map(|dataset| (dataset.to_owned(), KEY.into())).into()).await;
}

pub(crate) async fn the_border_of_dataset_and_key_cannot_shift(h: Harness) {
    let addresses = [("a", "b:c"), ("a:b", "c"), ("ab", "c"), ("a", "bc"), ("a#b", "c"), ("a", "b#c"), ("c", "a")];
    assert_distinct(&h, addresses.map(|(dataset, key)| (dataset.to_owned(), key.into())).into()).await;
}

pub(crate) async fn two_tables_share_nothing(h: Harness) {
    let other = h.in_table(fresh_table()).await;
    h.store_all([cell(KEY, h.now, "x"), plain(KEY, "x")]).await;
    assert_eq!(other.get(whole(KEY)).await, Ok(vec![]));
    assert_eq!(other.datasets().await, Ok(vec![]));
}

pub(crate) async fn the_longest_key_and_dataset_work(h: Harness) {
    let keys = [vec![b'k'; MAX_KEY_BYTES], vec![0; MAX_KEY_BYTES / 2]];
    let datasets = ["d".repeat(MAX_DATASET_BYTES), "\0".repeat(MAX_DATASET_BYTES)];
    assert_distinct(&h, datasets.iter().cloned().zip(keys.map(Bytes::from)).collect()).await;
    assert_eq!(h.datasets().await.unwrap().len(), 2);
}

pub(crate) async fn an_empty_or_overlong_key_is_refused(h: Harness) {
    assert_refused(h.put(plain("", "v")).await, "key is empty");
    assert_refused(h.put(plain(vec![b'k'; MAX_KEY_BYTES + 1], "v")).await, "the limit is 1000");
    assert_refused(h.get(timed(vec![0; MAX_KEY_BYTES / 2 + 1])).await, "counts twice");
    assert_refused(h.put(PutRequest::new("d".repeat(MAX_DATASET_BYTES + 1), KEY, "v")).await, "the limit is 500");
    assert_eq!(h.datasets().await, Ok(vec![]));
}
