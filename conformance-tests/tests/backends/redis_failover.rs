//! Primaries with replicas.

use std::time::Duration;

use kvstore_api::{ErrorKind, KVStore, KVStoreExt, PutRequest, SwapRequest};
use test_servers::stores::{Database, redis, sentinels};
use test_servers::{Proxy, free_port};
use tokio::time::sleep;

use crate::connect::open;
use crate::load::{check_nothing_is_lost, wait_for};
use crate::redis_native::call;
use crate::scenes::{DATASET, detail};

const SYNC_AT_ONCE: [&str; 2] = ["--repl-diskless-sync-delay", "0"];

fn wait_until_it_says(node: &mut Database, command: [&str; 2], text: &str) {
    let port = node.ports[0];
    node.servers[0].wait_until(|_| call::<String>(port, command[0], command[1]).contains(text)).unwrap();
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn a_write_is_acknowledged_once_a_replica_has_it() {
    let mut primary = redis(&SYNC_AT_ONCE).unwrap();
    let url = primary.url();
    let replication = Proxy::to(primary.ports[0]).unwrap();
    let with = async |options: &str| open(&format!("{url}timeout=3{options}"), "table").await.unwrap();
    let store = with("").await;
    let hasty = with("&replicas=0").await;
    let cell = PutRequest::new(DATASET, "t#m", "v").at(store.now_millis());
    let swap = |key| SwapRequest::new(DATASET, key, None, Some("v".into()));
    store.put(cell.clone()).await.unwrap();
    store.put(PutRequest::new(DATASET, "indexed", "")).await.unwrap();
    store.compare_and_swap(SwapRequest::new(DATASET, "indexed", Some("".into()), None)).await.unwrap();

    let replica = redis(&["--replicaof", "127.0.0.1", &replication.port().to_string()]).unwrap();
    wait_until_it_says(&mut primary, ["INFO", "replication"], "state=online");
    sleep(Duration::from_millis(1100)).await;
    assert_eq!(detail(&store, "replication").await, "writes wait for replicas on 1 of the primaries");
    wait_for(&store).await;
    let of_replica = open(&format!("{}timeout=1", replica.url()), "table").await.unwrap_err();
    assert!(of_replica.to_string().contains("is a replica"), "{of_replica}");

    replication.stall(true);
    let unconfirmed = store.put(cell.clone()).await.unwrap_err();
    assert!(unconfirmed.is_transient() && unconfirmed.to_string().contains("0 of 1 replicas"), "{unconfirmed}");
    assert!(store.compare_and_swap(swap("indexed")).await.unwrap_err().to_string().contains("unknown"));
    hasty.put(cell.clone()).await.unwrap();
    replication.stall(false);
    wait_for(&store).await;

    drop(replica);
    wait_for(&store).await;
    assert!(with("&replicas=1").await.put(cell).await.unwrap_err().is_transient());
}

/// A primary with a replica that is online.
fn replicated(args: &[&str]) -> [Database; 2] {
    let mut primary = redis(&[&SYNC_AT_ONCE, args].concat()).unwrap();
    let replica = redis(&["--enable-debug-command", "yes", "--replicaof", "127.0.0.1", &primary.ports[0].to_string()]);
    wait_until_it_says(&mut primary, ["INFO", "replication"], "state=online");
    [primary, replica.unwrap()]
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn a_service_that_blocks_wait_gets_the_option_suggested() {
    let [primary, _replica] = replicated(&["--rename-command", "WAIT", ""]);
    let error = open(&format!("{}timeout=2", primary.url()), "table").await.unwrap_err();
    assert!(error.to_string().contains("add ?replicas=0"), "{error}");
    wait_for(&open(&format!("{}replicas=0", primary.url()), "table").await.unwrap()).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a server: cargo xtask test"]
async fn a_failover_by_sentinel_loses_no_acknowledged_write() {
    let [mut primary, replica] = replicated(&[]);
    let heir = replica.ports[0];
    let mut watchers = sentinels(primary.ports[0]).unwrap();
    let ports = watchers.ports.clone();
    let direct = open(&format!("redis://127.0.0.1:{}", ports[0]), "table").await.unwrap_err();
    assert!(direct.to_string().contains("use redis+sentinel://"), "{direct}");
    let misnamed = open(&watchers.url().replace("main", "other"), "table").await.unwrap_err();
    assert!(misnamed.to_string().contains("no primary named"), "{misnamed}");

    let url = format!("{}nodes=127.0.0.1:{},127.0.0.1:{}&timeout=5", watchers.url(), ports[1], ports[2]);
    let store = open(&url, "table").await.unwrap();
    let witness = open(&url, "table").await.unwrap();
    let failover = async {
        // The replica falls behind, and what it has not read dies with its primary. So does the first sentinel.
        let lag = tokio::task::spawn_blocking(move || call::<()>(heir, "DEBUG", ("SLEEP", 0.9)));
        sleep(Duration::from_millis(600)).await;
        primary.servers[0].kill();
        watchers.servers[0].kill();
        lag.await.unwrap();
    };
    check_nothing_is_lost(&store, &witness, failover).await;
    assert!(call::<String>(heir, "INFO", "replication").contains("role:master"));
}

/// Three primaries, and after them a replica of each. The user `job` has the documented permissions.
fn replicated_cluster() -> Vec<Database> {
    let buses = [(); 6].map(|()| free_port().unwrap());
    let start = |bus: &u16| {
        let options = format!(
            "--cluster-enabled yes --cluster-port {bus} --cluster-node-timeout 3000 --enable-debug-command yes \
             --user job on >secret ~table:* +@read +@write +@transaction +@scripting +@connection +info +cluster|slots"
        );
        redis(&options.split(' ').chain(SYNC_AT_ONCE).collect::<Vec<_>>()).unwrap()
    };
    let mut nodes: Vec<_> = buses.iter().map(start).collect();
    let ports: Vec<_> = nodes.iter().map(|node| node.ports[0]).collect();
    for (nth, slots) in [(0, 5460), (5461, 10_922), (10_923, 16_383)].into_iter().enumerate() {
        call::<()>(ports[nth], "CLUSTER", ("ADDSLOTSRANGE", slots));
        call::<()>(ports[nth], "CLUSTER", ("SET-CONFIG-EPOCH", nth + 1));
    }
    ports[1..].iter().for_each(|port| call(*port, "CLUSTER", ("MEET", "127.0.0.1", ports[0], buses[0])));
    let ids: Vec<String> = ports.iter().map(|port| call(*port, "CLUSTER", "MYID")).collect();
    for nth in 0..3 {
        wait_until_it_says(&mut nodes[nth + 3], ["CLUSTER", "NODES"], &ids[nth]);
        call::<()>(ports[nth + 3], "CLUSTER", ("REPLICATE", &ids[nth]));
        wait_until_it_says(&mut nodes[nth], ["INFO", "replication"], "state=online");
    }
    for node in &mut nodes {
        wait_until_it_says(node, ["CLUSTER", "INFO"], "cluster_state:ok");
        ids[..3].iter().for_each(|id| wait_until_it_says(node, ["CLUSTER", "NODES"], &format!("slave {id}")));
    }
    nodes
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a server: cargo xtask test"]
async fn a_failover_of_the_only_node_in_the_url_loses_no_acknowledged_write() {
    let mut nodes = replicated_cluster();
    let seed = nodes[0].ports[0];
    let heir = nodes[3].ports[0];
    let url = |password, port| format!("redis+cluster://job:{password}@127.0.0.1:{port}?timeout=5s");
    assert_eq!(open(&url("wrong", seed), "table").await.unwrap_err().kind(), ErrorKind::PermissionDenied);
    let store = open(&url("secret", seed), "table").await.unwrap();
    let witness = open(&url("secret", heir), "table").await.unwrap();
    let failover = async {
        // The replica falls behind, and what it has not read dies with its primary.
        let lag = tokio::task::spawn_blocking(move || call::<()>(heir, "DEBUG", ("SLEEP", 2.5)));
        sleep(Duration::from_secs(2)).await;
        nodes[0].servers[0].kill();
        lag.await.unwrap();
    };
    check_nothing_is_lost(&store, &witness, failover).await;
    assert!(call::<String>(heir, "INFO", "replication").contains("role:master"));
}
