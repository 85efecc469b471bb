//! One connection, and the statements that are prepared on it.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Error, Row, Statement};

use crate::config::PostgresConfig;

pub(crate) type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

#[derive(Debug)]
pub(crate) struct Connection {
    pub(crate) client: Client,
    /// By their text. There are none behind a pooler, where the next statement may meet another client's session.
    prepared: Option<Mutex<HashMap<String, Statement>>>,
    /// The task that moves its bytes. It is ended when this is dropped, even if the server is silent.
    _task: JoinSet<()>,
}

impl Connection {
    pub(crate) async fn open(config: &PostgresConfig) -> Result<Self, Error> {
        let (client, moving) = config.connection.connect(config.tls.clone()).await?;
        let mut task = JoinSet::new();
        // The client gets the same error with its next call.
        task.spawn(async { drop(moving.await) });
        // A pooler starts sessions in its own name, and sets the client's name later.
        let started_as = "SELECT reset_val FROM pg_settings WHERE name = 'application_name'";
        let started_as = client.query_typed_one(started_as, &[]).await?;
        let is_own_session = started_as.try_get::<_, Option<&str>>(0)? == config.connection.get_application_name();
        if is_own_session {
            // A plan is kept, and one that suited the tables while they were small would go on reading them whole.
            client.batch_execute("SET enable_seqscan = off").await?;
        }
        Ok(Self { client, prepared: is_own_session.then(Mutex::default), _task: task })
    }

    pub(crate) fn prepares_statements(&self) -> bool {
        self.prepared.is_some()
    }

    pub(crate) async fn query(&self, sql: &str, parameters: &[Parameter<'_>]) -> Result<Vec<Row>, Error> {
        match self.prepare(sql, parameters).await? {
            Some(statement) => self.client.query(&statement, &values(parameters)).await,
            None => self.client.query_typed(sql, parameters).await,
        }
    }

    /// Returns how many rows were changed.
    pub(crate) async fn execute(&self, sql: &str, parameters: &[Parameter<'_>]) -> Result<u64, Error> {
        match self.prepare(sql, parameters).await? {
            Some(statement) => self.client.execute(&statement, &values(parameters)).await,
            None => self.client.execute_typed(sql, parameters).await,
        }
    }

    async fn prepare(&self, sql: &str, parameters: &[Parameter<'_>]) -> Result<Option<Statement>, Error> {
        let Some(prepared) = &self.prepared else { return Ok(None) };
        if let Some(statement) = prepared.lock().get(sql) {
            return Ok(Some(statement.clone()));
        }
        let types: Vec<_> = parameters.iter().map(|(_, kind)| kind.clone()).collect();
        let statement = self.client.prepare_typed(sql, &types).await?;
        prepared.lock().insert(sql.to_owned(), statement.clone());
        Ok(Some(statement))
    }
}

fn values<'a>(parameters: &[Parameter<'a>]) -> Vec<&'a (dyn ToSql + Sync)> {
    parameters.iter().map(|(value, _)| *value).collect()
}
