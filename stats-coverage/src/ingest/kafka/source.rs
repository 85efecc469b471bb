//! A Kafka topic and the client's settings.

use std::fmt;

use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;
use stats_core::{Error, Result};

use super::registry;

/// Settings that exactly-once delivery depends on.
const FIXED: [(&str, &str); 6] = [
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("enable.partition.eof", "true"),
    ("auto.offset.reset", "error"),
    ("group.protocol", "classic"),
    ("partition.assignment.strategy", "range,roundrobin"),
];

/// Settings that users may change.
const DEFAULTS: [(&str, &str); 7] = [
    ("client.id", "featwatch"),
    // librdkafka leaves both off. A damaged batch would be counted, and a firewall may drop an idle connection.
    ("check.crcs", "true"),
    ("socket.keepalive.enable", "true"),
    // With librdkafka's one second, a consumer that is catching up spends most of its time waiting.
    ("fetch.queue.backoff.ms", "5"),
    ("max.partition.fetch.bytes", "4194304"),
    ("fetch.wait.max.ms", "100"),
    ("session.timeout.ms", "20000"),
];

/// A Kafka topic whose messages are JSON or Avro records.
#[derive(Clone)]
pub struct KafkaSource {
    pub(super) brokers: String,
    pub(super) topic: String,
    /// librdkafka's settings, such as `security.protocol`, `sasl.*`, `ssl.*` and `group.id`.
    /// The default group is the same for all ingesters of one stream in one store. Avro needs `schema.registry.url`,
    /// perhaps with `basic.auth.user.info` and `schema.registry.ssl.ca.location`.
    pub settings: Vec<(String, String)>,
    /// Stop on reaching the end of the topic, rather than wait for more.
    pub until_end: bool,
    /// Where Kafka has dropped unread messages, or the topic was recreated, go on from the earliest offset.
    pub accept_loss: bool,
}

impl KafkaSource {
    /// Parses `kafka://host:port/topic`. Several brokers are separated by commas.
    pub fn parse(url: &str) -> Result<Self> {
        let is_topic = |topic: &str| topic.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
        match url.strip_prefix("kafka://").and_then(|rest| rest.split_once('/')) {
            Some((brokers, topic))
                if !brokers.is_empty() && !brokers.contains('@') && !topic.is_empty() && is_topic(topic) =>
            {
                let brokers = brokers.to_owned();
                let topic = topic.to_owned();
                Ok(Self { brokers, topic, settings: Vec::new(), until_end: false, accept_loss: false })
            }
            // The URL is not repeated, since it may hold a password.
            _ => Err(Error::invalid(
                "a Kafka source is kafka://host:port/topic; credentials and other settings are given separately",
            )),
        }
    }

    pub(super) fn config(&self, default_group: &str) -> Result<ClientConfig> {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.brokers).set("group.id", default_group);
        for (key, value) in DEFAULTS.into_iter().chain(FIXED) {
            config.set(key, value);
        }
        for (key, value) in self.settings.iter().filter(|(key, _)| registry::setting_name(key).is_none()) {
            if FIXED.iter().any(|(fixed, _)| key.strip_prefix("topic.").unwrap_or(key) == *fixed) {
                return Err(Error::invalid(format!(
                    "the Kafka setting {key} is fixed, to keep ingestion exactly-once"
                )));
            }
            config.set(key, value);
        }
        Ok(config)
    }
}

/// Explains why a client could not be made, without the setting's value, which may be a secret.
pub(super) fn bad_settings(error: KafkaError) -> Error {
    Error::invalid(match error {
        KafkaError::ClientConfig(_, problem, key, value) if !value.is_empty() => {
            format!("bad Kafka setting {key}: {}", problem.replace(&format!("\"{value}\""), "(hidden)"))
        }
        other => format!("bad Kafka settings: {other}"),
    })
}

impl fmt::Display for KafkaSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kafka://{}/{}", self.brokers, self.topic)
    }
}

/// Leaves out the settings, which may hold secrets.
impl fmt::Debug for KafkaSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "KafkaSource({self})")
    }
}
