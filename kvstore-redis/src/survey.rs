//! What the primaries say about themselves: whether they are fit to hold a store, and which have replicas.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use kvstore_api::{Error, Result};
use redis::{InfoDict, cmd};

use crate::config::{HostAndPort, RedisConfig};
use crate::connection::Connection;

/// `WAIT` holds up the other commands on its connection, so it is kept short. The store tries again.
const WAIT_MILLIS: u32 = 1000;

const NO_PERSISTENCE: &str = "no persistence: a restart loses everything";

pub(crate) struct ServerSurvey {
    primaries: BTreeMap<HostAndPort, InfoDict>,
    /// The primaries whose writes wait for replicas, each with the number of those.
    awaited: Vec<(HostAndPort, usize)>,
    /// The ids of the connections at the time of the survey. The cluster client replaces connections silently, and
    /// `WAIT` covers only the writes that were sent on the same one.
    connection_ids: Option<BTreeMap<HostAndPort, i64>>,
}

impl ServerSurvey {
    /// `has_heir` is whether Sentinel knows of a replica.
    pub(crate) async fn take(connection: &Connection, config: &RedisConfig, has_heir: bool) -> Result<Self> {
        let primaries = connection.ask_primaries(cmd("INFO")).await?;
        primaries.values().try_for_each(|node| check(node, config))?;
        let awaited = primaries.iter().map(|(address, node)| {
            (address.clone(), config.replicas.unwrap_or_else(|| usize::from(has_heir || has_replica(node))))
        });
        let awaited: Vec<_> = awaited.filter(|(_, replicas)| *replicas > 0).collect();
        let needs_ids = config.is_cluster && !awaited.is_empty();
        let connection_ids = if needs_ids { Some(connection_ids(connection).await?) } else { None };
        Ok(Self { primaries, awaited, connection_ids })
    }

    pub(crate) fn addresses(&self) -> Vec<HostAndPort> {
        self.primaries.keys().cloned().collect()
    }

    /// Waits until what has been written since the survey would outlast a failover.
    pub(crate) async fn await_replicas(&self, connection: &Connection) -> Result<()> {
        let wait = async |(address @ (host, port), wanted): &(HostAndPort, usize)| {
            let found: usize =
                connection.ask(address, cmd("WAIT").arg((wanted, WAIT_MILLIS)).take()).await.map_err(cannot_wait)?;
            let problem = || format!("the write has reached {found} of {wanted} replicas of {host}:{port}");
            (found >= *wanted).then_some(()).ok_or_else(|| Error::unavailable(problem()))
        };
        try_join_all(self.awaited.iter().map(wait).collect::<Vec<_>>()).await?;
        match &self.connection_ids {
            Some(before) if *before != connection_ids(connection).await? => {
                Err(Error::unavailable("the cluster has changed during the write"))
            }
            _ => Ok(()),
        }
    }

    pub(crate) async fn describe(&self, connection: &Connection) -> Vec<(&'static str, String)> {
        let nodes = || self.primaries.values();
        let version = |node: &InfoDict| match node.get::<String>("valkey_version") {
            Some(version) => format!("Valkey {version}"),
            None => format!("Redis {}", node.get::<String>("redis_version").unwrap_or_default()),
        };
        vec![
            ("backend", nodes().next().map(version).unwrap_or_default()),
            ("primaries", self.primaries.len().to_string()),
            ("replication", format!("writes wait for replicas on {} of the primaries", self.awaited.len())),
            ("eviction", nodes().find_map(eviction).unwrap_or_else(|| "none".to_owned())),
            ("durability", self.durability(connection).await.to_owned()),
        ]
    }

    pub(crate) async fn problems(&self, connection: &Connection) -> Vec<String> {
        let mut problems = Vec::new();
        for ((host, port), node) in &self.primaries {
            let [used, most] = ["used_memory", "maxmemory"].map(|name| node.get::<u64>(name).unwrap_or(0));
            if most > 0 && used >= most / 10 * 9 {
                problems.push(format!(
                    "{host}:{port} uses {}% of its maxmemory; delete old hours, or shorten the retention",
                    used * 100 / most
                ));
            }
            problems.extend(
                eviction(node).map(|policy| format!("{host}:{port} may drop statistics under its policy {policy}")),
            );
        }
        problems.extend(
            (self.durability(connection).await == NO_PERSISTENCE).then(|| format!("the server has {NO_PERSISTENCE}")),
        );
        problems
    }

