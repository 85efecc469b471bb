//! Opening tables and stores on the servers that the tests have started.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use kvstore_api::backend::{Backend, MemoryBackend, StoreUrl};
use kvstore_api::{Result, Store, StoreOptions};
use test_servers::stores::{own_url, shared_url};

use crate::local;

pub(crate) async fn in_memory(table: String) -> Arc<dyn Backend> {
    static TABLES: LazyLock<Mutex<HashMap<String, Arc<MemoryBackend>>>> = LazyLock::new(Mutex::default);
    TABLES.lock().unwrap().entry(table).or_default().clone()
}

/// A table in the database of that name that all tests share.
pub(crate) async fn shared(database: &str, table: String) -> Arc<dyn Backend> {
    let url = shared_url(database).unwrap();
    if own_url(database).is_some() {
        return featwatch::connect(&StoreUrl::parse(url).unwrap(), &table).await.unwrap();
    }
    at(url, &table).await
}

/// A table on a server that the tests have started.
pub(crate) async fn at(url: &str, table: &str) -> Arc<dyn Backend> {
    local::backend(url, table).await.unwrap()
}

/// A store on a server that the tests have started, on the real clock.
pub(crate) async fn open(url: &str, table: &str) -> Result<Store> {
    let timeout = StoreUrl::parse(url)?.timeout()?.unwrap_or(Duration::from_secs(60));
    Store::open(at(url, table).await, StoreOptions { timeout, ..StoreOptions::default() }).await
}
