//! What is particular to Cassandra, checked in the database itself.

use conformance_tests::fresh_table;
use kvstore_api::backend::StoreUrl;
use kvstore_api::{Clock, ErrorKind, KVStore, KVStoreExt, ListRequest, Retention, Store, SystemClock};
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use test_servers::stores::{CassandraOptions, cassandra, shared_url};

use crate::connect::open;
use crate::scenes::{Certificate, DATASET, Expiries, assert_readable, check_native_expiry, series, store_all};

async fn expiries(session: &Session, column: &str, table: &str) -> Vec<Option<i64>> {
    let result = session.query_unpaged(format!("SELECT ttl({column}) FROM {table}"), ()).await.unwrap();
    let rows = result.into_rows_result().unwrap();
    let now = SystemClock.now_millis();
    rows.rows::<(Option<i32>,)>().unwrap().map(|row| row.unwrap().0.map(|ttl| now + i64::from(ttl) * 1000)).collect()
}

/// A store in the shared server, a session of the driver's own, and the stem of its tables' names.
async fn store_and_session() -> (Store, Session, String) {
    let url = shared_url("cassandra").unwrap();
    let table = fresh_table();
    let store = open(url, &table).await.unwrap();
    let url = StoreUrl::parse(url).unwrap();
    let (host, port) = url.addresses(None, 9042).unwrap().remove(0);
    let session = SessionBuilder::new().known_node(format!("{host}:{port}")).build().await.unwrap();
    (store, session, format!("{}.{table}", url.path()))
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn a_listing_crosses_more_removed_entries_than_the_server_allows_tombstones() {
    let (store, session, table) = store_and_session().await;
    store_all(&store, &series(store.now_millis(), 0..3, 1, 9)).await;
    let remove = session.prepare(format!("DELETE FROM {table}_index WHERE dataset = ? AND name IN ?")).await.unwrap();
    for batch in 0..11 {
        let names: Vec<_> = (0..10_000).map(|nth| format!("kgone{batch}.{nth}").into_bytes()).collect();
        session.execute_unpaged(&remove, (format!(":{DATASET}").into_bytes(), names)).await.unwrap();
    }
    assert_eq!(store.list_all(ListRequest::new(DATASET, "")).await.unwrap().len(), 3);
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn an_unknown_datacenter_is_refused_with_the_known_ones() {
    let error = open(&format!("{}&datacenter=dc9", shared_url("cassandra").unwrap()), "table").await.unwrap_err();
    assert!(error.to_string().contains("no datacenter \"dc9\", only "), "{error}");
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn native_expiry_follows_the_retention() {
    let (store, session, table) = store_and_session().await;
    let read = async || Expiries {
        cells: expiries(&session, "value", &format!("{table}_cells")).await,
        entries: expiries(&session, "stamp", &format!("{table}_index")).await,
        plain: expiries(&session, "value", &format!("{table}_plain")).await,
    };
    check_native_expiry(&store, &read).await;

    store.set_retention(Retention { ttl_millis: Retention::MAX_TTL_MILLIS, max_cells: 1000 }, &|_| {}).await.unwrap();
    let beyond_cassandra = read().await;
    assert_eq!((beyond_cassandra.cells, beyond_cassandra.entries), (vec![None; 3], vec![None; 3 + 1]));
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn a_login_and_tls_are_used_and_checked_and_a_user_needs_no_admin_rights() {
    let ours = Certificate::new();
    let stranger = Certificate::new();
    let server = cassandra(&CassandraOptions { durable: false, secure: Some(ours.key_and_cert.clone()) }).unwrap();
    let url = |login: &str, authority: &Certificate, timeout: u32| {
        let port = server.ports[0];
        let authority = authority.cert.display();
        format!("cassandra://{login}@127.0.0.1:{port}/featwatch?ca_file={authority}&timeout={timeout}")
    };
    open(&url("cassandra:cassandra", &ours, 60), "table").await.unwrap();

    let mut roots = rustls::RootCertStore::empty();
    roots.add(rustls::pki_types::pem::PemObject::from_pem_file(&ours.cert).unwrap()).unwrap();
    let tls = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth();
    let admin =
        SessionBuilder::new().known_node(format!("127.0.0.1:{}", server.ports[0])).user("cassandra", "cassandra");
    let admin = admin.tls_context(Some(std::sync::Arc::new(tls))).build().await.unwrap();
    for statement in [
        "CREATE ROLE job WITH LOGIN = true AND PASSWORD = 's3cret'",
        "GRANT SELECT ON KEYSPACE featwatch TO job",
        "GRANT MODIFY ON KEYSPACE featwatch TO job",
    ] {
        admin.query_unpaged(statement, ()).await.unwrap();
    }
    let store = open(&url("job:s3cret", &ours, 60), "table").await.unwrap();
    let puts = series(store.now_millis(), 0..3, 3, 100_000);
    store_all(&store, &puts).await;
    assert_readable(&store, &puts).await;
    assert!(!format!("{store:?} {:?}", store.info().await.unwrap()).contains("s3cr"));
    let uncreated = open(&url("job:s3cret", &ours, 60), "other").await.unwrap_err();
    assert_eq!(uncreated.kind(), ErrorKind::PermissionDenied, "{uncreated}");

    let wrong = open(&url("job:s3crwrong", &ours, 60), "table").await.unwrap_err();
    assert!(wrong.kind() == ErrorKind::PermissionDenied && !format!("{wrong:?}").contains("s3cr"), "{wrong:?}");
    let untrusted = open(&url("job:s3cret", &stranger, 4), "table").await.unwrap_err();
    assert!(untrusted.to_string().contains("certificate"), "{untrusted}");
}
