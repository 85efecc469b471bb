//! Faults that the real service has and no emulator does. A stub in front of an emulator produces them.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use kvstore_api::{DAY_MILLIS, ErrorKind, KVStore, KVStoreExt, ListRequest, Retention, Store};
use serde_json::{Value, json};
use test_servers::stores::{Database, dynamo};

use crate::connect::{at, open};
use crate::scenes::{DATASET, assert_readable, reads_of, series, store_all};

enum Staged {
    Pass,
    Refuse(&'static str),
    /// Passes on only so many items of a batch, at least one, and reports the others as unprocessed.
    Process(usize),
}

/// What the service answers when it can process nothing.
const THROTTLED: Staged = Staged::Refuse("ProvisionedThroughputExceededException");

struct Stub {
    server: Database,
    url: String,
    operations: Arc<Mutex<Vec<String>>>,
}

impl Stub {
    async fn new(stage: impl Fn(&str) -> Staged + Send + Sync + 'static) -> Self {
        let server = dynamo(&[]).unwrap();
        let operations = Arc::<Mutex<Vec<_>>>::default();
        let stage = Arc::new(stage);
        let target = format!("http://127.0.0.1:{}", server.ports[0]);
        let seen = operations.clone();
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let handle = async move |mut headers: HeaderMap, body: Bytes| {
            let operation = headers["x-amz-target"].to_str().unwrap().rsplit('.').next().unwrap().to_owned();
            seen.lock().unwrap().push(operation.clone());
            let (mut request, mut left): (Value, _) = (serde_json::from_slice(&body).unwrap(), Vec::new());
            match stage(&operation) {
                Staged::Pass => {}
                Staged::Refuse(code) => {
                    let error =
                        json!({ "__type": format!("com.amazonaws.dynamodb.v20120810#{code}"), "message": "staged" });
                    return (StatusCode::BAD_REQUEST, error.to_string());
                }
                Staged::Process(count) => {
                    let items = request["RequestItems"]["table"].as_array_mut().unwrap();
                    left = items.split_off(count.min(items.len()));
                }
            }
            headers.remove("content-length");
            let real = client.post(target).headers(headers).body(request.to_string()).send().await.unwrap();
            let reply = (real.status(), real.text().await.unwrap());
            if left.is_empty() {
                reply
            } else {
                (reply.0, json!({ "UnprocessedItems": { "table": left } }).to_string())
            }
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = server.url_through(listener.local_addr().unwrap().port());
        tokio::spawn(axum::serve(listener, Router::new().fallback(handle)).into_future());
        Self { server, url, operations }
    }

    /// A client of a table that exists.
    async fn store(&self, timeout_seconds: u32) -> Store {
        open(&self.server.url(), "table").await.unwrap();
        open(&format!("{}&timeout={timeout_seconds}", self.url), "table").await.unwrap()
    }
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn unprocessed_items_are_sent_again_also_when_some_rounds_are_throttled() {
    let batches = AtomicUsize::new(0);
    let stub = Stub::new(move |operation| match operation {
        "BatchWriteItem" if batches.fetch_add(1, SeqCst) % 3 == 2 => THROTTLED,
        "BatchWriteItem" => Staged::Process(4),
        _ => Staged::Pass,
    });
    let stub = stub.await;
    let store = stub.store(60).await;
    let puts = series(store.now_millis(), 0..10, 9, 9);
    store_all(&store, &puts).await;
    assert_readable(&store, &puts).await;
    assert_eq!(store.list_all(ListRequest::new(DATASET, "")).await.unwrap().len(), 10);
    assert!(!stub.operations.lock().unwrap().contains(&"Scan".to_owned()));
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn items_that_stay_unprocessed_are_reported() {
    let batches = AtomicUsize::new(0);
    let stub = Stub::new(move |operation| match operation {
        "BatchWriteItem" if batches.fetch_add(1, SeqCst) < 6 => Staged::Process(1),
        "BatchWriteItem" => THROTTLED,
        _ => Staged::Pass,
    });
    let stub = stub.await;
    let store = stub.store(4).await;
    let results = store.multi_put(series(store.now_millis(), 0..3, 2, 9)).await;
    // The first four items were the entries of the dataset and of the three keys.
    let (stored, failed): (Vec<_>, Vec<_>) = results.into_iter().partition(Result::is_ok);
    assert_eq!((stored.len(), failed.len()), (2, 4));
    assert!(failed.into_iter().all(|result| result.unwrap_err().is_transient()));
}

/// One partition takes 1000 write units of 1 KB a second. Its limit on reads is scaled down to a page a second.
#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn a_row_that_takes_a_partition_longer_than_the_timeout_is_written_and_read_once() {
    const CELL_KB: u32 = 10;
    let pages = Arc::new(AtomicUsize::new(0));
    let served = pages.clone();
    let busy_until = Mutex::new(Instant::now());
    let stub = Stub::new(move |operation| {
        let (staged, cost) = match operation {
            "BatchWriteItem" => (Staged::Process(20), Duration::from_millis(20) * CELL_KB),
            "Query" => (Staged::Pass, Duration::from_secs(1)),
            _ => return Staged::Pass,
        };
        let mut busy_until = busy_until.lock().unwrap();
        if Instant::now() < *busy_until {
            return THROTTLED;
        }
        *busy_until = Instant::now() + cost;
        served.fetch_add(usize::from(operation == "Query"), SeqCst);
        staged
    });
    let stub = stub.await;
    let store = stub.store(4).await;
    let puts = series(store.now_millis() / DAY_MILLIS * DAY_MILLIS - 1, 0..1, 672, CELL_KB as usize * 1000);
    let started = Instant::now();
    store_all(&store, &puts).await;
    assert_readable(&store, &puts).await;
    assert!(started.elapsed() > Duration::from_secs(12));
    assert!((7..=9).contains(&pages.load(SeqCst)), "{pages:?}");
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn a_table_whose_ttl_could_not_be_turned_on_is_not_used() {
    let stub =
        Stub::new(|it| if it == "UpdateTimeToLive" { Staged::Refuse("AccessDeniedException") } else { Staged::Pass });
    let stub = stub.await;
    for _ in 0..2 {
        let error = open(&stub.url, "table").await.unwrap_err();
        assert!(error.to_string().contains("enable the table's TTL"), "{error}");
    }
    open(&stub.server.url(), "table").await.unwrap();
    assert_eq!(open(&stub.url, "table").await.unwrap().info().await.unwrap().problems, [""; 0]);
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn throttling_is_waited_out() {
    let calls = AtomicUsize::new(0);
    let stub = Stub::new(move |_| match calls.fetch_add(1, SeqCst) % 5 {
        0 => THROTTLED,
        1 => Staged::Refuse("ThrottlingException"),
        _ => Staged::Pass,
    });
    let stub = stub.await;
    let store = open(&stub.url, "table").await.unwrap();
    let puts = [series(store.now_millis(), 0..20, 5, 9), series(store.now_millis(), 20..21, 1, 900_000)].concat();
    store_all(&store, &puts).await;
    assert_readable(&store, &puts).await;
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn a_change_of_retention_that_is_throttled_or_broken_off_renews_each_cell_once() {
    let updates = AtomicUsize::new(0);
    let stub = Stub::new(move |operation| match (operation == "UpdateItem").then(|| updates.fetch_add(1, SeqCst)) {
        Some(150) => Staged::Refuse("AccessDeniedException"),
        Some(nth) if nth % 5 == 4 => THROTTLED,
        _ => Staged::Pass,
    });
    let stub = stub.await;
    let store = stub.store(60).await;
    store_all(&store, &series(store.now_millis() / DAY_MILLIS * DAY_MILLIS - 1, 0..1, 200, 9)).await;
    let longer = Retention { ttl_millis: 400 * DAY_MILLIS, ..Retention::default() };
    assert_eq!(store.set_retention(longer, &|_| {}).await.unwrap_err().kind(), ErrorKind::PermissionDenied);
    store.set_retention(longer, &|_| {}).await.unwrap();
    // A fifth are throttled, and the calls under way when it broke off may be made twice.
    let updates = stub.operations.lock().unwrap().iter().filter(|operation| *operation == "UpdateItem").count();
    assert!((250..290).contains(&updates), "{updates}");
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn a_new_table_that_is_active_before_it_can_be_used_is_waited_for() {
    let uses = AtomicUsize::new(0);
    let stub = Stub::new(move |operation| match operation.ends_with("Item") && uses.fetch_add(1, SeqCst) < 4 {
        true => Staged::Refuse("ResourceNotFoundException"),
        false => Staged::Pass,
    });
    let stub = stub.await;
    assert_eq!(open(&stub.url, "table").await.unwrap().datasets().await, Ok(vec![]));
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn a_refused_read_is_an_error_and_is_not_repeated() {
    let stub = Stub::new(
        |operation| if operation == "Query" { Staged::Refuse("AccessDeniedException") } else { Staged::Pass },
    )
    .await;
    let store = stub.store(60).await;
    let request = reads_of(&series(store.now_millis(), 0..1, 1, 9)).0.remove(0);
    assert_eq!(store.get(request).await.unwrap_err().kind(), ErrorKind::PermissionDenied);
    assert_eq!(stub.operations.lock().unwrap().iter().filter(|operation| *operation == "Query").count(), 1);
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn a_client_without_admin_rights_uses_a_table_made_for_it() {
    let is_admin = |operation: &str| operation.contains("Table") || operation.contains("TimeToLive");
    let stub =
        Stub::new(move |o| if is_admin(o) { Staged::Refuse("AccessDeniedException") } else { Staged::Pass }).await;
    assert_eq!(open(&stub.url, "table").await.unwrap_err().kind(), ErrorKind::PermissionDenied);

    let admin = at(&stub.server.url(), "table").await;
    while let Err(error) = admin.create(&Default::default()).await {
        assert!(error.is_transient(), "{error}");
    }
    let store = open(&stub.url, "table").await.unwrap();
    let puts = series(store.now_millis(), 0..2, 2, 9);
    store_all(&store, &puts).await;
    assert_readable(&store, &puts).await;
    assert_eq!(store.info().await.unwrap().format_version, 1);
}
