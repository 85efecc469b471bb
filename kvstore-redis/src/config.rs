use std::{env, fmt};

use kvstore_api::backend::{StoreUrl, TlsFiles};
use kvstore_api::{Error, Result};
use redis::{
    ClientTlsConfig, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, RedisConnectionInfo, RedisResult,
    TlsCertificates,
};

use crate::connection::Address;

const OPTIONS: [&str; 6] = ["nodes", "replicas", "allow_eviction", "ca_file", "cert_file", "key_file"];

pub(crate) struct Config {
    /// The server, or the seeds of a cluster; never empty.
    pub(crate) seeds: Vec<Address>,
    pub(crate) is_cluster: bool,
    pub(crate) tls: Option<TlsCertificates>,
    pub(crate) allow_eviction: bool,
    /// How many replicas must have a write; `None` for one wherever there is one.
    pub(crate) replicas: Option<usize>,
    login: RedisConnectionInfo,
}

impl Config {
    pub(crate) fn from_url(url: &StoreUrl) -> Result<Self> {
        let options = url.options(&OPTIONS)?;
        let is_cluster = url.scheme().ends_with("+cluster");
        let uses_tls = matches!(url.scheme().trim_end_matches("+cluster"), "rediss" | "valkeys");

        let files = options.tls_files()?;
        if !uses_tls && files.is_some() {
            return Err(Error::invalid("certificates need the scheme rediss://"));
        }
        let TlsFiles { authority: root_cert, identity } = files.unwrap_or_default();
        let client_tls = identity.map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key });

        let database = Some(url.path()).filter(|path| !path.is_empty()).map_or(Ok(0), |path| path.parse());
        let database = database.map_err(|_| Error::invalid("the path of a Redis URL is a database number"))?;
        let mut login = RedisConnectionInfo::default().set_db(database).set_skip_set_lib_name();
        if let Some(user) = url.user() {
            login = login.set_username(user);
        }
        if let Some(password) = url.password().or_else(|| env::var("REDIS_PASSWORD").ok()).filter(|p| !p.is_empty()) {
            login = login.set_password(password);
        }

        let listed = env::var("REDIS_CLUSTER_NODES").ok().filter(|_| is_cluster && url.host().is_none());
        let seeds = url.addresses(options.text("nodes").or(listed.as_deref()), 6379)?;
        if seeds.len() > 1 && !is_cluster {
            return Err(Error::invalid("several nodes need the scheme redis+cluster://"));
        }
        Ok(Self {
            seeds,
            is_cluster,
            tls: uses_tls.then_some(TlsCertificates { client_tls, root_cert }),
            allow_eviction: options.parse("allow_eviction")?.unwrap_or(false),
            replicas: options.parse("replicas")?,
            login,
        })
    }

    pub(crate) fn node(&self, address: &Address) -> RedisResult<ConnectionInfo> {
        let (host, port) = address.clone();
        let address = match self.tls {
            Some(_) => ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None },
            None => ConnectionAddr::Tcp(host, port),
        };
        Ok(address.into_connection_info()?.set_redis_settings(self.login.clone()))
    }
}

/// Leaves out the credentials.
impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(&self.seeds).finish()
    }
}
