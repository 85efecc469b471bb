//! What a release does with records that a later one wrote.

use std::collections::BTreeMap;

use kvstore_api::{Bytes, GetRequest, HOUR_MILLIS, KVStoreExt, ListRequest, PutRequest};
use stats_core::ErrorKind;
use stats_coverage::{Query, Result, Stream, TimeRange};
use xxhash_rust::xxh3::xxh3_64;

use crate::harness::{Harness, START, assert_says, questions};
use crate::model::{Record, answer, expected, json_lines, records};

/// A dataset, a key and, unless the value is plain, its time.
type Address = (&'static str, Bytes, Option<i64>);

async fn stored(harness: &Harness) -> BTreeMap<Address, Bytes> {
    let mut all = BTreeMap::new();
    for dataset in ["COVERAGE", "COVERAGE_DATA"] {
        for key in harness.store.list_all(ListRequest::new(dataset, "")).await.unwrap() {
            let get = || GetRequest::new(dataset, key.clone());
            let is_timed = !harness.store.get(get().between(0, None)).await.unwrap().is_empty();
            for value in harness.store.get(get()).await.unwrap() {
                all.insert((dataset, key.clone(), is_timed.then_some(value.millis)), value.bytes);
            }
        }
    }
    all
}

/// Stores a record of version 99, and returns its bytes.
async fn put_newer(harness: &Harness, (dataset, key, ts_millis): &Address) -> Bytes {
    let body = b"\x63what only a later release understands";
    let bytes = Bytes::from([&body[..], &xxh3_64(body).to_le_bytes()].concat());
    let request = PutRequest { ts_millis: *ts_millis, ..PutRequest::new(*dataset, key.clone(), bytes.clone()) };
    harness.store.put(request).await.unwrap();
    bytes
}

/// Two uncompacted ingests into one hour.
async fn two_ingests() -> (Harness, Vec<Record>) {
    let harness = Harness::new().await;
    let all = records(1, 40, START - HOUR_MILLIS..START);
    harness.add(&all[..20]).await.unwrap();
    harness.add(&all[20..]).await.unwrap();
    (harness, all)
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    Query,
    Ingest,
    Compact,
    Sweep,
    Expire,
    DeleteHours,
    DeleteStream,
}

async fn act(harness: &mut Harness, action: Action, all: &[Record]) -> Result<()> {
    match action {
        Action::Query => harness.answer().await.map(|answer| assert_eq!(answer, expected(all))),
        Action::Ingest => harness.ingest("more", json_lines(&records(2, 9, START - 9..START))).await.map(drop),
        Action::Compact => harness.stream.compact().await.map(drop),
        Action::Sweep => {
            harness.clock.advance(8 * HOUR_MILLIS);
            harness.stream.compact().await.map(drop)
        }
        Action::Expire => {
            harness.clock.advance(2 * HOUR_MILLIS);
            harness.options.keep_millis = Some(HOUR_MILLIS);
            harness.stream.ingest(harness.options.clone())?.finish().await.map(drop)
        }
        Action::DeleteHours => harness.stream.delete_hours(TimeRange::default()).await.map(drop),
        Action::DeleteStream => harness.stream.delete().await.map(drop),
    }
}

#[tokio::test]
async fn nothing_overwrites_or_deletes_a_newer_record_or_takes_it_for_damage() {
    use Action::*;
    let (template, all) = two_ingests().await;
    let template = stored(&template).await;
    assert!(template.len() >= 12, "a root, two kinds of list, a manifest, and four counters and pages");
    for address in template.keys() {
        for action in [Query, Ingest, Compact, Sweep, Expire, DeleteHours, DeleteStream] {
            let mut harness = Harness::new().await;
            for ((dataset, key, ts_millis), bytes) in template.clone() {
                harness.store.put(PutRequest { ts_millis, ..PutRequest::new(dataset, key, bytes) }).await.unwrap();
            }
            let newer = put_newer(&harness, address).await;
            let outcome = act(&mut harness, action, &all).await;
            let after = stored(&harness).await;
            assert_eq!(after.get(address), Some(&newer), "{action:?} with {address:?}");
            let Err(refusal) = outcome else {
                // An action may succeed if it does not need the record, but deleting the stream concerns them all.
                assert_ne!(action, DeleteStream, "{address:?}");
                continue;
            };
            assert_eq!(refusal.kind(), ErrorKind::NewerFormat, "{action:?} with {address:?}: {refusal}");
            assert_says(&refusal.to_string(), "upgrade featwatch");
            if action != Ingest {
                // With the record put back, the stream is as whole as the newer release would find it.
                let (dataset, key, ts_millis) = address.clone();
                let original = PutRequest::new(dataset, key, template[address].clone());
                harness.store.put(PutRequest { ts_millis, ..original }).await.unwrap();
                harness.assert_holds(&all).await;
            }
        }
    }
}

#[tokio::test]
async fn a_sweep_leaves_an_unnamed_object_of_a_newer_release() {
    let (harness, all) = two_ingests().await;
    let ((dataset, key, _), known) = stored(&harness).await.pop_last().unwrap();
    // The generation and the second of creation, then another id.
    let unnamed = |id: &str| (dataset, Bytes::from([&key[..26], id.as_bytes(), b".#0"].concat()), None);
    put_newer(&harness, &unnamed(".1")).await;
    harness.store.put(PutRequest::new(dataset, unnamed(".2").1, known)).await.unwrap();
    harness.wait(8 * HOUR_MILLIS).await;
    harness.stream.compact().await.unwrap();
    let after = stored(&harness).await;
    assert!(after.contains_key(&unnamed(".1")) && !after.contains_key(&unnamed(".2")));
    harness.assert_holds(&all).await;
}

#[tokio::test]
async fn a_newer_cache_entry_is_neither_used_nor_replaced() {
    let (harness, all) = two_ingests().await;
    let cached = Query { cache_from_records: Some(0), ..questions() };
    let uncached = stored(&harness).await;
    harness.stream.query(&cached).await.unwrap();
    for address in stored(&harness).await.keys().filter(|address| !uncached.contains_key(address)) {
        put_newer(&harness, address).await;
    }
    let before = stored(&harness).await;
    assert!(before.len() > uncached.len());
    assert_eq!(answer(harness.stream.query(&cached).await.unwrap()), expected(&all));
    assert_eq!(stored(&harness).await, before);
}

#[tokio::test]
async fn a_newer_stream_is_listed_and_hides_no_other() {
    let (harness, _) = two_ingests().await;
    put_newer(&harness, &("COVERAGE", "later#root".into(), None)).await;
    assert_eq!(Stream::list(&(harness.store.clone() as _)).await.unwrap(), ["clicks", "later"]);
}
