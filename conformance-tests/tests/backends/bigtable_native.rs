//! What is particular to Bigtable, checked in the database itself.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::BoxFuture;
use googleapis_tonic_google_bigtable_admin_v2::google::bigtable::admin::v2 as admin;
use googleapis_tonic_google_bigtable_v2::google::bigtable::v2 as data;
use kvstore_api::backend::Backend;
use kvstore_api::{DAY_MILLIS, KVStore, PutRequest, Retention};
use test_servers::stores::{Database, bigtable};
use tokio::sync::OnceCell;
use tonic::transport::Channel;

use crate::connect::{at, open, shared};
use crate::scenes::{series, store_all};

const TABLE: &str = "projects/test/instances/test/tables/table";

/// The shared emulator. Its garbage collection starts for all tables as soon as the families of any table are changed.
pub(crate) async fn collecting(table: String) -> Arc<dyn Backend> {
    static TURNED_ON: OnceCell<()> = OnceCell::const_new();
    let turn_on = async || {
        let backend = shared("bigtable", conformance_tests::fresh_table()).await;
        backend.create(&Retention::default()).await.unwrap();
        backend.set_retention(&Retention::default()).await.unwrap();
    };
    TURNED_ON.get_or_init(turn_on).await;
    shared("bigtable", table).await
}

/// An emulator for one case, so that its GC stays off unless that case changes the retention.
pub(crate) fn not_collecting() -> impl Fn(String) -> BoxFuture<'static, Arc<dyn Backend>> {
    let emulator = bigtable().unwrap();
    move |table| {
        let url = emulator.url();
        async move { at(&url, &table).await }.boxed()
    }
}

pub(crate) fn channel(emulator: &Database) -> Channel {
    Channel::from_shared(format!("http://127.0.0.1:{}", emulator.ports[0])).unwrap().connect_lazy()
}

/// The chunks of the whole table, outside the store's own rows. The emulator sends one per cell.
async fn cells(emulator: &Database) -> Vec<data::read_rows_response::CellChunk> {
    let request = data::ReadRowsRequest { table_name: TABLE.to_owned(), ..Default::default() };
    let mut replies = data::bigtable_client::BigtableClient::new(channel(emulator)).read_rows(request).await.unwrap();
    let mut cells = Vec::new();
    while let Some(reply) = replies.get_mut().message().await.unwrap() {
        cells.extend(reply.chunks);
    }
    cells.retain(|cell| !cell.row_key.starts_with(b"\0"));
    cells
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn rows_are_chronons_byte_for_byte() {
    let emulator = bigtable().unwrap();
    let store = open(&emulator.url(), "table").await.unwrap();
    let now = chrono::Utc::now();
    let counts = PutRequest::new("db.t_BATCH", "db.t#NULL_COUNTS", "HBYCAAA=").at(now.timestamp_millis());
    store_all(&store, &[counts, PutRequest::new("db.t_BATCH", "db.t#schema", "{}")]).await;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let cells = cells(&emulator).await;
    let found = |family: &str| {
        let cell = cells.iter().find(|cell| cell.family_name.as_deref() == Some(family)).unwrap();
        [text(&cell.row_key), text(cell.qualifier.as_ref().unwrap()), text(&cell.value)]
    };
    assert_eq!(found("cf"), [&now.format("db.t#%Y-%m#NULL_COUNTS").to_string(), "db.t_BATCH", "HBYCAAA="]);
    assert_eq!(found("plain"), ["db.t#schema", "db.t_BATCH", "{}"]);
    assert_eq!(cells[0].timestamp_micros, now.timestamp_millis() * 1000);
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn native_expiry_follows_the_retention() {
    use admin::gc_rule::Rule;
    let emulator = bigtable().unwrap();
    let store = open(&emulator.url(), "table").await.unwrap();
    for (days, max_cells) in [(90, 1000), (400, 1200), (30, 744)] {
        store.set_retention(Retention { ttl_millis: days * DAY_MILLIS, max_cells }, &|_| {}).await.unwrap();
        let mut client = admin::bigtable_table_admin_client::BigtableTableAdminClient::new(channel(&emulator));
        let table =
            client.get_table(admin::GetTableRequest { name: TABLE.to_owned(), ..Default::default() }).await.unwrap();
        let rule = |family: &str| table.get_ref().column_families[family].gc_rule.clone().unwrap().rule.unwrap();
        let union = |family| {
            let Rule::Union(union) = rule(family) else { panic!("{family} has no union") };
            match [0, 1].map(|nth| union.rules[nth].rule.clone().unwrap()) {
                [Rule::MaxAge(age), Rule::MaxNumVersions(versions)] => (age.seconds / 86_400, versions as usize),
                other => panic!("{other:?}"),
            }
        };
        assert_eq!([union("cf"), union("index")], [(days, max_cells), (days + 40, 1)]);
        assert!(["plain", "version", "lasting"].iter().all(|family| rule(family) == Rule::MaxNumVersions(1)));
    }

    let midday = store.now_millis() / DAY_MILLIS * DAY_MILLIS + DAY_MILLIS / 2;
    store_all(&store, &series(midday, 0..1, 800, 1)).await;
    let started = Instant::now();
    while cells(&emulator).await.len() != 744 {
        assert!(started.elapsed() < Duration::from_secs(60), "the GC has not trimmed the row");
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}
