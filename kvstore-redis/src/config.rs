//! The settings of a `redis://` URL.

use std::{env, fmt};

use kvstore_api::backend::StoreUrl;
use kvstore_api::{Error, Result};
use redis::{ConnectionAddr, ConnectionInfo, IntoConnectionInfo, RedisConnectionInfo, RedisResult};

use crate::tls::TlsRegistration;

/// A node's host and port.
pub(crate) type HostAndPort = (String, u16);

const OPTIONS: [&str; 7] = ["nodes", "sentinel_user", "replicas", "allow_eviction", "ca_file", "cert_file", "key_file"];

pub(crate) struct RedisConfig {
    /// The server, the seeds of a cluster, or the sentinels; never empty.
    pub(crate) seeds: Vec<HostAndPort>,
    pub(crate) is_cluster: bool,
    /// With sentinels, their name for the primary.
    pub(crate) service: Option<String>,
    pub(crate) allow_eviction: bool,
    /// How many replicas must have a write. `None` means one, on each primary that has any.
    pub(crate) replicas: Option<usize>,
    login: RedisConnectionInfo,
    sentinel_login: RedisConnectionInfo,
    tls: Option<TlsRegistration>,
}

impl RedisConfig {
    pub(crate) fn from_url(url: &StoreUrl) -> Result<Self> {
        let options = url.options(&OPTIONS)?;
        let is_cluster = url.scheme().ends_with("+cluster");
        let uses_tls = matches!(url.scheme().split('+').next(), Some("rediss" | "valkeys"));

        let files = options.tls_files()?;
        if !uses_tls && files.is_some() {
            return Err(Error::invalid("certificates need the scheme rediss://"));
        }
        let tls = uses_tls.then(|| TlsRegistration::new(&files.unwrap_or_default())).transpose()?;

        let path = url.path();
        let (service, path) = match path.split_once('/').unwrap_or((&path, "")) {
            _ if !url.scheme().ends_with("+sentinel") => (None, &*path),
            ("", _) => return Err(Error::invalid("name the primary, as in redis+sentinel://host:26379/mymaster")),
            (service, database) => (Some(service.to_owned()), database),
        };
        let mut sentinel_login = RedisConnectionInfo::default().set_skip_set_lib_name();
        if let Some(user) = options.text("sentinel_user") {
            sentinel_login = sentinel_login.set_username(user);
        }
        if let Ok(password) = env::var("REDIS_SENTINEL_PASSWORD") {
            sentinel_login = sentinel_login.set_password(password);
        }

        let database = Some(path).filter(|path| !path.is_empty()).map_or(Ok(0), |path| path.parse());
        let database = database.map_err(|_| Error::invalid("the path of a Redis URL is a database number"))?;
        let mut login = RedisConnectionInfo::default().set_db(database).set_skip_set_lib_name();
        if let Some(user) = url.user() {
            login = login.set_username(user);
        }
        if let Some(password) = url.password().or_else(|| env::var("REDIS_PASSWORD").ok()).filter(|p| !p.is_empty()) {
            login = login.set_password(password);
        }

        let listed = env::var("REDIS_CLUSTER_NODES").ok().filter(|_| is_cluster && url.host().is_none());
        let seeds =
            url.addresses(options.text("nodes").or(listed.as_deref()), if service.is_some() { 26_379 } else { 6379 })?;
        if seeds.len() > 1 && !is_cluster && service.is_none() {
            return Err(Error::invalid("several nodes need the scheme redis+cluster:// or redis+sentinel://"));
        }
        Ok(Self {
            seeds,
            is_cluster,
            service,
            sentinel_login,
            tls,
            allow_eviction: options.parse("allow_eviction")?.unwrap_or(false),
            replicas: options.parse("replicas")?,
            login,
        })
    }

    pub(crate) fn node(&self, address: &HostAndPort) -> RedisResult<ConnectionInfo> {
        self.reach(address, &self.login)
    }

    pub(crate) fn sentinel(&self, address: &HostAndPort) -> RedisResult<ConnectionInfo> {
        self.reach(address, &self.sentinel_login)
    }

    fn reach(&self, address: &HostAndPort, login: &RedisConnectionInfo) -> RedisResult<ConnectionInfo> {
        let (host, port) = address.clone();
        let login = match &self.tls {
            Some(tls) => tls.mark(login.clone()),
            None => login.clone(),
        };
        Ok(ConnectionAddr::Tcp(host, port).into_connection_info()?.set_redis_settings(login))
    }
}

/// Leaves out the credentials.
impl fmt::Debug for RedisConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(&self.seeds).finish()
    }
}
