//! The settings of a `postgresql://` URL.

use std::time::Duration;
use std::{env, fmt, process};

use kvstore_api::backend::StoreUrl;
use kvstore_api::{Error, Result};
use tokio_postgres::Config;
use tokio_postgres::config::{SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::tls;

const OPTIONS: [&str; 6] = ["sslmode", "schema", "nodes", "ca_file", "cert_file", "key_file"];
/// How long one server is waited for before the next is tried.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct PostgresConfig {
    pub(crate) connection: Config,
    pub(crate) tls: MakeRustlsConnect,
    /// In words, what protects the connection.
    pub(crate) security: &'static str,
    pub(crate) schema: Option<String>,
}

impl PostgresConfig {
    pub(crate) fn from_url(url: &StoreUrl) -> Result<Self> {
        let options = url.options(&OPTIONS)?;
        let mut connection = Config::new();
        // With the process's id in it, this is no name that a pooler would give to a session of its own.
        connection.application_name(format!("featwatch (process {})", process::id()));
        connection.connect_timeout(CONNECT_TIMEOUT);
        connection.keepalives_idle(Duration::from_secs(60));
        // A standby may be behind, and so would not show every acknowledged write.
        connection.target_session_attrs(TargetSessionAttrs::ReadWrite);
        for (host, port) in url.addresses(options.text("nodes"), 5432)? {
            connection.host(host).port(port);
        }
        if !url.path().is_empty() {
            connection.dbname(url.path());
        }
        if let Some(user) = url.user().or_else(|| env::var("PGUSER").ok()) {
            connection.user(user);
        }
        if let Some(password) = url.password().or_else(|| env::var("PGPASSWORD").ok()) {
            connection.password(password);
        }

        let files = options.tls_files()?;
        let has_authority = files.as_ref().is_some_and(|files| files.authority.is_some());
        let (mode, is_checked, security) = match options.text("sslmode").map(str::to_lowercase).as_deref() {
            Some("disable") if files.is_some() => {
                return Err(Error::invalid("certificates do not go with sslmode=disable"));
            }
            Some("disable") => (SslMode::Disable, false, "off"),
            None | Some("prefer") if files.is_none() => (SslMode::Prefer, false, "if the server offers it, unverified"),
            None | Some("prefer" | "require") if !has_authority => (SslMode::Require, false, "required, unverified"),
            None | Some("prefer" | "require" | "verify-ca" | "verify-full") => (SslMode::Require, true, "verified"),
            Some(_) => return Err(Error::invalid("sslmode is disable, prefer, require or verify-full")),
        };
        connection.ssl_mode(mode);
        let tls = tls::client(&files.unwrap_or_default(), is_checked)?;
        Ok(Self { connection, tls, security, schema: options.text("schema").map(str::to_owned) })
    }
}

/// Leaves out the credentials.
impl fmt::Debug for PostgresConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.connection.get_hosts()).finish()
    }
}
