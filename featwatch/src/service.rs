//! The handle that every request goes through. Each kind of request adds its methods in a module of its own.

use std::fmt;
use std::sync::Arc;

use kvstore_api::KVStore;
use stats_core::Result;

use crate::config::Config;
use crate::open::open;

/// Everything that a user can ask of featwatch, on one store and under one configuration. It is cheap to clone.
#[derive(Clone)]
pub struct Service {
    pub(crate) store: Arc<dyn KVStore>,
    pub(crate) config: Arc<Config>,
}

impl Service {
    /// The service of a store, without a configuration.
    pub fn new(store: Arc<dyn KVStore>) -> Self {
        Self { store, config: Arc::default() }
    }

    /// As [`Self::new`], for the store that [`open`] finds at `url`.
    pub async fn open(url: &str) -> Result<Self> {
        Ok(Self::new(Arc::new(open(url).await?)))
    }

    /// The same service under a configuration.
    #[must_use]
    pub fn with_config(self, config: Config) -> Self {
        Self { config: Arc::new(config), ..self }
    }

    /// Its store.
    pub fn store(&self) -> &Arc<dyn KVStore> {
        &self.store
    }

    /// Its configuration.
    pub fn config(&self) -> &Config {
        &self.config
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service").finish_non_exhaustive()
    }
}
