//! Asking Sentinel which server is the primary.

use std::collections::HashMap;
use std::time::Duration;

use kvstore_api::{Error, Result};
use redis::cmd;

use crate::config::{HostAndPort, RedisConfig};
use crate::connection::Connection;
use crate::error::translate;

/// How long one sentinel is waited for before the next is asked.
const TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) struct Primary {
    pub(crate) address: HostAndPort,
    /// Whether it has a replica that could take over. The primary itself no longer knows once a failover has begun.
    pub(crate) has_heir: bool,
}

/// The sentinels of the URL, and the connection to the one that last answered.
#[derive(Default)]
pub(crate) struct Sentinels {
    next: usize,
    connection: Option<Connection>,
}

impl Sentinels {
    pub(crate) async fn primary(&mut self, config: &RedisConfig, service: &str) -> Result<Primary> {
        let mut failure = None;
        for _ in &config.seeds {
            let address = &config.seeds[self.next % config.seeds.len()];
            // It moves on beforehand, in case the store's timeout ends this call.
            self.next += 1;
            let silent = |_| Err(Error::unavailable(format!("no answer within {TIMEOUT:?}")));
            match tokio::time::timeout(TIMEOUT, self.ask(config, address, service)).await.unwrap_or_else(silent) {
                Ok(primary) => {
                    self.next -= 1;
                    return Ok(primary);
                }
                Err(error) => failure = Some(error.context(format_args!("the sentinel {}:{}", address.0, address.1))),
            }
        }
        Err(failure.unwrap_or_else(|| Error::invalid("the store URL names no sentinel")))
    }

    async fn ask(&mut self, config: &RedisConfig, address: &HostAndPort, service: &str) -> Result<Primary> {
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => {
                Connection::to_server(config.sentinel(address).map_err(translate)?, address).await.map_err(translate)?
            }
        };
        let ask = |what| cmd("SENTINEL").arg((what, service)).take();
        let primary: Option<HostAndPort> = connection.ask(address, ask("GET-MASTER-ADDR-BY-NAME")).await?;
        let primary = primary.ok_or_else(|| Error::invalid(format!("it watches no primary named {service:?}")))?;
        let replicas: Vec<HashMap<String, String>> = connection.ask(address, ask("REPLICAS")).await?;
        let is_up =
            |replica: &HashMap<String, String>| replica.get("flags").is_some_and(|flags| !flags.contains("s_down"));
        self.connection = Some(connection);
        Ok(Primary { address: primary, has_heir: replicas.iter().any(is_up) })
    }
}
