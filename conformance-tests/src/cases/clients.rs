//! Several clients, and several stores.

use futures::future::join_all;
use kvstore_api::{CopySummary, DAY_MILLIS, GetRequest, KVStore, KVStoreExt, PutRequest};

use crate::fresh_table;
use crate::harness::{Harness, KEY, assert_refused, cell, noise, plain, timed, whole};

pub(crate) async fn clients_may_create_one_store_at_once(h: Harness) {
    let table = fresh_table();
    let clients = join_all((0..4).map(|_| h.in_table(table.clone()))).await;
    join_all(clients.iter().zip(0..).map(|(client, nth)| client.fill([h.now + nth]))).await;
    assert_eq!(clients[0].times(None, None).await, Vec::from_iter(h.now..h.now + 4));
}

pub(crate) async fn an_acknowledged_write_is_visible_to_other_clients(h: Harness) {
    let other = h.client().await;
    for round in (0..10).map(|round| round.to_string()) {
        h.store_all([cell(round.clone(), h.now, "x"), plain(KEY, round.clone())]).await;
        assert_eq!(other.values(whole(KEY)).await, [round.as_bytes()]);
        assert_eq!(other.keys(round.clone()).await, [round]);
    }
}

pub(crate) async fn concurrent_writers_to_one_row_lose_nothing(h: Harness) {
    let write = async |client: Harness, nth: i64| {
        for round in 0..5 {
            client.fill((0..10).map(|step| client.now + (round * 10 + step) * 4 + nth)).await;
        }
    };
    let clients = join_all((0..4).map(|_| h.client())).await;
    for writer in join_all(clients.into_iter().zip(0..).map(|(client, nth)| tokio::spawn(write(client, nth)))).await {
        writer.unwrap();
    }
    assert_eq!(h.times(None, None).await, Vec::from_iter(h.now..h.now + 200));
}

pub(crate) async fn a_copy_has_the_settings_and_every_value(h: Harness) {
    h.retain(400 * DAY_MILLIS, 1200).await;
    h.fill([h.now - 300 * DAY_MILLIS, h.now]).await;
    h.store_all([plain(KEY, noise(70_000, 1)), PutRequest::new("other", "k", noise(500_000, 2)).at(h.now)]).await;
    h.clock.advance(DAY_MILLIS);
    let requests = vec![whole(KEY), timed(KEY), GetRequest::new("other", "k")];
    let before = h.multi_get(requests.clone()).await;

    let target = h.in_table(fresh_table()).await;
    let summary = h.copy_to(&target, &|_| {}).await.unwrap();
    assert_eq!(summary, CopySummary { cells: 3, plain_values: 1, bytes: 570_026 });
    assert_eq!((target.retention().await, target.datasets().await), (h.retention().await, h.datasets().await));
    assert!(target.multi_get(requests.clone()).await == before && h.multi_get(requests).await == before);
}

pub(crate) async fn a_copy_never_harms_its_source_or_its_target(h: Harness) {
    assert_refused(h.copy_to(&*h.client().await, &|_| {}).await, "the same store");
    let target = h.in_table(fresh_table()).await;
    target.retain(400 * DAY_MILLIS, 1000).await;
    target.fill([h.now - 300 * DAY_MILLIS]).await;
    assert_refused(h.copy_to(&target, &|_| {}).await, "longer retention");
    assert_eq!(target.get(timed(KEY)).await.unwrap().len(), 1);
}
