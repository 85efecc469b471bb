//! Values that are cut into chunks.

use futures::future::{join, join_all};
use kvstore_api::backend::{Row, RowRead, Span};
use kvstore_api::{Bytes, KVStore, KVStoreExt, MAX_VALUE_BYTES, PutRequest, SwapRequest};

use crate::harness::{DATASET, Harness, KEY, assert_refused, cell, noise, plain, timed, value, whole};

// Large values are compared with `assert!`, so that a failure does not print them.

pub(crate) async fn values_of_8_mib_work(h: Harness) {
    let a = noise(MAX_VALUE_BYTES, 1);
    let b = noise(MAX_VALUE_BYTES, 2);
    h.store_all([cell(KEY, h.now, a.clone()), plain(KEY, b.clone())]).await;
    assert!(h.values(timed(KEY)).await == [a]);
    assert!(h.values(whole(KEY)).await == [b]);
}

pub(crate) async fn a_larger_value_is_refused(h: Harness) {
    let value = Bytes::from(vec![0; MAX_VALUE_BYTES + 1]);
    assert_refused(h.put(cell(KEY, h.now, value.clone())).await, "8 MiB");
    assert_refused(h.compare_and_swap(SwapRequest::new(DATASET, KEY, None, Some(value))).await, "8 MiB");
    assert_eq!(h.get(whole(KEY)).await, Ok(vec![]));
}

pub(crate) async fn sizes_around_each_threshold_read_back(h: Harness) {
    let sizes = [1, 64 << 10, 390 << 10, 400 << 10, 1 << 20].into_iter().flat_map(|size| [size - 1, size, size + 1]);
    let cells: Vec<_> = sizes.zip(0..).map(|(size, nth)| value(h.now + nth, noise(size, size as u64))).collect();
    h.store_all(cells.iter().map(|c| cell(KEY, c.millis, c.bytes.clone()))).await;
    assert!(h.get(timed(KEY)).await.unwrap() == cells);
}

pub(crate) async fn large_and_small_values_replace_each_other(h: Harness) {
    for (seed, size) in [500_000, 3, 100_000, 700_000, 0].into_iter().enumerate() {
        let bytes = noise(size, seed as u64);
        h.store_all([cell(KEY, h.now, bytes.clone()), plain(KEY, bytes.clone())]).await;
        assert!(h.values(timed(KEY)).await == [bytes.clone()] && h.values(whole(KEY)).await == [bytes], "{size}");
    }
}

pub(crate) async fn a_value_that_looks_like_a_pointer_is_just_a_value(h: Harness) {
    h.store_all([cell("large", h.now, noise(100_000, 1))]).await;
    let month = chrono::DateTime::from_timestamp_millis(h.now).unwrap().format("large#%Y-%m").to_string();
    let read =
        [RowRead { row: Row { dataset: DATASET.into(), key: month.into() }, span: Span::ALL, limit: 1, values: true }];
    let pointer = h.backend().await.read(&read).await.unwrap().remove(0).unwrap().remove(0).bytes;
    assert!(pointer.len() < 100, "a large value must leave its row");
    for bytes in [pointer.slice(..20), pointer] {
        h.store_all([cell(KEY, h.now, bytes.clone()), plain(KEY, bytes.clone())]).await;
        assert_eq!([h.values(timed(KEY)).await, h.values(whole(KEY)).await], [[bytes.clone()], [bytes]]);
    }
}

pub(crate) async fn large_values_can_be_swapped(h: Harness) {
    let a = noise(600_000, 1);
    let b = noise(600_000, 2);
    let almost = Bytes::from([&a[..a.len() - 1], &[!a[a.len() - 1]]].concat());
    assert!(h.swap(None, Some(a.clone())).await);
    assert!(!h.swap(Some(almost), Some(b.clone())).await);
    assert!(h.swap(Some(a), Some(b.clone())).await);
    assert!(h.values(whole(KEY)).await == [b.clone()]);
    assert!(h.swap(Some(b), None).await);
}

pub(crate) async fn large_values_can_be_deleted(h: Harness) {
    let kept = noise(100_000, 1);
    h.store_all([cell(KEY, h.now, kept.clone()), cell(KEY, h.now + 1, kept.clone()), plain(KEY, kept.clone())]).await;
    h.erase(h.now + 1, None).await;
    assert!(h.values(timed(KEY)).await == [kept]);
    h.erase(None, None).await;
    assert_eq!((h.get(whole(KEY)).await, h.datasets().await), (Ok(vec![]), Ok(vec![])));
}

pub(crate) async fn overwriting_an_8_mib_cell_never_tears_a_read(h: Harness) {
    overwrite_while_reading(&h, Some(h.now), MAX_VALUE_BYTES, 2).await;
}

pub(crate) async fn overwriting_a_large_plain_value_never_tears_a_read(h: Harness) {
    overwrite_while_reading(&h, None, 1_100_000, 4).await;
}

async fn overwrite_while_reading(h: &Harness, ts_millis: Option<i64>, size: usize, rounds: usize) {
    let versions = [noise(size, 1), noise(size, 2)];
    let put = |bytes: &Bytes| [PutRequest { ts_millis, ..plain(KEY, bytes.clone()) }];
    h.store_all(put(&versions[0])).await;
    let write = async |bytes| {
        let client = h.client().await;
        for _ in 0..rounds {
            client.store_all(put(bytes)).await;
        }
    };
    let read = async {
        for _ in 0..=2 * rounds {
            let found = h.values(whole(KEY)).await;
            assert!(found.len() == 1 && versions.contains(&found[0]));
        }
    };
    join(join_all([write(&versions[0]), write(&versions[1])]), read).await;
    assert!(versions.contains(&h.values(whole(KEY)).await[0]));
}
