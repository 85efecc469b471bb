//! The connections. The store bounds how many calls are under way, and so how many there are.

use kvstore_api::Result;
use parking_lot::Mutex;

use crate::config::PostgresConfig;
use crate::connection::Connection;
use crate::error::translate;

#[derive(Debug)]
pub(crate) struct Pool {
    pub(crate) config: PostgresConfig,
    idle: Mutex<Vec<Connection>>,
}

impl Pool {
    pub(crate) fn new(config: PostgresConfig) -> Self {
        Self { config, idle: Mutex::default() }
    }

    /// Lends a connection to `work`. If that is cancelled or meets an outage, the connection is not used again.
    pub(crate) async fn with<T>(
        &self,
        work: impl AsyncFnOnce(&Connection) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T> {
        let idle = std::iter::from_fn(|| self.idle.lock().pop()).find(|idle| !idle.client.is_closed());
        let connection = match idle {
            Some(connection) => connection,
            None => Box::pin(Connection::open(&self.config)).await.map_err(translate)?,
        };
        let result = work(&connection).await.map_err(translate);
        if !result.as_ref().is_err_and(kvstore_api::Error::is_transient) {
            self.idle.lock().push(connection);
        }
        result
    }
}
