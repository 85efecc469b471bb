//! A connection to a server or to a cluster, behind one set of calls.

use std::collections::BTreeMap;

use futures::future::join_all;
use kvstore_api::backend::Batch;
use kvstore_api::{Error, Result};
use redis::aio::ConnectionLike;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::cluster_routing::{MultipleNodeRoutingInfo, RoutingInfo, SingleNodeRoutingInfo};
use redis::io::tcp::TcpSettings;
use redis::{AsyncConnectionConfig, Cmd, ConnectionInfo, FromRedisValue, Pipeline, RedisResult, Value};

use crate::config::{HostAndPort, RedisConfig};
use crate::error::{parse, translate};
use crate::node::{NODE_CONNECT_TIMEOUT, NodeConnection};

/// The cluster client needs these to follow a slot that moves. The store repeats whatever is left.
const REDIRECTS: u32 = 4;

#[derive(Clone)]
pub(crate) enum Connection {
    Single(NodeConnection, HostAndPort),
    Cluster(ClusterConnection<NodeConnection>),
}

impl Connection {
    /// A cluster is also sought at the `known` nodes, because those in the URL may be the ones that have failed.
    pub(crate) async fn open(config: &RedisConfig, known: &[HostAndPort]) -> RedisResult<Self> {
        if config.is_cluster {
            let tcp = TcpSettings::default().set_nodelay(true);
            let seeds = config.seeds.iter().chain(known.iter().filter(|node| !config.seeds.contains(node)));
            let seeds = seeds.map(|address| config.node(address)).collect::<RedisResult<Vec<_>>>()?;
            let builder = ClusterClient::builder(seeds)
                .tcp_settings(tcp)
                .connection_timeout(NODE_CONNECT_TIMEOUT)
                .retries(REDIRECTS)
                .min_retry_wait(10)
                .max_retry_wait(100);
            return builder.build()?.get_async_generic_connection().await.map(Self::Cluster);
        }
        Self::to_server(config.node(&config.seeds[0])?, &config.seeds[0]).await
    }

    pub(crate) async fn to_server(node: ConnectionInfo, address: &HostAndPort) -> RedisResult<Self> {
        let node = node.set_tcp_settings(TcpSettings::default().set_nodelay(true));
        let no_timeouts = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        Ok(Self::Single(NodeConnection::open(node, no_timeouts).await?, address.clone()))
    }

    pub(crate) fn is_to(&self, address: &HostAndPort) -> bool {
        matches!(self, Self::Single(_, own) if own == address)
    }

    pub(crate) async fn send(&self, commands: Vec<Cmd>) -> Batch<Value> {
        match self {
            Self::Single(connection, _) => {
                let mut pipeline = Pipeline::with_capacity(commands.len());
                commands.into_iter().for_each(|command| _ = pipeline.add_command(command));
                let replies = connection.clone().req_packed_commands(&pipeline, 0, pipeline.len()).await;
                Ok(replies.map_err(translate)?.into_iter().map(|reply| checked(Ok(reply))).collect())
            }
            // A cluster pipeline must stay within one slot; concurrent commands share each node's connection instead.
            Self::Cluster(connection) => {
                let send = |command| async move { checked(connection.clone().req_packed_command(command).await) };
                Ok(join_all(commands.iter().map(send)).await)
            }
        }
    }

    /// Runs the commands that `add` makes for each item atomically.
    pub(crate) async fn transact<T>(&self, items: &[T], add: impl Fn(&T, &mut Pipeline)) -> Batch<()> {
        let transaction = |items: &[T]| {
            let mut commands = Pipeline::new();
            items.iter().for_each(|item| add(item, &mut commands));
            // A full server refuses any transaction, even one that only deletes. A single command needs none.
            if commands.len() > items.len() {
                commands.atomic();
            }
            commands
        };
        match self {
            Self::Single(connection, _) => {
                transaction(items).exec_async(&mut connection.clone()).await.map_err(translate)?;
                Ok(vec![Ok(()); items.len()])
            }
            Self::Cluster(connection) => {
                let run = |commands: Pipeline| async move {
                    commands.exec_async(&mut connection.clone()).await.map_err(translate)
                };
                Ok(join_all(items.chunks(1).map(transaction).map(run)).await)
            }
        }
    }

    pub(crate) async fn ask<T: FromRedisValue>(&self, (host, port): &HostAndPort, command: Cmd) -> Result<T> {
        let node = RoutingInfo::SingleNode(SingleNodeRoutingInfo::ByAddress { host: host.clone(), port: *port });
        parse(checked(match self {
            Self::Single(connection, _) => connection.clone().req_packed_command(&command).await,
            Self::Cluster(connection) => connection.clone().route_command(command, node).await,
        })?)
    }

    pub(crate) async fn ask_primaries<T: FromRedisValue>(&self, command: Cmd) -> Result<BTreeMap<HostAndPort, T>> {
        let mut cluster = match self {
            Self::Single(_, address) => return Ok([(address.clone(), self.ask(address, command).await?)].into()),
            Self::Cluster(connection) => connection.clone(),
        };
        let primaries = RoutingInfo::MultiNode((MultipleNodeRoutingInfo::AllMasters, None));
        let replies: BTreeMap<String, Value> = parse(checked(cluster.route_command(command, primaries).await)?)?;
        let decode = |(node, reply): (String, Value)| {
            let address = node.rsplit_once(':').and_then(|(host, port)| Some((host.to_owned(), port.parse().ok()?)));
            Ok((address.ok_or_else(|| Error::corrupt(format!("{node} is no address")))?, parse(reply)?))
        };
        replies.into_iter().map(decode).collect()
    }
}

fn checked(reply: RedisResult<Value>) -> Result<Value> {
    reply.and_then(Value::extract_error).map_err(translate)
}
