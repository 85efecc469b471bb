//! What is particular to PostgreSQL, checked in the database itself.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use kvstore_api::{Clock, DAY_MILLIS, ErrorKind, KVStore, ManualClock, Store, StoreOptions, SystemClock};
use test_servers::stores::{pgbouncer, postgres, psql};

use crate::connect::{at, open};
use crate::scenes::{Certificate, Expiries, assert_readable, check_native_expiry, detail, series, store_all};

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn native_expiry_follows_the_retention() {
    let server = postgres(&["fsync=off"]).unwrap();
    let column = |sql| psql(server.ports[0], sql).unwrap().lines().map(|line| line.parse().ok()).collect();
    let read = async || Expiries {
        cells: column("SELECT expires FROM table_cells"),
        entries: column("SELECT expires FROM table_index"),
        plain: column("SELECT 'none' FROM table_plain"),
    };
    let store = open(&server.url(), "table").await.unwrap();
    check_native_expiry(&store, read).await;
    assert_eq!(
        store.info().await.unwrap().problems,
        ["the server's fsync is off, so a crash may destroy the database"]
    );
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn expired_rows_are_removed_by_later_writes_however_many_they_are() {
    let server = postgres(&["fsync=off"]).unwrap();
    let count =
        |table| psql(server.ports[0], &format!("SELECT count(*) FROM table_{table}")).unwrap().trim().to_owned();
    // Only the server's clock keeps this client's own writes from counting as expired.
    let then = SystemClock.now_millis() - 200 * DAY_MILLIS;
    let options = StoreOptions { clock: Arc::new(ManualClock::at(then)), ..StoreOptions::default() };
    let old = Store::open(at(&server.url(), "table").await, options).await.unwrap();
    store_all(&old, &[series(then, 0..50, 500, 9), series(then, 50..51, 1, 70_000)].concat()).await;
    assert_eq!(count("cells"), "25002");

    let store = open(&server.url(), "table").await.unwrap();
    let kept = series(store.now_millis(), 60..61, 1, 9);
    for _ in 0..2 {
        store_all(&store, &kept).await;
    }
    assert_eq!(count("cells"), "1");
    assert_eq!(count("index WHERE expires IS NOT NULL"), "1");
    assert_readable(&store, &kept).await;
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn statements_are_prepared_only_in_a_session_that_no_other_client_shares() {
    let server = pgbouncer().unwrap();
    let [pooler, database] = [0, 1].map(|nth| format!(":{}/", server.ports[nth]));
    let pooled = open(&server.url(), "table").await.unwrap();
    let direct = open(&server.url().replace(&pooler, &database), "table").await.unwrap();
    assert_eq!(detail(&pooled, "statements").await, "not prepared, behind a pooler");
    assert_eq!(detail(&direct, "statements").await, "prepared");
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn a_prepared_read_never_scans_the_table_even_where_the_planner_would_rather() {
    let server = postgres(&["fsync=off", "random_page_cost=1000"]).unwrap();
    let ask = |sql| psql(server.ports[0], sql).unwrap().trim().to_owned();
    let store = open(&server.url(), "table").await.unwrap();
    let puts = series(store.now_millis(), 0..200, 1, 9);
    store_all(&store, &puts).await;
    assert_readable(&store, &puts).await;
    // A session reports its counts when it ends.
    drop(store);
    while ask("SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'") != "1" {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    assert_eq!(ask("SELECT n_tup_ins, seq_tup_read FROM pg_stat_user_tables WHERE relname = 'table_cells'"), "200|0");
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn tls_and_the_password_are_used_and_checked() {
    let ours = Certificate::new();
    let stranger = Certificate::new();
    fs::set_permissions(&ours.key, Permissions::from_mode(0o600)).unwrap();
    let files = [format!("ssl_cert_file={}", ours.cert.display()), format!("ssl_key_file={}", ours.key.display())];
    let server = postgres(&["ssl=on", &files[0], &files[1]]).unwrap();
    let with = |options: String| format!("{}{options}", server.url());
    let trusting = |authority: &Certificate| with(format!("ca_file={}", authority.cert.display()));

    let store = open(&trusting(&ours), "table").await.unwrap();
    let by_default = open(&server.url(), "table").await.unwrap();
    let puts = series(store.now_millis(), 0..3, 3, 100_000);
    store_all(&store, &puts).await;
    assert_readable(&by_default, &puts).await;
    assert_eq!(detail(&store, "tls").await, "verified");
    let encrypted = "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE usename = 'tester'";
    assert_eq!(psql(server.ports[0], encrypted).unwrap(), "t\n");
    assert!(!format!("{store:?} {:?}", store.info().await).contains("s3cr"));

    for untrusted in [trusting(&stranger), with("sslmode=verify-full".into())] {
        let error = open(&untrusted, "table").await.unwrap_err();
        assert!(error.kind() == ErrorKind::PermissionDenied && error.to_string().contains("certificate"), "{error}");
    }
    let wrong = open(&server.url().replace("s3cret", "s3crwrong"), "table").await.unwrap_err();
    assert!(wrong.kind() == ErrorKind::PermissionDenied && !format!("{wrong:?}").contains("s3cr"), "{wrong:?}");
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn the_documented_grants_are_enough_and_a_missing_one_is_reported() {
    let server = postgres(&[]).unwrap();
    let as_admin = |sql| psql(server.ports[0], sql).unwrap();
    open(&server.url(), "table").await.unwrap();
    as_admin("CREATE ROLE job LOGIN PASSWORD 's3cret'");
    as_admin("GRANT SELECT, INSERT, UPDATE, DELETE ON table_cells, table_plain, table_index TO job");

    let url = server.url().replace("tester", "job");
    let store = open(&url, "table").await.unwrap();
    let puts = series(store.now_millis(), 0..3, 3, 100_000);
    store_all(&store, &puts).await;
    assert_readable(&store, &puts).await;
    assert_eq!(store.info().await.unwrap().problems, [""; 0]);
    assert_eq!(open(&url, "other").await.unwrap_err().kind(), ErrorKind::PermissionDenied);
    let unencrypted = open(&format!("{url}sslmode=require"), "table").await.unwrap_err();
    assert!(unencrypted.to_string().contains("does not support TLS"), "{unencrypted}");

    as_admin("REVOKE DELETE ON table_cells FROM job");
    let problems = store.info().await.unwrap().problems;
    assert_eq!(problems, ["this client cannot delete cells: permission denied for table table_cells"]);
}
