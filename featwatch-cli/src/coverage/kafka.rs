//! The options of an ingest from Kafka.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use clap::Args;
use featwatch::coverage::KafkaSource;

#[derive(Args)]
#[command(next_help_heading = "Kafka options")]
pub(super) struct KafkaArgs {
    /// A file of librdkafka settings, one KEY=VALUE a line; the place for SASL and TLS secrets
    #[arg(long, value_name = "FILE")]
    kafka_config: Option<PathBuf>,
    /// One librdkafka setting, such as security.protocol=SASL_SSL
    #[arg(long, value_name = "KEY=VALUE")]
    kafka_option: Vec<String>,
    /// The schema registry that Avro messages name their schemas in; its login goes into --kafka-config
    #[arg(long, value_name = "URL")]
    schema_registry: Option<String>,
    /// The consumer group [default: one shared by all ingesters of this stream and store]
    #[arg(long, value_name = "NAME")]
    group: Option<String>,
    /// Stop at the end of the topic instead of waiting for more
    #[arg(long)]
    until_end: bool,
    /// If Kafka has dropped unread messages, or the topic was recreated, go on from the earliest offset
    #[arg(long)]
    accept_loss: bool,
}

impl KafkaArgs {
    pub(super) fn source(&self, url: &str) -> Result<KafkaSource> {
        // Errors never repeat a setting, which may be a secret.
        let setting = |text: &str| text.split_once('=').map(|(key, value)| (key.trim().into(), value.trim().into()));
        let mut source = KafkaSource::parse(url)?;
        if let Some(path) = &self.kafka_config {
            let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
            let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
            for (number, line) in lines.filter(|(_, line)| !line.is_empty() && !line.starts_with(['#', '!'])) {
                let problem = || format!("{}, line {number}: expected KEY=VALUE", path.display());
                source.settings.push(setting(line).with_context(problem)?);
            }
        }
        for option in &self.kafka_option {
            source.settings.push(setting(option).context("--kafka-option takes KEY=VALUE")?);
        }
        source.settings.extend(self.group.iter().map(|group| ("group.id".into(), group.clone())));
        source.settings.extend(self.schema_registry.iter().map(|url| ("schema.registry.url".into(), url.clone())));
        source.until_end = self.until_end;
        source.accept_loss = self.accept_loss;
        Ok(source)
    }
}

/// Leaves out the settings, which may hold secrets.
impl fmt::Debug for KafkaArgs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KafkaArgs").finish_non_exhaustive()
    }
}
