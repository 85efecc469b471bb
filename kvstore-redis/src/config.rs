use std::{env, fmt};

use kvstore_api::backend::StoreUrl;
use kvstore_api::{Error, Result};
use redis::{
    ClientTlsConfig, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, RedisConnectionInfo, TlsCertificates,
};

use crate::error::translate;

const OPTIONS: [&str; 5] = ["nodes", "allow_eviction", "ca_file", "cert_file", "key_file"];

pub(crate) struct Config {
    /// The server, or the seeds of a cluster; never empty.
    pub(crate) nodes: Vec<ConnectionInfo>,
    pub(crate) is_cluster: bool,
    pub(crate) tls: Option<TlsCertificates>,
    pub(crate) allow_eviction: bool,
}

impl Config {
    pub(crate) fn from_url(url: &StoreUrl) -> Result<Self> {
        let options = url.options(&OPTIONS)?;
        let is_cluster = url.scheme().ends_with("+cluster");
        let uses_tls = matches!(url.scheme().trim_end_matches("+cluster"), "rediss" | "valkeys");

        let (root_cert, cert, key) = (options.file("ca_file")?, options.file("cert_file")?, options.file("key_file")?);
        if !uses_tls && (root_cert.is_some() || cert.is_some()) {
            return Err(Error::invalid("certificates need the scheme rediss://"));
        }
        if cert.is_some() != key.is_some() {
            return Err(Error::invalid("cert_file and key_file go together"));
        }
        let client_tls = cert.zip(key).map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key });

        let database = Some(url.path()).filter(|path| !path.is_empty()).map_or(Ok(0), |path| path.parse());
        let database = database.map_err(|_| Error::invalid("the path of a Redis URL is a database number"))?;
        let mut login = RedisConnectionInfo::default().set_db(database).set_skip_set_lib_name();
        if let Some(user) = url.user() {
            login = login.set_username(user);
        }
        if let Some(password) = url.password().or_else(|| env::var("REDIS_PASSWORD").ok()).filter(|p| !p.is_empty()) {
            login = login.set_password(password);
        }

        let seeds = env::var("REDIS_CLUSTER_NODES").ok().filter(|_| is_cluster && url.host().is_none());
        let addresses = url.addresses(options.text("nodes").or(seeds.as_deref()), 6379)?;
        if addresses.len() > 1 && !is_cluster {
            return Err(Error::invalid("several nodes need the scheme redis+cluster://"));
        }
        let node = |(host, port)| {
            let address = match uses_tls {
                true => ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None },
                false => ConnectionAddr::Tcp(host, port),
            };
            Ok(address.into_connection_info().map_err(translate)?.set_redis_settings(login.clone()))
        };
        Ok(Self {
            nodes: addresses.into_iter().map(node).collect::<Result<_>>()?,
            is_cluster,
            tls: uses_tls.then_some(TlsCertificates { client_tls, root_cert }),
            allow_eviction: options.parse("allow_eviction")?.unwrap_or(false),
        })
    }
}

/// Leaves out the credentials.
impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.nodes.iter().map(|node| node.addr().to_string())).finish()
    }
}
