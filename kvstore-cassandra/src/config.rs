//! The settings of a `cassandra://` URL, and opening a session with them.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fmt};

use kvstore_api::backend::StoreUrl;
use kvstore_api::{Error, Result};
use scylla::client::execution_profile::ExecutionProfile;
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use scylla::policies::retry::FallthroughRetryPolicy;
use scylla::policies::timestamp_generator::MonotonicTimestampGenerator;
use scylla::statement::{Consistency, SerialConsistency};

use crate::error::translate;
use crate::tls;

const OPTIONS: [&str; 9] =
    ["service", "nodes", "consistency", "datacenter", "replication_factor", "tls", "ca_file", "cert_file", "key_file"];
/// How soon a stalled connection is noticed and replaced.
const KEEPALIVE: Duration = Duration::from_secs(5);

pub(crate) struct CassandraConfig {
    pub(crate) keyspace: String,
    /// Whether it is Amazon Keyspaces, which speaks the same protocol under narrower rules.
    pub(crate) is_keyspaces: bool,
    pub(crate) consistency: Consistency,
    pub(crate) replication_factor: Option<NonZeroUsize>,
    datacenter: Option<String>,
    table: String,
    builder: SessionBuilder,
}

impl CassandraConfig {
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
        let is_keyspaces = match options.text("service").map(str::to_lowercase).as_deref() {
            None => url.host().is_some_and(|host| is_keyspaces_endpoint(&host)),
            Some("keyspaces") => true,
            Some("cassandra") => false,
            Some(_) => return Err(Error::invalid("service is cassandra or keyspaces")),
        };
        let (consistency, serial) = match options.text("consistency").map(str::to_lowercase).as_deref() {
            None | Some("local_quorum") if is_keyspaces => (Consistency::LocalQuorum, SerialConsistency::LocalSerial),
            Some(_) if is_keyspaces => return Err(Error::invalid("Amazon Keyspaces takes only local_quorum")),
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
        let nodes = url.addresses(options.text("nodes"), 9042)?;
        let files = options.tls_files()?;
        let tls = match (options.parse("tls")?.or(is_keyspaces.then_some(true)), files) {
            (Some(false), Some(_)) => return Err(Error::invalid("certificates do not go with tls=false")),
            (Some(false) | None, None) => None,
            (_, files) => Some(tls::client(files.unwrap_or_default(), nodes.iter().map(|(host, _)| &**host))?),
        };
        let address = |(host, port): (String, u16)| match host.contains(':') {
            true => format!("[{host}]:{port}"),
            false => format!("{host}:{port}"),
        };
        let mut builder = SessionBuilder::new()
            .known_nodes(nodes.into_iter().map(address))
            .default_execution_profile_handle(profile.build().into_handle())
            // On equal write times Cassandra picks by value, so this client's must never repeat.
            .timestamp_generator(Arc::new(MonotonicTimestampGenerator::new().without_warnings()))
            .keyspaces_to_fetch([&keyspace])
            .fetch_schema_metadata(false)
            .keepalive_interval(KEEPALIVE)
            .keepalive_timeout(2 * KEEPALIVE)
            .tls_context(tls);
        let datacenter = options.text("datacenter").map(str::to_owned);
        if let Some(datacenter) = &datacenter {
            builder = builder.prefer_datacenter(datacenter.clone());
        }
        if let Some(user) = url.user().or_else(|| env::var("CASSANDRA_USERNAME").ok()) {
            let password = url.password().or_else(|| env::var("CASSANDRA_PASSWORD").ok());
            builder = builder.user(user, password.unwrap_or_default());
        }
        let replication_factor = options.parse("replication_factor")?;
        Ok(Self {
            keyspace,
            is_keyspaces,
            consistency,
            replication_factor,
            datacenter,
            table: table.to_owned(),
            builder,
        })
    }

    pub(crate) async fn open_session(&self) -> Result<Arc<Session>> {
        let session = self.builder.build().await.map_err(translate)?;
        let known = datacenters(&session);
        if let Some(unknown) = self.datacenter.as_ref().filter(|name| !known.contains_key(*name)) {
            let known = known.into_keys().collect::<Vec<_>>().join(", ");
            return Err(Error::invalid(format!("the cluster has no datacenter {unknown:?}, only {known}")));
        }
        Ok(Arc::new(session))
    }

    /// The quoted name of one of the three tables.
    pub(crate) fn table(&self, suffix: &str) -> String {
        format!(r#""{}"."{}_{suffix}""#, self.keyspace, self.table)
    }
}

/// Such as `cassandra.eu-west-1.amazonaws.com`, or the name of a VPC endpoint for it.
fn is_keyspaces_endpoint(host: &str) -> bool {
    let is_amazons = [".amazonaws.com", ".amazonaws.com.cn", ".api.aws"].iter().any(|domain| host.ends_with(domain));
    is_amazons && host.split('.').any(|label| matches!(label, "cassandra" | "cassandra-fips"))
}

/// The number of nodes in each datacenter.
pub(crate) fn datacenters(session: &Session) -> BTreeMap<String, usize> {
    let mut sizes = BTreeMap::new();
    for name in session.get_cluster_state().get_nodes_info().iter().filter_map(|node| node.datacenter.clone()) {
        *sizes.entry(name).or_default() += 1;
    }
    sizes
}

/// Leaves out the credentials.
impl fmt::Debug for CassandraConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CassandraConfig")
            .field("keyspace", &self.keyspace)
            .field("table", &self.table)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amazon_keyspaces_is_known_by_its_host_or_by_the_option() {
        let consistency = |url| CassandraConfig::from_url(&StoreUrl::parse(url).unwrap(), "t").map(|it| it.consistency);
        assert_eq!(
            consistency("cassandra://cassandra.eu-west-1.amazonaws.com:9142/k?tls=false"),
            Ok(Consistency::LocalQuorum)
        );
        assert_eq!(consistency("cassandra://proxy/k?service=keyspaces&tls=false"), Ok(Consistency::LocalQuorum));
        assert_eq!(consistency("cassandra://ec2-1-2-3-4.compute.amazonaws.com/k"), Ok(Consistency::Quorum));
        assert!(consistency("cassandra://proxy/k?service=keyspaces&consistency=quorum").is_err());
    }
}
