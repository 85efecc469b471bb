//! One shared connection, to a server or a cluster, replaced whenever it fails or stalls.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::future::join_all;
use kvstore_api::backend::Batch;
use kvstore_api::{Error, Result};
use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::io::tcp::TcpSettings;
use redis::{AsyncConnectionConfig, Client, Cmd, FromRedisValue, InfoDict, Pipeline, RedisResult, Value, cmd};
use tokio::sync::Mutex;

use crate::config::Config;
use crate::error::{parse, translate};

/// The cluster client needs these to follow a slot that moves. The store repeats whatever is left.
const REDIRECTS: u32 = 4;
const NODE_CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Connector {
    config: Config,
    current: Mutex<Option<Arc<Link>>>,
}

struct Link {
    connection: Connection,
    is_suspect: AtomicBool,
}

enum Connection {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

/// Marks its link as suspect when dropped early, which is how the store's timeout ends a call.
struct Call<'a>(Option<&'a Link>);

impl Drop for Call<'_> {
    fn drop(&mut self) {
        if let Some(link) = self.0 {
            link.is_suspect.store(true, Ordering::Relaxed);
        }
    }
}

impl Link {
    async fn watch<T>(&self, exchange: impl Future<Output = Batch<T>>) -> Batch<T> {
        let mut call = Call(Some(self));
        let replies = exchange.await?;
        if !replies.iter().any(|reply| reply.as_ref().is_err_and(Error::is_transient)) {
            call.0 = None;
        }
        Ok(replies)
    }
}

impl Connector {
    pub(crate) fn new(config: Config) -> Self {
        // The driver panics if a program links two providers and has chosen neither. A choice already made stands.
        let _ = config.tls.as_ref().map(|_| rustls::crypto::aws_lc_rs::default_provider().install_default());
        Self { config, current: Mutex::default() }
    }

    pub(crate) async fn send<T>(&self, commands: Vec<Cmd>, decode: impl Fn(Value) -> Result<T>) -> Batch<T> {
        let link = self.link().await?;
        Ok(link.watch(link.connection.send(commands)).await?.into_iter().map(|reply| decode(reply?)).collect())
    }

    /// Runs the commands that `add` makes for each item atomically.
    pub(crate) async fn transact<T>(&self, items: &[T], add: impl Fn(&T, &mut Pipeline)) -> Batch<()> {
        let transaction = |items: &[T]| {
            let mut commands = Pipeline::new();
            items.iter().for_each(|item| add(item, commands.atomic()));
            commands
        };
        let link = self.link().await?;
        link.watch(async {
            match &link.connection {
                Connection::Single(connection) => {
                    transaction(items).exec_async(&mut connection.clone()).await.map_err(translate)?;
                    Ok(vec![Ok(()); items.len()])
                }
                Connection::Cluster(connection) => {
                    let run = |commands: Pipeline| async move {
                        commands.exec_async(&mut connection.clone()).await.map_err(translate)
                    };
                    Ok(join_all(items.chunks(1).map(transaction).map(run)).await)
                }
            }
        })
        .await
    }

    pub(crate) async fn send_one<T: FromRedisValue>(&self, command: Cmd) -> Result<T> {
        self.send(vec![command], parse).await?.remove(0)
    }

    pub(crate) async fn describe(&self) -> Result<Vec<(&'static str, String)>> {
        let link = self.link().await?;
        let nodes = link.connection.info().await?;
        let version = |node: &InfoDict| match node.get::<String>("valkey_version") {
            Some(version) => format!("Valkey {version}"),
            None => format!("Redis {}", node.get::<String>("redis_version").unwrap_or_default()),
        };
        let durability = if nodes.iter().all(|node| node.get("aof_enabled") == Some(1)) {
            "append-only file"
        } else {
            // Managed services refuse CONFIG.
            let schedule = link.connection.send(vec![cmd("CONFIG").arg("GET").arg("save").clone()]).await?.remove(0);
            match schedule.and_then(parse::<(String, String)>) {
                Ok((_, schedule)) if schedule.is_empty() => "no persistence: a restart loses everything",
                Ok(_) => "snapshots only: a crash loses the writes since the last one",
                Err(_) => "no append-only file: no persistence beyond any snapshots, so a restart may lose everything",
            }
        };
        Ok(vec![
            ("backend", nodes.first().map(version).unwrap_or_default()),
            ("primaries", nodes.len().to_string()),
            ("eviction", eviction(&nodes).unwrap_or_else(|| "none".to_owned())),
            ("durability", durability.to_owned()),
        ])
    }

    async fn link(&self) -> Result<Arc<Link>> {
        let mut current = self.current.lock().await;
        if let Some(link) = current.as_ref().filter(|link| !link.is_suspect.load(Ordering::Relaxed)) {
            return Ok(link.clone());
        }
        let connection = Connection::open(&self.config).await.map_err(translate)?;
        let nodes = connection.info().await?;
        if !self.config.allow_eviction {
            check_eviction(&nodes)?;
        }
        if !self.config.is_cluster && nodes.iter().any(|node| node.get("cluster_enabled") == Some(1)) {
            return Err(Error::invalid("the server is part of a cluster; use the scheme redis+cluster://"));
        }
        Ok(current.insert(Arc::new(Link { connection, is_suspect: AtomicBool::new(false) })).clone())
    }
}

/// A policy under which some node may drop keys, if there is one.
fn eviction(nodes: &[InfoDict]) -> Option<String> {
    let policy = |node: &InfoDict| node.get("maxmemory_policy").unwrap_or_else(|| "unknown".to_owned());
    nodes.iter().map(policy).find(|policy| policy != "noeviction")
}

fn check_eviction(nodes: &[InfoDict]) -> Result<()> {
    eviction(nodes).map_or(Ok(()), |policy| {
        Err(Error::invalid(format!(
            "the server's maxmemory-policy is {policy}, so it may drop stored statistics without a word; \
             set it to noeviction, or accept eviction with ?allow_eviction=true"
        )))
    })
}

impl Connection {
    async fn open(config: &Config) -> RedisResult<Self> {
        let tcp = TcpSettings::default().set_nodelay(true);
        if config.is_cluster {
            let mut builder = ClusterClient::builder(config.nodes.clone())
                .tcp_settings(tcp)
                .connection_timeout(NODE_CONNECT_TIMEOUT)
                .retries(REDIRECTS)
                .min_retry_wait(10)
                .max_retry_wait(100);
            if let Some(certificates) = &config.tls {
                builder = builder.certs(certificates.clone());
            }
            return builder.build()?.get_async_connection().await.map(Self::Cluster);
        }
        let node = config.nodes[0].clone().set_tcp_settings(tcp);
        let client = match &config.tls {
            Some(certificates) => Client::build_with_tls(node, certificates.clone())?,
            None => Client::open(node)?,
        };
        let no_timeouts = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        client.get_multiplexed_async_connection_with_config(&no_timeouts).await.map(Self::Single)
    }

    async fn send(&self, commands: Vec<Cmd>) -> Batch<Value> {
        let checked = |reply: RedisResult<Value>| reply.and_then(Value::extract_error).map_err(translate);
        match self {
            Self::Single(connection) => {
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

    /// What each primary says about itself.
    async fn info(&self) -> Result<Vec<InfoDict>> {
        match self.send(vec![cmd("INFO")]).await?.remove(0)? {
            Value::Map(nodes) => nodes.into_iter().map(|(_, info)| parse(info)).collect(),
            info => Ok(vec![parse(info)?]),
        }
    }
}

impl fmt::Debug for Connector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.config.fmt(f)
    }
}
