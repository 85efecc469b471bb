//! The state of one running ingest from Kafka.

use std::collections::BTreeMap;
use std::time::Instant;

use stats_core::Result;
use tokio::runtime::Handle;

use super::client::KafkaClient;
use super::cursor::PartitionCursor;
use super::messages::PendingMessages;
use super::registry::SchemaRegistry;
use super::source::KafkaSource;
use crate::cpu;
use crate::ingest::Ingest;
use crate::ingest::intake::Intake;
use crate::storage::{Generation, KafkaMark, StreamSnapshot};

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
        let intake = Intake::endless(&ingest, &source.to_string(), snapshot);
        let registry = SchemaRegistry::of(&source.settings, runtime.clone())?;
        let client = KafkaClient::connect(source, &group)?;
        tracing::debug!(source = %client.source, default_group = group, "connected to Kafka");
        let now = Instant::now();
        Ok(Self {
            ingest,
            runtime,
            generation,
            client,
            intake,
            pending: PendingMessages::new(registry),
            cursors: None,
            waiting: None,
            restarted: BTreeMap::new(),
            last_publication: now,
            last_message: now,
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

    pub(super) fn notify(&self, message: &str) {
        (self.ingest.options.notify)(message);
    }
}
