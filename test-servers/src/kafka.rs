//! An Apache Kafka broker.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::{Server, free_port, tools};

const ARTIFACTS: [&str; 2] = ["org.apache.kafka:kafka_2.13:4.1.0", "org.slf4j:slf4j-simple:1.7.36"];
const CLUSTER_ID: &str = "ZmVhdHdhdGNoLXRlc3RzIQ";
const STORE_PASSWORD: &str = "featwatch";

/// The user that the secure listener knows.
pub const USER: &str = "ingester";
/// That user's password.
pub const PASSWORD: &str = "kafka-test-password";

/// One process that is both broker and controller.
#[derive(Debug)]
pub struct Kafka {
    /// `host:port` without TLS or login.
    pub address: String,
    /// `host:port` with TLS, and SASL PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512.
    pub secure_address: String,
    /// The secure listener's self-signed certificate, as PEM.
    pub certificate: PathBuf,
    /// The process, for tests that stop it.
    pub server: Server,
}

impl Kafka {
    /// Installs Kafka if need be, and starts it with no topics.
    pub fn start() -> Result<Self> {
        let jars = tools::maven(&ARTIFACTS)?;
        let plain = free_port()?;
        let secure = free_port()?;
        let controller = free_port()?;
        let java = |main_class: &str| {
            let mut java = Command::new("java");
            java.args(["-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp"]).arg(jars.join("*"));
            java.arg(main_class);
            java
        };
        let mut server = Server::start(|dir| {
            make_certificate(dir)?;
            let settings = dir.join("server.properties");
            fs::write(&settings, properties(dir, plain, secure, controller))?;
            let users =
                [256, 512].map(|bits| format!("--add-scram=SCRAM-SHA-{bits}=[name={USER},password={PASSWORD}]"));
            let mut format = java("kafka.tools.StorageTool");
            tools::output(format.args(["format", "-t", CLUSTER_ID, "-c"]).arg(&settings).args(users))?;
            let mut broker = java("kafka.Kafka");
            broker.arg(settings);
            Ok(broker)
        })?;
        server.wait_until(|server| start_count(server) > 0)?;
        Ok(Self {
            address: format!("127.0.0.1:{plain}"),
            secure_address: format!("127.0.0.1:{secure}"),
            certificate: server.dir().join("broker.pem"),
            server,
        })
    }

    /// Kills the broker if it runs, and starts it again with its topics.
    pub fn restart(&mut self) -> Result<()> {
        let before = start_count(&self.server);
        self.server.restart()?;
        self.server.wait_until(|server| start_count(server) > before)
    }
}

/// How often the broker has finished starting.
fn start_count(server: &Server) -> usize {
    server.log().matches("Kafka Server started").count()
}

fn make_certificate(dir: &Path) -> Result<()> {
    let generate = ["-genkeypair", "-keyalg", "EC", "-dname", "CN=127.0.0.1", "-ext", "SAN=ip:127.0.0.1"];
    for action in [&generate[..], &["-exportcert", "-rfc", "-file", "broker.pem"]] {
        let store = ["-alias", "broker", "-keystore", "broker.p12", "-storepass", STORE_PASSWORD];
        tools::output(Command::new("keytool").args(action).args(store).current_dir(dir))?;
    }
    Ok(())
}

fn properties(dir: &Path, plain: u16, secure: u16, controller: u16) -> String {
    let dir = dir.display();
    let listeners = format!("PLAINTEXT://127.0.0.1:{plain},SASL_SSL://127.0.0.1:{secure}");
    let scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;";
    format!(
        "process.roles=broker,controller
         node.id=1
         controller.quorum.voters=1@127.0.0.1:{controller}
         controller.listener.names=CONTROLLER
         listeners={listeners},CONTROLLER://127.0.0.1:{controller}
         advertised.listeners={listeners}
         listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
         log.dirs={dir}/data
         auto.create.topics.enable=false
         offsets.topic.replication.factor=1
         offsets.topic.num.partitions=1
         transaction.state.log.replication.factor=1
         transaction.state.log.min.isr=1
         transaction.state.log.num.partitions=1
         group.initial.rebalance.delay.ms=0
         group.min.session.timeout.ms=1000
         ssl.keystore.type=PKCS12
         ssl.keystore.location={dir}/broker.p12
         ssl.keystore.password={STORE_PASSWORD}
         sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
         listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config={scram}
         listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config={scram}
         listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule \
         required user_{USER}=\"{PASSWORD}\";
"
    )
}
