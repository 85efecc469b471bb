use std::sync::Arc;
use std::time::Duration;
use std::{env, fmt};

use kvstore_api::backend::{StoreUrl, UrlOptions};
use kvstore_api::{Error, Result};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use scylla::client::execution_profile::ExecutionProfile;
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use scylla::policies::retry::FallthroughRetryPolicy;
use scylla::policies::timestamp_generator::MonotonicTimestampGenerator;
use scylla::statement::{Consistency, SerialConsistency};

use crate::error::translate;

const OPTIONS: [&str; 8] =
    ["nodes", "consistency", "datacenter", "replication_factor", "tls", "ca_file", "cert_file", "key_file"];
/// How soon a stalled connection is noticed and replaced.
const KEEPALIVE: Duration = Duration::from_secs(5);

pub(crate) struct Config {
    pub(crate) keyspace: String,
    pub(crate) consistency: Consistency,
    pub(crate) replication_factor: Option<usize>,
    table: String,
    builder: SessionBuilder,
}

impl Config {
    pub(crate) fn from_url(url: &StoreUrl, table: &str) -> Result<Self> {
        let options = url.options(&OPTIONS)?;
        let keyspace = url.path();
        for (what, name) in [("keyspace", &*keyspace), ("table", table)] {
            if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
                return Err(Error::invalid(format!(
                    "the {what} must be letters, digits and underscores, as in cassandra://host:9042/keyspace"
                )));
            }
        }
        let (consistency, serial) = match options.text("consistency").map(str::to_lowercase).as_deref() {
            None | Some("quorum") => (Consistency::Quorum, SerialConsistency::Serial),
            Some("local_quorum") if options.text("datacenter").is_some() => {
                (Consistency::LocalQuorum, SerialConsistency::LocalSerial)
            }
            Some(_) => return Err(Error::invalid("consistency is quorum, or local_quorum together with datacenter")),
        };
        let profile = ExecutionProfile::builder()
            .consistency(consistency)
            .serial_consistency(Some(serial))
            .request_timeout(None)
            .retry_policy(Arc::new(FallthroughRetryPolicy::new()));
        let address = |(host, port): (String, u16)| match host.contains(':') {
            true => format!("[{host}]:{port}"),
            false => format!("{host}:{port}"),
        };
        let mut builder = SessionBuilder::new()
            .known_nodes(url.addresses(options.text("nodes"), 9042)?.into_iter().map(address))
            .default_execution_profile_handle(profile.build().into_handle())
            // On equal write times Cassandra picks by value, so this client's must never repeat.
            .timestamp_generator(Arc::new(MonotonicTimestampGenerator::new().without_warnings()))
            .keyspaces_to_fetch([&keyspace])
            .fetch_schema_metadata(false)
            .keepalive_interval(KEEPALIVE)
            .keepalive_timeout(2 * KEEPALIVE)
            .tls_context(tls(&options)?);
        if let Some(datacenter) = options.text("datacenter") {
            builder = builder.prefer_datacenter(datacenter.to_owned());
        }
        if let Some(user) = url.user().or_else(|| env::var("CASSANDRA_USERNAME").ok()) {
            let password = url.password().or_else(|| env::var("CASSANDRA_PASSWORD").ok());
            builder = builder.user(user, password.unwrap_or_default());
        }
        let replication_factor = options.parse("replication_factor")?;
        Ok(Self { keyspace, consistency, replication_factor, table: table.to_owned(), builder })
    }

    pub(crate) async fn open_session(&self) -> Result<Arc<Session>> {
        self.builder.build().await.map(Arc::new).map_err(translate)
    }

    /// The quoted name of one of the three tables.
    pub(crate) fn table(&self, suffix: &str) -> String {
        format!(r#""{}"."{}_{suffix}""#, self.keyspace, self.table)
    }
}

fn tls(options: &UrlOptions) -> Result<Option<Arc<ClientConfig>>> {
    let (authority, cert, key) = (options.file("ca_file")?, options.file("cert_file")?, options.file("key_file")?);
    if !options.parse("tls")?.unwrap_or(authority.is_some() || cert.is_some()) {
        return Ok(None);
    }
    let bad = |error: &dyn fmt::Display| Error::invalid(format!("bad TLS certificate or key: {error}"));
    let chain = |pem: &[u8]| CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().map_err(|e| bad(&e));
    let mut roots = RootCertStore::empty();
    let trusted = authority.map_or_else(|| Ok(rustls_native_certs::load_native_certs().certs), |pem| chain(&pem))?;
    if roots.add_parsable_certificates(trusted).0 == 0 {
        return Err(bad(&"no certificate authority was found; set ca_file to a PEM file"));
    }
    let builder = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().map_err(|e| bad(&e))?.with_root_certificates(roots);
    let config = match (cert, key) {
        (None, None) => builder.with_no_client_auth(),
        (Some(cert), Some(key)) => {
            let key = PrivateKeyDer::from_pem_slice(&key).map_err(|_| bad(&"key_file holds no PEM private key"))?;
            builder.with_client_auth_cert(chain(&cert)?, key).map_err(|e| bad(&e))?
        }
        _ => return Err(Error::invalid("cert_file and key_file go together")),
    };
    Ok(Some(Arc::new(config)))
}

/// Leaves out the credentials.
impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config").field("keyspace", &self.keyspace).field("table", &self.table).finish_non_exhaustive()
    }
}
