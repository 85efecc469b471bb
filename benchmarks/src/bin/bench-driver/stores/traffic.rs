//! What each operation costs on a real network, and on DynamoDB's bill.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use featwatch::kvstore::{DAY_MILLIS, GetRequest, KVStore, KVStoreExt, ListRequest, PutRequest, Store, StoreOptions};
use kvstore_dynamo::DynamoBackend;
use test_servers::Proxy;
use test_servers::stores::Database;

use super::dynamo;
use super::handwritten::TABLE;
use crate::measure::print_header;

/// What the proxy adds to each reply. It is far longer than the work, so a call's time divided by it counts round
/// trips.
const DELAY: Duration = Duration::from_millis(200);

pub(super) async fn report(database: &Database) -> Result<()> {
    let proxy = Proxy::to(database.ports[0])?;
    let meter = dynamo::Meter::default();
    let url = database.url_through(proxy.port());
    let store = if url.starts_with("dynamodb") {
        let backend = DynamoBackend::with_config(dynamo::config(proxy.port()).interceptor(meter.clone()), TABLE);
        Store::open(Arc::new(backend), StoreOptions::default()).await?
    } else {
        featwatch::open_dataset(&url, TABLE).await?
    };
    let day = |nth: i64| store.now_millis() / DAY_MILLIS * DAY_MILLIS - nth * DAY_MILLIS;
    let put = async |days: i64| {
        let puts = (0..days).map(|nth| PutRequest::new("traffic", "t#m", vec![1; 2000]).at(day(nth))).collect();
        Ok(store.multi_put(puts).await.into_iter().try_for_each(|result| result.map(drop))?)
    };
    let get =
        async |start, end| Ok(store.get(GetRequest::new("traffic", "t#m").between(start, end)).await.map(drop)?);

    print_header("One key, 2 KB a day", &["Call", "Round trips", "Reply bytes", "Capacity units"]);
    let measure = async |name: &str, operation: std::pin::Pin<Box<dyn Future<Output = Result<()>> + '_>>| {
        // Lets the settings go stale and rereads them now, so that no operation is charged for that.
        proxy.delay(Duration::ZERO);
        tokio::time::sleep(Duration::from_secs(1)).await;
        store.retention().await?;
        proxy.delay(DELAY);
        meter.take();
        let bytes = proxy.reply_bytes();
        let started = Instant::now();
        operation.await?;
        let trips = started.elapsed().as_millis() / DELAY.as_millis();
        println!("| {name} | {trips} | {} | {} |", proxy.reply_bytes() - bytes, meter.take().unwrap_or_default());
        anyhow::Ok(())
    };
    measure("put 90 days, new rows", Box::pin(put(90))).await?;
    measure("put 1 day", Box::pin(put(1))).await?;
    measure("get the last day", Box::pin(get(day(0), None))).await?;
    measure("get an earlier day", Box::pin(get(day(45), Some(day(45))))).await?;
    measure("get 90 days", Box::pin(get(day(89), None))).await?;
    measure("list", Box::pin(async { Ok(store.list(ListRequest::new("traffic", "")).await.map(drop)?) })).await
}
