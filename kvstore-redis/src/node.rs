//! A connection to one server, with or without TLS.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::cluster_async::Connect;
use redis::{
    AsyncConnectionConfig, Client, Cmd, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, Pipeline, RedisFuture,
    RedisResult, Value,
};
use tokio::task::JoinSet;

use crate::tls;

/// How long the cluster client waits for one node before it tries another.
pub(crate) const NODE_CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct NodeConnection {
    connection: MultiplexedConnection,
    /// The task that moves the bytes of a TLS stream. It is ended when the last clone is dropped.
    _tls_task: Option<Arc<JoinSet<()>>>,
}

impl NodeConnection {
    pub(crate) async fn open(node: ConnectionInfo, config: AsyncConnectionConfig) -> RedisResult<Self> {
        let login = node.redis_settings();
        if !tls::is_marked(login) {
            let connection = Client::open(node)?.get_multiplexed_async_connection_with_config(&config).await?;
            return Ok(Self { connection, _tls_task: None });
        }
        let ConnectionAddr::Tcp(host, port) = node.addr() else {
            return Err(io::Error::other("TLS needs a host and a port").into());
        };
        let stream = tls::connect(login, host, *port).await?;
        let (connection, move_bytes) = MultiplexedConnection::new_with_config(login, stream, config).await?;
        let mut task = JoinSet::new();
        task.spawn(move_bytes);
        Ok(Self { connection, _tls_task: Some(Arc::new(task)) })
    }
}

impl Connect for NodeConnection {
    fn connect_with_config<'a, T>(node: T, config: AsyncConnectionConfig) -> RedisFuture<'a, Self>
    where
        T: IntoConnectionInfo + Send + 'a,
    {
        Box::pin(async move {
            let opening = Self::open(node.into_connection_info()?, config);
            tokio::time::timeout(NODE_CONNECT_TIMEOUT, opening).await.map_err(io::Error::from)?
        })
    }
}

impl ConnectionLike for NodeConnection {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        self.connection.req_packed_command(command)
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        pipeline: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        self.connection.req_packed_commands(pipeline, offset, count)
    }

    fn get_db(&self) -> i64 {
        self.connection.get_db()
    }
}
