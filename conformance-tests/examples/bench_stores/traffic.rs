//! What each operation costs on a real network, and on DynamoDB's bill.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use kvstore_api::{DAY_MILLIS, GetRequest, KVStore, KVStoreExt, ListRequest, PutRequest, Store, StoreOptions};
use kvstore_dynamo::DynamoBackend;
use test_servers::Proxy;
use test_servers::stores::Database;

use crate::{TABLE, dynamo, local, open};

/// Long beside the work itself, so that an operation's time counts its round trips.
const DELAY: Duration = Duration::from_millis(200);

pub(crate) async fn report(database: &Database) -> Result<()> {
    let (proxy, meter) = (Proxy::to(database.ports[0])?, dynamo::Meter::default());
    let url = database.url_through(proxy.port());
    let store = if url.starts_with("dynamodb") {
        let backend = DynamoBackend::with_config(local::dynamo_config(&url)?.interceptor(meter.clone()), TABLE);
        Store::open(Arc::new(backend), StoreOptions::default()).await?
    } else {
        open(&url).await?.0
    };
    let day = |nth: i64| store.now_millis() / DAY_MILLIS * DAY_MILLIS - nth * DAY_MILLIS;
    let put = async |days: i64| {
        let puts = (0..days).map(|nth| PutRequest::new("traffic", "t#m", vec![1; 2000]).at(day(nth))).collect();
        Ok(store.multi_put(puts).await.into_iter().try_for_each(|result| result.map(drop))?)
    };
    let get =
        async |start, end| Ok(store.get(GetRequest::new("traffic", "t#m").between(start, end)).await.map(drop)?);

    println!("\n| One key, 2 KB a day | round trips | reply bytes | capacity units |\n|---|--:|--:|--:|");
    let measure = async |name: &str, operation: std::pin::Pin<Box<dyn Future<Output = Result<()>> + '_>>| {
        // Lets the settings go stale and rereads them now, so that no operation is charged for that.
        proxy.delay(Duration::ZERO);
        tokio::time::sleep(Duration::from_secs(1)).await;
        store.retention().await?;
        proxy.delay(DELAY);
        let (bytes, _, started) = (proxy.reply_bytes(), meter.take(), Instant::now());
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