    /// A primary's clock at the time of the survey.
    pub(crate) fn server_millis(&self) -> Option<i64> {
        self.primaries.values().find_map(|node| node.get::<i64>("server_time_usec")).map(|micros| micros / 1000)
    }

    async fn durability(&self, connection: &Connection) -> &'static str {
        if self.primaries.values().all(|node| node.get("aof_enabled") == Some(1)) {
            "append-only file"
        } else {
            let schedules = connection.ask_primaries::<(String, String)>(cmd("CONFIG").arg(("GET", "save")).take());
            match schedules.await.map(|all| all.values().any(|(_, schedule)| schedule.is_empty())) {
                Ok(true) => NO_PERSISTENCE,
                Ok(false) => "snapshots only: a crash loses the writes since the last one",
                // Managed services refuse CONFIG.
                Err(_) => "no append-only file: no persistence beyond any snapshots, so a restart may lose everything",
            }
        }
    }
}

async fn connection_ids(connection: &Connection) -> Result<BTreeMap<HostAndPort, i64>> {
    connection.ask_primaries(cmd("CLIENT").arg("ID").take()).await.map_err(cannot_wait)
}

/// Some managed services, such as ElastiCache Serverless, block the commands that waiting for a replica takes.
fn cannot_wait(error: Error) -> Error {
    match error.is_transient() {
        true => error,
        // A write before it has been applied, so this must not pass for a clean refusal.
        false => Error::unavailable(format!(
            "{error}; if the server does not let clients wait for replicas, add ?replicas=0"
        )),
    }
}

/// Whether the node has a replica that is online. One that is still loading its first copy does not count.
fn has_replica(node: &InfoDict) -> bool {
    (0..).map_while(|nth| node.get::<String>(&format!("slave{nth}"))).any(|replica| replica.contains("state=online"))
}

/// The policy under which the node may drop keys, if it has one.
fn eviction(node: &InfoDict) -> Option<String> {
    Some(node.get("maxmemory_policy").unwrap_or_else(|| "unknown".to_owned())).filter(|policy| policy != "noeviction")
}

fn check(node: &InfoDict, config: &RedisConfig) -> Result<()> {
    let version: String = node.get("redis_version").unwrap_or_default();
    if version.split('.').next().and_then(|major| major.parse::<u32>().ok()).is_some_and(|major| major < 7) {
        return Err(Error::invalid(format!("the server is Redis {version}, and a store needs 7 or later")));
    }
    if ["redis_mode", "server_mode"].iter().any(|name| node.get::<String>(name).is_some_and(|mode| mode == "sentinel"))
    {
        return Err(Error::invalid("the server is a sentinel; use redis+sentinel://host:port/NAME_OF_THE_PRIMARY"));
    }
    if !config.is_cluster && node.get("cluster_enabled") == Some(1) {
        return Err(Error::invalid("the server is part of a cluster; use the scheme redis+cluster://"));
    }
    if let Some(policy) = eviction(node).filter(|_| !config.allow_eviction) {
        return Err(Error::invalid(format!(
            "the server's maxmemory-policy is {policy}, so it may drop stored statistics without a word; \
             set it to noeviction, or accept eviction with ?allow_eviction=true"
        )));
    }
    // After a failover, the same name soon leads to the new primary.
    if node.get::<String>("role").is_some_and(|role| role == "slave") {
        return Err(Error::unavailable("the server is a replica, which may be behind; a store needs the primary"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use kvstore_api::backend::StoreUrl;

    use super::*;

    #[test]
    fn a_server_before_redis_7_is_refused_by_name() {
        let config = RedisConfig::from_url(&StoreUrl::parse("redis://host").unwrap()).unwrap();
        let node = |version| InfoDict::new(&format!("redis_version:{version}\r\nmaxmemory_policy:noeviction\r\n"));
        assert!(check(&node("6.2.14"), &config).unwrap_err().to_string().contains("Redis 6.2.14"));
        assert_eq!([check(&node("7.0.0"), &config), check(&node("10.1.0"), &config)], [Ok(()), Ok(())]);
    }

    #[test]
    fn only_a_replica_with_a_full_copy_is_waited_for() {
        let loading = "slave0:ip=a,port=1,state=wait_bgsave,offset=0,lag=0\r\n";
        assert!(!has_replica(&InfoDict::new(loading)));
        assert!(has_replica(&InfoDict::new(&format!("{loading}slave1:ip=b,port=1,state=online,offset=9,lag=0\r\n"))));
    }
}
