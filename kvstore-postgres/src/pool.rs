//! The connections. The store bounds how many calls are under way, and so how many there are.

use kvstore_api::Result;
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio_postgres::Client;

use crate::config::PostgresConfig;
use crate::error::translate;

#[derive(Debug)]
pub(crate) struct Pool {
    pub(crate) config: PostgresConfig,
    idle: Mutex<Vec<Connection>>,
}

#[derive(Debug)]
struct Connection {
    client: Client,
    /// The task that moves its bytes. It is ended when this is dropped, even if the server is silent.
    _task: JoinSet<()>,
}

impl Pool {
    pub(crate) fn new(config: PostgresConfig) -> Self {
        Self { config, idle: Mutex::default() }
    }

    /// Lends a connection to `work`. If that is cancelled or meets an outage, the connection is not used again.
    pub(crate) async fn with<T>(
        &self,
        work: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T> {
        let idle = std::iter::from_fn(|| self.idle.lock().pop()).find(|idle| !idle.client.is_closed());
        let connection = match idle {
            Some(connection) => connection,
            None => Box::pin(self.connect()).await?,
        };
        let result = work(&connection.client).await.map_err(translate);
        if !result.as_ref().is_err_and(kvstore_api::Error::is_transient) {
            self.idle.lock().push(connection);
        }
        result
    }

    async fn connect(&self) -> Result<Connection> {
        let (client, moving) = self.config.connection.connect(self.config.tls.clone()).await.map_err(translate)?;
        let mut task = JoinSet::new();
        // The client gets the same error with its next call.
        task.spawn(async { drop(moving.await) });
        Ok(Connection { client, _task: task })
    }
}
