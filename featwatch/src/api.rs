//! How a platform gets its metrics store.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use kvstore_api::{KVStore, Result, async_trait};
use tokio::sync::Mutex;

use crate::open::open_dataset;

/// Where a platform gets its metrics store, as in Chronon's `Api`.
#[async_trait]
pub trait Api: Send + Sync {
    /// The store whose physical table is `table_stats_dataset`, created on first use.
    async fn gen_metrics_kv_store(&self, table_stats_dataset: &str) -> Result<Arc<dyn KVStore>>;
}

/// The [`Api`] of a store URL. It connects on first use and keeps one client per stats dataset.
pub struct StoreApi {
    url: String,
    stores: Mutex<HashMap<String, Arc<dyn KVStore>>>,
}

impl StoreApi {
    /// An API over the database at `url`, which [`open`](crate::open) describes.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), stores: Mutex::default() }
    }
}

#[async_trait]
impl Api for StoreApi {
    async fn gen_metrics_kv_store(&self, table_stats_dataset: &str) -> Result<Arc<dyn KVStore>> {
        if let Some(store) = self.stores.lock().await.get(table_stats_dataset) {
            return Ok(store.clone());
        }
        // Opened without the lock, so that callers do not queue behind a database that is down.
        let store = Arc::new(open_dataset(&self.url, table_stats_dataset).await?);
        Ok(self.stores.lock().await.entry(table_stats_dataset.to_owned()).or_insert(store).clone())
    }
}

/// Leaves out the URL, which may hold a password.
impl fmt::Debug for StoreApi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StoreApi").finish_non_exhaustive()
    }
}
