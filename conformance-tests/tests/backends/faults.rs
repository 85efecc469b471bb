//! Network faults and restarts, the same for every remote backend.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use conformance_tests::fresh_table;
use kvstore_api::{
    Bytes, DAY_MILLIS, ErrorKind, GetRequest, KVStore, KVStoreExt, ListRequest, PutRequest, Store, SwapRequest,
};
use test_servers::Proxy;
use test_servers::stores::{self, CassandraOptions, Database};
use tokio::time::sleep;

use crate::connect::open;
use crate::load::{check_nothing_is_lost, wait_for};
use crate::scenes::{DATASET, assert_readable, reads_of, series, store_all};

/// Two clients of one fresh table. One goes through a proxy that can fail, and the other connects directly.
struct Scene {
    proxy: Proxy,
    store: Store,
    direct: Store,
    now: i64,
}

impl Scene {
    async fn new(database: &Database, timeout_seconds: u32) -> Self {
        let table = fresh_table();
        let proxy = Proxy::to(database.ports[0]).unwrap();
        let direct = open(&database.url(), &table).await.unwrap();
        let url = format!("{}&timeout={timeout_seconds}", database.url_through(proxy.port()));
        Self { store: open(&url, &table).await.unwrap(), now: direct.now_millis(), direct, proxy }
    }

    /// Runs `work` while connections are cut after random amounts of replies.
    async fn with_cuts(&self, within_bytes: u64, work: impl AsyncFn(usize)) {
        let mut rng = fastrand::Rng::with_seed(1);
        let before = self.proxy.cuts();
        for round in 0..12 {
            self.proxy.cut_after(rng.u64(..within_bytes));
            work(round).await;
        }
        assert!(self.proxy.cuts() - before >= 6, "too few cuts to prove anything");
    }
}

async fn reads_cut_short_are_retried_and_never_partial(database: &mut Database) {
    let scene = Scene::new(database, 60).await;
    let puts = [series(scene.now, 0..20, 20, 1000), series(scene.now, 20..21, 2, 500_000)].concat();
    store_all(&scene.direct, &puts).await;
    scene.with_cuts(1_300_000, async |_| assert_readable(&scene.store, &puts).await).await;
    let keys = async |_| assert_eq!(scene.store.list_all(ListRequest::new(DATASET, "")).await.unwrap().len(), 21);
    scene.with_cuts(1000, keys).await;
}

async fn writes_whose_replies_are_cut_are_retried(database: &mut Database) {
    let scene = Scene::new(database, 60).await;
    let puts = |round| {
        [series(scene.now + 1, 0..1, 1, 70_000 + round), series(scene.now, 30 * round + 1..30 * round + 30, 3, 9)]
    };
    let write = async |round| {
        store_all(&scene.store, &puts(round).concat()).await;
        assert_readable(&scene.direct, &puts(round).concat()).await;
    };
    scene.with_cuts(120, write).await;
}

async fn a_swap_whose_reply_is_lost_is_applied_once_and_says_so(database: &mut Database) {
    let scene = Scene::new(database, 60).await;
    let count = |round: usize| (round > 0).then(|| Bytes::from(round.to_string()));
    let swap = async |round| {
        let request = SwapRequest::new(DATASET, "counter", count(round), count(round + 1));
        scene.store.compare_and_swap(request).await
    };
    // A swap reads and then writes, so the last bytes of its replies are those that report the write.
    assert_eq!(swap(0).await, Ok(true));
    for round in (1..37).step_by(3) {
        // The first swap on a new connection may have longer replies.
        assert_eq!(swap(round).await, Ok(true));
        let before = scene.proxy.reply_bytes();
        assert_eq!(swap(round + 1).await, Ok(true));
        scene.proxy.cut_after(scene.proxy.reply_bytes() - before - 1 - round as u64 % 4);
        assert_eq!(swap(round + 2).await, Ok(true));
    }
    assert!(scene.proxy.cuts() >= 6);
    assert_eq!(scene.direct.get(GetRequest::new(DATASET, "counter")).await.unwrap()[0].bytes, "37");
}

