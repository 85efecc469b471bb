//! The state of one running ingest from Kafka.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use stats_core::{Error, Result};
use tokio::runtime::Handle;

use super::client::KafkaClient;
use super::cursor::PartitionCursor;
use super::messages::PendingMessages;
use super::source::KafkaSource;
use crate::cpu;
use crate::ingest::Ingest;
use crate::ingest::intake::Intake;
use crate::storage::{Generation, KafkaMark, StreamSnapshot};

/// How often an outage is reported. While no broker answers, librdkafka has some twenty failures a second.
const REPORT_EVERY: Duration = Duration::from_secs(30);

/// It lives on a thread of its own, because the Kafka client blocks.
pub(super) struct KafkaSession {
    pub ingest: Ingest,
    pub runtime: Handle,
    pub generation: Generation,
    pub client: KafkaClient,
    pub intake: Intake,
    pub pending: PendingMessages,
    /// By partition. `None` while nothing is being fetched.
    pub cursors: Option<BTreeMap<i32, PartitionCursor>>,
    /// The partitions that the group has given to this ingester, until they are being fetched.
    pub waiting: Option<Vec<i32>>,
    /// Partitions that start again at their earliest offset, for as long as the stream has this mark for them.
    pub restarted: BTreeMap<i32, Option<KafkaMark>>,
    pub last_publication: Instant,
    pub last_message: Instant,
    next_report: Instant,
}

impl KafkaSession {
    pub(super) fn start(
        ingest: Ingest,
        source: KafkaSource,
        snapshot: &StreamSnapshot,
        runtime: Handle,
    ) -> Result<Self> {
        let generation = snapshot.root.generation;
        // With the generation in its name, streams of one name in two stores do not share out the partitions.
        let group = format!("featwatch-{}-{:016x}", ingest.stream.name(), generation.0);
        let intake = Intake::endless(&ingest.stream, &ingest.options, &source.to_string(), snapshot);
        let client = KafkaClient::connect(source, &group)?;
        tracing::debug!(source = %client.source, default_group = group, "connected to Kafka");
        let now = Instant::now();
        Ok(Self {
            ingest,
            runtime,
            generation,
            client,
            intake,
            pending: PendingMessages::default(),
            cursors: None,
            waiting: None,
            restarted: BTreeMap::new(),
            last_publication: now,
            last_message: now,
            next_report: now,
        })
    }

    /// Starts parsing the messages read so far, and waits until a worker is free for the next ones.
    pub(super) fn parse_piece(&mut self) -> Result<()> {
        self.pending.start_parsing(&self.runtime, self.intake.rules.clone());
        self.take_parsed(cpu::workers())
    }

    /// Takes in parsed pieces until at most `leave` are still being parsed.
    pub(super) fn take_parsed(&mut self, leave: usize) -> Result<()> {
        while let Some(job) = self.pending.oldest_beyond(leave) {
            self.runtime.block_on(self.intake.take(job))?;
        }
        Ok(())
    }

    pub(super) fn report_outage(&mut self, error: &Error) {
        if Instant::now() >= self.next_report {
            self.next_report = Instant::now() + REPORT_EVERY;
            tracing::warn!(%error, "the ingest from Kafka waits for an outage to end");
            self.notify(&format!("{error}; trying again"));
        }
    }

    pub(super) fn notify(&self, message: &str) {
        (self.ingest.options.notify)(message);
    }
}
