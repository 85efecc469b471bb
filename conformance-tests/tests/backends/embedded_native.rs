//! What is particular to the embedded store, checked in the database itself.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::{env, fs};

use conformance_tests::pass_time;
use kvstore_api::{DAY_MILLIS, ErrorKind, KVStore, ManualClock, Store, StoreOptions};
use tempfile::TempDir;

use crate::connect::{at, open};
use crate::scenes::{Expiries, assert_readable, check_native_expiry, series, store_all};

fn folder(dir: &TempDir) -> &str {
    dir.path().to_str().unwrap()
}

#[tokio::test]
async fn native_expiry_follows_the_retention() {
    let dir = TempDir::new().unwrap();
    let store = open(folder(&dir), "table").await.unwrap();
    let db = rusqlite::Connection::open(dir.path().join("table.sqlite")).unwrap();
    let column = |sql| db.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
    let read = async || Expiries {
        cells: column("SELECT expires FROM cells"),
        entries: column("SELECT expires FROM entries"),
        plain: column("SELECT NULL FROM plain"),
    };
    check_native_expiry(&store, read).await;
}

#[tokio::test]
async fn the_file_stays_flat_as_cells_expire_and_shrinks_when_they_stop_coming() {
    let dir = TempDir::new().unwrap();
    let clock = Arc::new(ManualClock::at(20_000 * DAY_MILLIS));
    let options = StoreOptions { clock: clock.clone(), ..StoreOptions::default() };
    let open = async || Store::open(at(folder(&dir), "table").await, options.clone()).await.unwrap();
    let mut sizes = Vec::new();
    for (round, keys) in [50, 50, 50, 1].into_iter().enumerate() {
        let store = open().await;
        let now = store.now_millis();
        let first = round * 100;
        store_all(
            &store,
            &[series(now, first..first + keys, 10, 4000), series(now, 0..keys / 10, 1, 200_000)].concat(),
        )
        .await;
        let size =
            || fs::read_dir(dir.path()).unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>();
        drop(store);
        sizes.push(size());
        pass_time(&open().await, &clock, 140 * DAY_MILLIS).await;
    }
    assert!(sizes[0] > 3_000_000 && sizes[2] < sizes[0] * 11 / 10 && sizes[3] < sizes[0] / 8, "{sizes:?}");
}

#[tokio::test]
async fn a_file_that_is_no_database_is_an_error_and_stays_as_it_was() {
    let dir = TempDir::new().unwrap();
    let text = "not a database, but somebody's notes";
    fs::write(dir.path().join("table.sqlite"), text).unwrap();
    assert_eq!(open(folder(&dir), "table").await.unwrap_err().kind(), ErrorKind::Corrupt);
    assert_eq!(fs::read_to_string(dir.path().join("table.sqlite")).unwrap(), text);
}

/// Runs two copies of itself as writers, which race to create the store, and reads while they write.
#[tokio::test]
async fn writes_acknowledged_to_other_processes_survive_kill_9() {
    const NAME: &str = "embedded_native::writes_acknowledged_to_other_processes_survive_kill_9";
    let batch = |now, key: usize| series(now, key..key + 1, 3, [9, 70_000][key % 2]);
    if let Ok(orders) = env::var("WRITE_UNTIL_KILLED") {
        let [first, now, folder] = orders.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{orders}") };
        let store = open(folder, "table").await.unwrap();
        for key in first.parse().unwrap()..usize::MAX {
            store_all(&store, &batch(now.parse().unwrap(), key)).await;
            eprintln!("{key}");
        }
    }
    let dir = TempDir::new().unwrap();
    let now = chrono::Utc::now().timestamp_millis();
    for round in 0..4 {
        let writers = [0, 1].map(|nth| {
            let orders = format!("{} {now} {}", (2 * round + nth) * 1_000_000, folder(&dir));
            let mut command = Command::new(env::current_exe().unwrap());
            command.args(["--exact", NAME, "--nocapture"]).env("WRITE_UNTIL_KILLED", orders);
            command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
        });
        let reader = open(folder(&dir), "table").await.unwrap();
        let mut acknowledged = Vec::new();
        for mut writer in writers {
            let mut keys =
                BufReader::new(writer.stderr.take().unwrap()).lines().map(|line| line.unwrap().parse().unwrap());
            for key in keys.by_ref().take(5 + 3 * round) {
                assert_readable(&reader, &batch(now, key)).await;
                acknowledged.push(key);
            }
            writer.kill().unwrap();
            assert_eq!(writer.wait().unwrap().code(), None, "the writer must have run until it was killed");
            acknowledged.extend(keys);
        }
        drop(reader);
        let reopened = open(folder(&dir), "table").await.unwrap();
        assert_readable(&reopened, &acknowledged.into_iter().flat_map(|key| batch(now, key)).collect::<Vec<_>>()).await;
    }
}
