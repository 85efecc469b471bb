use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use aws_sdk_dynamodb::config::{BehaviorVersion, Credentials, Region};
use kvstore_api::backend::{Backend, MemoryBackend, StoreUrl};
use kvstore_api::{Result, Store, StoreOptions};
use kvstore_dynamo::DynamoBackend;
use test_servers::stores::{own_url, shared_url};

pub(crate) async fn in_memory(table: String) -> Arc<dyn Backend> {
    static TABLES: LazyLock<Mutex<HashMap<String, Arc<MemoryBackend>>>> = LazyLock::new(Mutex::default);
    TABLES.lock().unwrap().entry(table).or_default().clone()
}

/// A table in the database of that name that all tests share.
pub(crate) async fn shared(database: &str, table: String) -> Arc<dyn Backend> {
    let url = shared_url(database).unwrap();
    if database == "dynamo" && own_url(database).is_some() {
        return Arc::new(DynamoBackend::connect(&StoreUrl::parse(url).unwrap(), &table).await.unwrap());
    }
    at(url, &table).await
}

/// A table on a server that the tests have started.
pub(crate) async fn at(text: &str, table: &str) -> Arc<dyn Backend> {
    let url = &StoreUrl::parse(text).unwrap();
    match url.scheme() {
        "file" => Arc::new(kvstore_embedded::EmbeddedBackend::connect(url, table).await.unwrap()),
        "bigtable" => Arc::new(kvstore_bigtable::BigtableBackend::connect(url, table).await.unwrap()),
        "cassandra" => Arc::new(kvstore_cassandra::CassandraBackend::connect(url, table).await.unwrap()),
        "dynamodb" => Arc::new(DynamoBackend::with_config(dynamo_config(text), table)),
        _ => Arc::new(kvstore_redis::RedisBackend::connect(url, table).await.unwrap()),
    }
}

/// A store on a server that the tests have started, on the real clock.
pub(crate) async fn open(url: &str, table: &str) -> Result<Store> {
    let timeout = StoreUrl::parse(url)?.timeout()?.unwrap_or(Duration::from_secs(60));
    Store::open(at(url, table).await, StoreOptions { timeout, ..StoreOptions::default() }).await
}

/// Dummy credentials and the URL's endpoint, so that the SDK looks for nothing else.
pub(crate) fn dynamo_config(url: &str) -> aws_sdk_dynamodb::config::Builder {
    let options = StoreUrl::parse(url).unwrap().options(&["region", "endpoint"]).unwrap();
    (aws_sdk_dynamodb::Config::builder().behavior_version(BehaviorVersion::latest()))
        .region(Region::from_static("us-east-1"))
        .credentials_provider(Credentials::new("test", "test", None, None, "test"))
        .endpoint_url(options.text("endpoint").unwrap())
}
