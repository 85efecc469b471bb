//! TLS to a server, set up here rather than by the driver.
//!
//! The driver cannot be given a crypto provider. Its own TLS installs one for the whole process, or panics if the host
//! has compiled in two. So the driver is told that every address is plain TCP, and gets a finished stream.
//!
//! The cluster client opens connections through a function that has no context but the login settings. To find its
//! way there, a configuration is registered under a random name, which travels as the library name. That name is never
//! sent to a server.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use kvstore_api::Result;
use kvstore_api::backend::TlsFiles;
use parking_lot::Mutex;
use redis::RedisConnectionInfo;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::pki_types::ServerName;
use uuid::Uuid;

static REGISTERED: Mutex<BTreeMap<String, TlsConnector>> = Mutex::new(BTreeMap::new());

/// Keeps a TLS configuration registered until it is dropped.
pub(crate) struct TlsRegistration {
    name: String,
}

impl TlsRegistration {
    pub(crate) fn new(files: &TlsFiles) -> Result<Self> {
        let config = files.client_config(files.server_verifier()?)?;
        let name = Uuid::new_v4().to_string();
        REGISTERED.lock().insert(name.clone(), Arc::new(config).into());
        Ok(Self { name })
    }

    /// The same login, marked so that its connections use this configuration.
    pub(crate) fn mark(&self, login: RedisConnectionInfo) -> RedisConnectionInfo {
        login.set_lib_name(&self.name, "").set_skip_set_lib_name()
    }
}

impl Drop for TlsRegistration {
    fn drop(&mut self) {
        REGISTERED.lock().remove(&self.name);
    }
}

/// Whether the connections of `login` must use TLS.
pub(crate) fn is_marked(login: &RedisConnectionInfo) -> bool {
    login.lib_name().is_some()
}

/// Opens a stream with the configuration that `login` is marked with.
pub(crate) async fn connect(login: &RedisConnectionInfo, host: &str, port: u16) -> io::Result<TlsStream<TcpStream>> {
    let connector = login.lib_name().and_then(|name| REGISTERED.lock().get(name).cloned());
    let connector = connector.ok_or_else(|| io::Error::other("the store has been closed"))?;
    let server = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
    let stream = TcpStream::connect((host, port)).await?;
    stream.set_nodelay(true)?;
    connector.connect(server, stream).await
}
