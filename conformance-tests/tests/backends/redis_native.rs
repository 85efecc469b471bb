//! What is particular to Redis, checked in the database itself.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use futures::future::join;
use kvstore_api::{DAY_MILLIS, DeleteRequest, ErrorKind, KVStore, KVStoreExt, ListRequest, PutRequest, Retention};
use redis::{FromRedisValue, ToRedisArgs, cmd};
use test_servers::stores::{redis, redis_cluster};

use crate::connect::open;
use crate::scenes::{Certificate, DATASET, Expiries, assert_readable, check_native_expiry, detail, series, store_all};

pub(crate) fn call<T: FromRedisValue>(port: u16, name: &str, args: impl ToRedisArgs) -> T {
    cmd(name).arg(args).query(&mut redis::Client::open(("127.0.0.1", port)).unwrap()).unwrap()
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn native_expiry_follows_the_retention() {
    let server = redis(&[]).unwrap();
    let expiries = |pattern| {
        let keys: Vec<Vec<u8>> = call(server.ports[0], "KEYS", pattern);
        keys.iter().map(|key| Some(call(server.ports[0], "PEXPIRETIME", key)).filter(|at| *at >= 0)).collect()
    };
    let read =
        async || Expiries { cells: expiries("table:cells:*"), entries: vec![], plain: expiries("table:plain:*") };
    check_native_expiry(&open(&server.url(), "table").await.unwrap(), read).await;
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn a_row_lasts_as_long_as_its_newest_cell_in_any_order_of_writes() {
    let server = redis(&[]).unwrap();
    let store = open(&server.url(), "table").await.unwrap();
    let day = store.now_millis() / 86_400_000 * 86_400_000;
    for (offset, newest) in [(5000, 5000), (5000, 5000), (1000, 5000), (9000, 9000)] {
        store.put(PutRequest::new(DATASET, "t#m", "v").at(day + offset)).await.unwrap();
        let (row,): (Vec<u8>,) = call(server.ports[0], "KEYS", "table:cells:*");
        assert_eq!(call::<i64>(server.ports[0], "PEXPIRETIME", row), day + newest + 90 * 86_400_000);
    }
    store.list_all(ListRequest::new(DATASET, "")).await.unwrap();
    assert!(!call::<String>(server.ports[0], "INFO", "commandstats").contains("scan"));
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn eviction_is_refused_unless_the_url_accepts_it() {
    let server = redis(&["--maxmemory-policy", "volatile-lru"]).unwrap();
    let error = open(&server.url(), "table").await.unwrap_err().to_string();
    assert!(error.contains("volatile-lru") && error.contains("allow_eviction=true"), "{error}");
    assert_eq!(call::<i64>(server.ports[0], "DBSIZE", &[] as &[&str]), 0);
    let store = open(&format!("{}allow_eviction=true", server.url()), "table").await.unwrap();
    assert_eq!(detail(&store, "eviction").await, "volatile-lru");
    assert!(detail(&store, "durability").await.starts_with("no persistence"));
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn eviction_that_is_turned_on_later_is_noticed() {
    let server = redis(&[]).unwrap();
    let store = open(&server.url(), "table").await.unwrap();
    call::<()>(server.ports[0], "CONFIG", ("SET", "maxmemory-policy", "allkeys-lru"));
    tokio::time::sleep(std::time::Duration::from_millis(1100)).await;
    assert!(store.put(PutRequest::new(DATASET, "k", "v")).await.unwrap_err().to_string().contains("allkeys-lru"));
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn a_full_server_refuses_writes_keeps_what_it_has_and_can_be_freed() {
    let server = redis(&[]).unwrap();
    let store = open(&server.url(), "table").await.unwrap();
    let kept = series(store.now_millis(), 0..3, 3, 9);
    let old = series(store.now_millis() - 40 * DAY_MILLIS, 3..5, 3, 100_000);
    let plain = PutRequest::new(DATASET, "plain", vec![1; 100_000]);
    store_all(&store, &[&kept[..], &old, &series(store.now_millis(), 5..6, 3, 100_000), &[plain]].concat()).await;
    call::<()>(server.ports[0], "CONFIG", ("SET", "maxmemory", 1));
    let error = store.put(PutRequest { value_bytes: "new".into(), ..kept[0].clone() }).await.unwrap_err();
    assert!(error.to_string().contains("OOM"), "{error}");

    for key in ["t0005#m", "plain"] {
        store.delete(DeleteRequest::new(DATASET, key)).await.unwrap();
    }
    store.set_retention(Retention { ttl_millis: 30 * DAY_MILLIS, max_cells: 1000 }, &|_| {}).await.unwrap();
    assert_readable(&store, &kept).await;
    assert_eq!(call::<Vec<Vec<u8>>>(server.ports[0], "KEYS", "table:cells:*").len(), 3);
    assert!(store.info().await.unwrap().problems.iter().any(|problem| problem.contains("of its maxmemory")));
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn a_password_and_mutual_tls_are_used_and_checked() {
    let ours = Certificate::new();
    let stranger = Certificate::new();
    let [cert, key, other] = [&ours.cert, &ours.key, &stranger.cert].map(|path| path.to_str().unwrap());
    let tls = [
        "--port",
        "0",
        "--tls-port",
        "{port}",
        "--tls-cert-file",
        cert,
        "--tls-key-file",
        key,
        "--tls-ca-cert-file",
        cert,
    ];
    let server = redis(&[&tls[..], &["--requirepass", "s3cr/et"]].concat()).unwrap();
    let url = |password, authority| {
        let port = server.ports[0];
        format!("rediss://:{password}@127.0.0.1:{port}?ca_file={authority}&cert_file={cert}&key_file={key}&timeout=3")
    };
    let store = open(&url("s3cr%2Fet", cert), "table").await.unwrap();
    let puts = series(store.now_millis(), 0..3, 3, 100_000);
    store_all(&store, &puts).await;
    assert_readable(&store, &puts).await;
    assert!(!format!("{store:?} {:?}", store.info().await).contains("s3cr"));

    let wrong = open(&url("s3crwrong", cert), "table").await.unwrap_err();
    assert!(wrong.kind() == ErrorKind::PermissionDenied && !format!("{wrong:?}").contains("s3cr"), "{wrong:?}");
    let untrusted = open(&url("s3cr%2Fet", other), "table").await.unwrap_err();
    assert!(untrusted.to_string().contains("certificate"), "{untrusted}");
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn a_cluster_is_reached_over_tls_without_installing_a_crypto_provider() {
    // The provider belongs to the whole process, so this runs in one that no other test shares.
    const ALONE: &str = "FEATWATCH_TEST_RUNS_ALONE";
    if std::env::var_os(ALONE).is_none() {
        let mut alone = std::process::Command::new(std::env::current_exe().unwrap());
        let output =
            alone.args(["--ignored", "without_installing_a_crypto_provider"]).env(ALONE, "1").output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        return assert!(report.contains("1 passed"), "{report}");
    }
    let certificate = Certificate::new();
    let stranger = Certificate::new();
    let [cert, key, other] = [&certificate.cert, &certificate.key, &stranger.cert].map(|path| path.to_str().unwrap());
    let [tls_port, bus_port] = [(); 2].map(|()| test_servers::free_port().unwrap().to_string());
    let tls = ["--tls-port", &tls_port, "--tls-cert-file", cert, "--tls-key-file", key, "--tls-ca-cert-file", cert];
    let cluster = ["--cluster-enabled", "yes", "--cluster-port", &bus_port, "--cluster-announce-ip", "127.0.0.1"];
    let server = redis(&[&tls[..], &cluster].concat()).unwrap();
    call::<()>(server.ports[0], "CLUSTER", ("ADDSLOTSRANGE", 0, 16_383));
    let url = |scheme, authority, timeout| {
        format!("{scheme}://127.0.0.1:{tls_port}?ca_file={authority}&cert_file={cert}&key_file={key}&timeout={timeout}")
    };

    let store = open(&url("rediss+cluster", cert, 30), "table").await.unwrap();
    let puts = series(store.now_millis(), 0..3, 3, 100_000);
    store_all(&store, &puts).await;
    assert_readable(&store, &puts).await;
    let untrusted = open(&url("rediss+cluster", other, 2), "table").await.unwrap_err();
    assert!(untrusted.to_string().contains("certificate"), "{untrusted}");
    // Only a client that got through the handshake can learn this.
    let single = open(&url("rediss", cert, 30), "table").await.unwrap_err();
    assert!(single.to_string().contains("part of a cluster"), "{single}");
    assert!(rustls::crypto::CryptoProvider::get_default().is_none());
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn the_documented_permissions_are_enough() {
    let server = redis(&[]).unwrap();
    let rules = "SETUSER job on >secret ~table:* +@read +@write +@transaction +@scripting +@connection +info";
    call::<()>(server.ports[0], "ACL", rules.split(' ').collect::<Vec<_>>());
    let url = format!("redis://job:secret@127.0.0.1:{}/3", server.ports[0]);
    let store = open(&url, "table").await.unwrap();
    let puts = series(store.now_millis(), 0..3, 3, 100_000);
    store_all(&store, &puts).await;
    assert_readable(&store, &puts).await;
    assert_eq!(store.datasets().await.unwrap(), [DATASET]);
    assert!(detail(&store, "durability").await.contains("no persistence"));
    assert_eq!(open(&url, "other").await.unwrap_err().kind(), ErrorKind::PermissionDenied);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a server: cargo xtask test"]
async fn slots_moving_under_load_lose_and_hide_nothing() {
    let cluster = redis_cluster().unwrap();
    let lone = open(&format!("redis://127.0.0.1:{}", cluster.ports[0]), "table").await.unwrap_err();
    assert!(lone.to_string().contains("redis+cluster://"), "{lone}");
    let store = open(&cluster.url(), "table").await.unwrap();
    let now = store.now_millis();
    let done = AtomicBool::new(false);
    let ports = cluster.ports.clone();
    store_all(&store, &series(now, 0..30, 1, 9)).await;

    let mover = async {
        let moved = tokio::task::spawn_blocking(move || move_every_slot_on(&ports)).await;
        done.store(true, SeqCst);
        moved.unwrap()
    };
    let load = async {
        for round in (1..).take_while(|_| !done.load(SeqCst)) {
            let puts = series(now + round * 5000, 0..30, 2, 9);
            store_all(&store, &puts).await;
            store.put(PutRequest::new(DATASET, "plain", round.to_string())).await.unwrap();
            assert_readable(&store, &puts).await;
            assert_eq!(store.list_all(ListRequest::new(DATASET, "")).await.unwrap().len(), 31);
        }
    };
    assert!(join(mover, load).await.0 > 30);
    assert_readable(&store, &series(now, 0..30, 1, 9)).await;
}

/// Moves each slot that holds keys to the next node, a key at a time and slowly, and gives their number.
fn move_every_slot_on(ports: &[u16]) -> usize {
    let pause = || std::thread::sleep(std::time::Duration::from_millis(15));
    let slots_of = |port| {
        let keys: Vec<Vec<u8>> = call(port, "KEYS", "*");
        keys.iter().map(|key| call(port, "CLUSTER", ("KEYSLOT", key))).collect::<std::collections::BTreeSet<u16>>()
    };
    let slots: Vec<_> = ports.iter().map(|port| slots_of(*port)).collect();
    for (nth, slots) in slots.iter().enumerate() {
        let from = ports[nth];
        let to = ports[(nth + 1) % ports.len()];
        let [from_id, to_id]: [String; 2] = [from, to].map(|port| call(port, "CLUSTER", "MYID"));
        for slot in slots {
            call::<()>(to, "CLUSTER", ("SETSLOT", slot, "IMPORTING", &from_id));
            call::<()>(from, "CLUSTER", ("SETSLOT", slot, "MIGRATING", &to_id));
            while let Some(key) = call::<Vec<Vec<u8>>>(from, "CLUSTER", ("GETKEYSINSLOT", slot, 1)).pop() {
                call::<()>(from, "MIGRATE", ("127.0.0.1", to, key, 0, 10_000));
                pause();
            }
            [to, from].into_iter().for_each(|port| call(port, "CLUSTER", ("SETSLOT", slot, "NODE", &to_id)));
        }
    }
    slots.iter().map(|slots| slots.len()).sum()
}
