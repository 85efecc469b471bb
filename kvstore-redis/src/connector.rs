//! One connection that all calls share.
//!
//! Every second its servers are asked about their roles, replicas and eviction policy, which is called a survey.
//! Whenever a call fails or stalls, the connection is replaced.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use kvstore_api::backend::Batch;
use kvstore_api::{Error, Result};
use redis::{Cmd, Pipeline, Value};
use tokio::sync::Mutex;

use crate::config::{HostAndPort, RedisConfig};
use crate::connection::Connection;
use crate::error::{parse, translate};
use crate::sentinel::{Primary, Sentinels};
use crate::survey::ServerSurvey;

/// How soon a new replica, a demotion or a change of the eviction policy is noticed.
const SURVEY_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct Connector {
    config: RedisConfig,
    state: Mutex<ConnectorState>,
}

#[derive(Default)]
struct ConnectorState {
    link: Option<Arc<SurveyedConnection>>,
    last_primaries: Vec<HostAndPort>,
    sentinels: Sentinels,
}

struct SurveyedConnection {
    connection: Connection,
    survey: ServerSurvey,
    surveyed: Instant,
    is_suspect: AtomicBool,
}

/// Marks a connection as suspect when it is dropped, unless it was disarmed. That also catches a call that the store's
/// timeout has cancelled.
struct FailureGuard<'a>(Option<&'a SurveyedConnection>);

impl Drop for FailureGuard<'_> {
    fn drop(&mut self) {
        if let Some(link) = self.0 {
            link.is_suspect.store(true, Ordering::Relaxed);
        }
    }
}

impl SurveyedConnection {
    async fn watch<T>(&self, exchange: impl Future<Output = Batch<T>>) -> Batch<T> {
        let mut call = FailureGuard(Some(self));
        let replies = exchange.await?;
        if !replies.iter().any(|reply| reply.as_ref().is_err_and(Error::is_transient)) {
            call.0 = None;
        }
        Ok(replies)
    }

    /// A failure here does not make the connection suspect. `WAIT` covers only the writes of its own connection, so on
    /// a new one it would pass at once if the repeated write changed nothing.
    async fn await_replicas(&self) -> Result<()> {
        self.survey.await_replicas(&self.connection).await
    }
}

impl Connector {
    pub(crate) fn new(config: RedisConfig) -> Self {
        Self { config, state: Mutex::default() }
    }

    pub(crate) async fn read(&self, commands: Vec<Cmd>) -> Batch<Value> {
        let link = self.link().await?;
        link.watch(link.connection.send(commands)).await
    }

    /// Runs the commands that `add` makes for each item atomically.
    pub(crate) async fn write<T>(&self, items: &[T], add: impl Fn(&T, &mut Pipeline)) -> Batch<()> {
        let link = self.link().await?;
        let results = link.watch(link.connection.transact(items, add)).await?;
        link.await_replicas().await.map(|()| results)
    }

    /// Runs a command that says whether it has written.
    pub(crate) async fn write_if(&self, command: Cmd) -> Result<bool> {
        let link = self.link().await?;
        let has_written = parse(link.watch(link.connection.send(vec![command])).await?.remove(0)?)?;
        if has_written {
            link.await_replicas().await?;
        }
        Ok(has_written)
    }

    pub(crate) async fn describe(&self) -> Result<Vec<(&'static str, String)>> {
        let link = self.link().await?;
        Ok(link.survey.describe(&link.connection).await)
    }

    pub(crate) async fn problems(&self) -> Result<Vec<String>> {
        let link = self.link().await?;
        Ok(link.survey.problems(&link.connection).await)
    }

    pub(crate) async fn server_millis(&self) -> Result<Option<i64>> {
        let link = self.link().await?;
        Ok(link.survey.server_millis().map(|then| then + link.surveyed.elapsed().as_millis() as i64))
    }

    async fn link(&self) -> Result<Arc<SurveyedConnection>> {
        let mut state = self.state.lock().await;
        let link = match state.link.take().filter(|link| !link.is_suspect.load(Ordering::Relaxed)) {
            Some(link) if link.surveyed.elapsed() < SURVEY_INTERVAL => link,
            stale => Box::pin(self.survey(stale, &mut state)).await?,
        };
        Ok(state.link.insert(link).clone())
    }

    async fn survey(
        &self,
        stale: Option<Arc<SurveyedConnection>>,
        state: &mut ConnectorState,
    ) -> Result<Arc<SurveyedConnection>> {
        let primary = match &self.config.service {
            Some(service) => Some(state.sentinels.primary(&self.config, service).await?),
            None => None,
        };
        let connection = match (stale.map(|link| link.connection.clone()), &primary) {
            (Some(kept), None) => Ok(kept),
            (Some(kept), Some(primary)) if kept.is_to(&primary.address) => Ok(kept),
            (_, Some(Primary { address, .. })) => {
                Connection::to_server(self.config.node(address).map_err(translate)?, address).await
            }
            (None, None) => Connection::open(&self.config, &state.last_primaries).await,
        };
        let connection = connection.map_err(translate)?;
        let has_heir = primary.is_some_and(|primary| primary.has_heir);
        let survey = ServerSurvey::take(&connection, &self.config, has_heir).await?;
        state.last_primaries = survey.addresses();
        Ok(Arc::new(SurveyedConnection {
            connection,
            survey,
            surveyed: Instant::now(),
            is_suspect: AtomicBool::new(false),
        }))
    }
}

impl fmt::Debug for Connector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.config.fmt(f)
    }
}
