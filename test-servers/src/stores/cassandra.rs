//! Apache Cassandra, run from its Maven artifacts.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::database::Database;
use crate::tools::maven;
use crate::{Server, free_port};

/// The JDK's internal packages that Cassandra calls into.
const EXPORTS: &str = "java.base/jdk.internal.misc java.base/jdk.internal.ref java.base/jdk.internal.util \
    java.base/sun.nio.ch java.base/java.lang.ref java.management.rmi/com.sun.jmx.remote.internal.rmi \
    java.rmi/sun.rmi.registry java.rmi/sun.rmi.server java.sql/java.sql jdk.unsupported/sun.misc";
/// The packages that it reaches by reflection.
const OPENS: &str = "java.base/java.io java.base/java.nio java.base/java.math java.base/java.util \
    java.base/java.util.concurrent java.base/java.util.concurrent.atomic java.base/java.lang java.base/java.lang.module \
    java.base/java.lang.reflect java.base/sun.nio.ch java.base/jdk.internal.loader java.base/jdk.internal.ref \
    java.base/jdk.internal.reflect java.base/jdk.internal.math java.base/jdk.internal.module \
    java.base/jdk.internal.util.jar jdk.management/com.sun.management.internal";
/// System properties that keep the node in its folder, and spare it the wait for other nodes.
const PROPERTIES: &str = "cassandra-foreground=yes cassandra.storagedir=. cassandra.triggers_dir=. \
    cassandra.skip_wait_for_gossip_to_settle=0 cassandra.superuser_setup_delay_ms=0 \
    jdk.attach.allowAttachSelf=true io.netty.tryReflectionSetAccessible=true logback.configurationFile=logback.xml";
const LOGBACK: &str = r#"<configuration>
  <appender name="out" class="ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%level %logger{0} %msg%n</pattern></encoder>
  </appender>
  <root level="INFO"><appender-ref ref="out"/></root>
</configuration>"#;

/// What a test needs of a Cassandra node. The default is the node that is quickest to start and to write to.
#[derive(Debug, Default)]
pub struct CassandraOptions {
    /// Sync the commit log before acknowledging a write.
    pub durable: bool,
    /// Demand TLS, with this PEM file of a key and its certificate, and the login `cassandra:cassandra`.
    pub secure: Option<PathBuf>,
}

pub(super) fn url(port: u16) -> String {
    format!("cassandra://127.0.0.1:{port}/featwatch?")
}

/// One node of Apache Cassandra 5.
pub fn cassandra(options: &CassandraOptions) -> Result<Database> {
    let ring = Ring { nodes: 1, port: free_port()?, storage_port: free_port()? };
    let mut server = start(&ring, 1, options)?;
    server.wait_for_port(ring.port)?;
    server.wait_until(|server| options.secure.is_none() || server.log().contains("Created default superuser"))?;
    Ok(Database::single(server, ring.port, url))
}

/// Three durable nodes, on 127.0.0.1 to 127.0.0.3.
pub fn cassandra_cluster() -> Result<Database> {
    let ring = Ring { nodes: 3, port: free_port()?, storage_port: free_port()? };
    let options = CassandraOptions { durable: true, secure: None };
    let mut servers = (1..=ring.nodes).map(|node| start(&ring, node, &options)).collect::<Result<Vec<_>>>()?;
    for server in &mut servers {
        let is_ready = |log: String| log.contains("Startup complete") && log.matches("is now UP").count() >= 2;
        server.wait_until(|server| is_ready(server.log()))?;
    }
    let url_at = |port| format!("{}nodes=127.0.0.2:{port},127.0.0.3:{port}", url(port));
    Ok(Database { servers, ports: vec![ring.port; 3], url_at })
}

/// Nodes that differ in their loopback address, and so can all use the same ports.
struct Ring {
    nodes: u8,
    port: u16,
    storage_port: u16,
}

fn start(ring: &Ring, node: u8, options: &CassandraOptions) -> Result<Server> {
    let jars = maven(&["org.apache.cassandra:cassandra-all:5.0.9"])?;
    Server::start(|dir| {
        fs::write(dir.join("cassandra.yaml"), settings(ring, node, options))?;
        fs::write(dir.join("logback.xml"), LOGBACK)?;
        let mut java = Command::new("java");
        java.args(["-Xmx2g", "-Xmn400m", "-XX:+UseParallelGC"])
            .arg(format!("-javaagent:{}", jars.join("jamm-0.4.0.jar").display()))
            .args(EXPORTS.split(' ').map(|package| format!("--add-exports={package}=ALL-UNNAMED")))
            .args(OPENS.split(' ').map(|package| format!("--add-opens={package}=ALL-UNNAMED")))
            .args(PROPERTIES.split(' ').map(|property| format!("-D{property}")))
            .arg(format!("-Dcassandra.ring_delay_ms={}", if ring.nodes > 1 { 10_000 } else { 0 }))
            .arg(format!("-Dcassandra.unsafesystem={}", !options.durable))
            .arg(format!("-Dcassandra.config=file://{}", dir.join("cassandra.yaml").display()))
            .arg("-cp")
            .arg(jars.join("*"))
            .arg("org.apache.cassandra.service.CassandraDaemon");
        Ok(java)
    })
}

fn settings(&Ring { nodes, port, storage_port }: &Ring, node: u8, options: &CassandraOptions) -> String {
    let seeds = (1..=nodes).map(|seed| format!("127.0.0.{seed}:{storage_port}")).collect::<Vec<_>>().join(",");
    let sync = if options.durable { "batch" } else { "periodic\ncommitlog_sync_period: 10s" };
    let security = options.secure.as_ref().map(|pem| {
        format!(
            "authenticator: PasswordAuthenticator
authorizer: CassandraAuthorizer
client_encryption_options:
  enabled: true
  optional: false
  keystore: {pem:?}
  ssl_context_factory: {{class_name: org.apache.cassandra.security.PEMBasedSslContextFactory}}"
        )
    });
    // The timeouts are generous because the node shares its machine with the tests.
    format!(
        "partitioner: org.apache.cassandra.dht.Murmur3Partitioner
endpoint_snitch: SimpleSnitch
num_tokens: 1
auto_snapshot: false
initial_token: {node}000000000000000000
listen_address: 127.0.0.{node}
rpc_address: 127.0.0.{node}
storage_port: {storage_port}
native_transport_port: {port}
seed_provider:
  - class_name: org.apache.cassandra.locator.SimpleSeedProvider
    parameters: [{{seeds: '{seeds}'}}]
write_request_timeout: 10s
cas_contention_timeout: 10s
commitlog_sync: {sync}
{}",
        security.unwrap_or_default()
    )
}