async fn a_stalled_server_fails_every_request_in_time_and_then_heals(database: &mut Database) {
    let scene = Scene::new(database, 2).await;
    let stored = series(scene.now, 0..5, 2, 9);
    let many = series(scene.now, 5..5000, 1, 9);
    store_all(&scene.store, &stored).await;
    scene.proxy.stall(true);
    let started = Instant::now();
    let swap = SwapRequest::new(DATASET, "k", None, Some("v".into()));
    let (gets, puts, list, swap) = tokio::join!(
        scene.store.multi_get(reads_of(&many).0),
        scene.store.multi_put(many.clone()),
        scene.store.list(ListRequest::new(DATASET, "")),
        scene.store.compare_and_swap(swap),
    );
    assert!(started.elapsed() < Duration::from_secs(6), "{:?}", started.elapsed());
    let errors = gets.into_iter().map(|get| get.values.err()).chain(puts.into_iter().map(Result::err));
    assert!(errors.chain([list.err(), swap.err()]).all(|error| error.unwrap().kind() == ErrorKind::Unavailable));
    scene.proxy.stall(false);
    wait_for(&scene.store).await;
    assert_readable(&scene.store, &stored).await;
}

async fn a_one_day_read_does_not_fetch_the_month(database: &mut Database) {
    let scene = Scene::new(database, 60).await;
    let day = |nth: i64| scene.now - nth * DAY_MILLIS;
    let puts: Vec<_> = (0..80).map(|nth| PutRequest::new(DATASET, "t#m", vec![1; 20_000]).at(day(nth))).collect();
    store_all(&scene.direct, &puts).await;
    for nth in [0, 35, 45, 55] {
        let before = scene.proxy.reply_bytes();
        let cells = scene.store.get(GetRequest::new(DATASET, "t#m").between(day(nth + 1) + 1, day(nth))).await;
        assert_eq!(cells.unwrap().len(), 1);
        assert!(scene.proxy.reply_bytes() - before < 40_000, "{}", scene.proxy.reply_bytes() - before);
    }
}

async fn a_restart_loses_no_acknowledged_write(database: &mut Database) {
    let scene = Scene::new(database, 2).await;
    // Bigtable's emulator keeps nothing, so only its proxy goes away.
    let keeps_data = !database.url().starts_with("bigtable");
    let restart = async {
        if keeps_data {
            database.servers[0].kill()
        } else {
            scene.proxy.take_down(true)
        }
        sleep(Duration::from_secs(5)).await;
        if keeps_data { database.servers[0].restart().unwrap() } else { scene.proxy.take_down(false) }
    };
    assert!(check_nothing_is_lost(&scene.store, &scene.direct, restart).await > 0, "the outage went unnoticed");
}

macro_rules! faults {
    ($name:ident, $start:expr) => {
        mod $name {
            use super::*;

            /// A durable server, which one test uses at a time.
            fn database() -> MutexGuard<'static, Database> {
                static DATABASE: LazyLock<Mutex<Database>> = LazyLock::new(|| Mutex::new($start.unwrap()));
                DATABASE.lock().unwrap_or_else(PoisonError::into_inner)
            }

            faults!(@tests
                reads_cut_short_are_retried_and_never_partial
                writes_whose_replies_are_cut_are_retried
                a_swap_whose_reply_is_lost_is_applied_once_and_says_so
                a_stalled_server_fails_every_request_in_time_and_then_heals
                a_one_day_read_does_not_fetch_the_month
                a_restart_loses_no_acknowledged_write
            );
        }
    };
    (@tests $($test:ident)*) => {$(
        #[test]
        #[ignore = "needs a server: cargo xtask test"]
        fn $test() {
            tokio::runtime::Runtime::new().unwrap().block_on(super::$test(&mut database()));
        }
    )*};
}

faults!(bigtable, stores::bigtable());
faults!(dynamo, stores::dynamo(&["--db-path", "dynamo.db"]));
faults!(cassandra, stores::cassandra(&CassandraOptions { durable: true, secure: None }));
faults!(postgres, stores::postgres(&[]));
faults!(redis, stores::redis(&["--appendonly", "yes", "--appendfsync", "always"]));
