//! The connection to Kafka: a member of the consumer group that leaves it to the session where each partition starts.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, TopicPartitionList};
use stats_core::{Error, ErrorKind, Result};

use super::KafkaSource;
use super::cursor::{Discontinuity, PartitionCursor};
use super::failure::{StepFailure, StepResult};
use super::source::bad_settings;
use crate::storage::KafkaMark;

const TIMEOUT: Duration = Duration::from_secs(15);

/// What the group has decided.
#[derive(Debug)]
pub(super) enum Rebalance {
    Revoked,
    Assigned(Vec<i32>),
}

#[derive(Default)]
pub(super) struct Callbacks {
    rebalance: Mutex<Option<Rebalance>>,
    last_failure: Mutex<String>,
}

impl ClientContext for Callbacks {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        if facility == "FAIL" {
            *self.last_failure.lock() = message.to_owned();
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        // These two say less than the failure before them.
        if !matches!(
            error.rdkafka_error_code(),
            Some(RDKafkaErrorCode::AllBrokersDown | RDKafkaErrorCode::PartitionEOF)
        ) {
            *self.last_failure.lock() = reason.to_owned();
        }
    }
}

impl ConsumerContext for Callbacks {
    /// Completes the rebalance with nothing to fetch. The session then assigns the partitions at the stream's own
    /// offsets.
    fn rebalance(&self, consumer: &BaseConsumer<Self>, event: RDKafkaRespErr, partitions: &mut TopicPartitionList) {
        // These fail only for a client that has failed for good, which the next poll reports.
        *self.rebalance.lock() = Some(if event == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS {
            consumer.assign(&TopicPartitionList::new()).ok();
            Rebalance::Assigned(partitions.elements().iter().map(|element| element.partition()).collect())
        } else {
            consumer.unassign().ok();
            Rebalance::Revoked
        });
    }
}

pub(super) struct KafkaClient {
    pub consumer: BaseConsumer<Callbacks>,
    /// A second consumer, outside the group. It looks up offsets and fetches single messages again.
    inspector: BaseConsumer<Callbacks>,
    pub source: KafkaSource,
    /// The cluster and topic, under which the stream keeps the offsets.
    pub key: String,
}

impl KafkaClient {
    pub(super) fn connect(source: KafkaSource, default_group: &str) -> Result<Self> {
        let mut config = source.config(default_group)?;
        let consumer = config.create_with_context(Callbacks::default()).map_err(bad_settings)?;
        config.set("queued.min.messages", "1").set("max.partition.fetch.bytes", "1024").remove("group.instance.id");
        let inspector = config.create_with_context(Callbacks::default()).map_err(bad_settings)?;
        let mut client = Self { consumer, inspector, source, key: String::new() };
        client.partitions()?;
        let cluster = client.consumer.client().fetch_cluster_id(TIMEOUT);
        let cluster = cluster.ok_or_else(|| client.unreachable("the broker gave no cluster id"))?;
        client.key = format!("{cluster}/{}", client.source.topic);
        client.consumer.subscribe(&[&client.source.topic]).map_err(|error| client.unreachable(error))?;
        Ok(client)
    }

    /// How many partitions the topic has. After a failure, fetching must start again from the stored offsets.
    pub(super) fn partitions(&self) -> StepResult<usize> {
        let metadata = self.consumer.fetch_metadata(Some(&self.source.topic), TIMEOUT).map_err(|error| {
            // Polling lets the callbacks see the causes, which wait in the queue among any messages.
            (0..20).for_each(|_| drop(self.consumer.poll(Duration::from_millis(5))));
            self.outage(error)
        })?;
        let topic = metadata.topics().first().ok_or_else(|| self.outage("the broker gave no metadata"))?;
        match topic.error().map(RDKafkaErrorCode::from) {
            None => Ok(topic.partitions().len()),
            Some(RDKafkaErrorCode::UnknownTopicOrPartition) => {
                Err(Error::invalid(format!("{}: the topic does not exist", self.source)).into())
            }
            Some(error @ RDKafkaErrorCode::TopicAuthorizationFailed) => Err(self.fatal(error)),
            Some(error) => Err(self.outage(error)),
        }
    }

    /// The earliest offset that a partition has, and the one that its next message will get.
    pub(super) fn watermarks(&self, partition: i32) -> StepResult<(i64, i64)> {
        self.inspector.fetch_watermarks(&self.source.topic, partition, TIMEOUT).or_else(|error| {
            self.partitions()?;
            Err(self.outage(error))
        })
    }

    /// Whether the topic has been recreated since `anchor` was read from this partition.
    ///
    /// Kafka does not tell a consumer that was paused meanwhile. It simply goes on at its old offset in the new log.
    pub(super) fn is_replaced(&self, partition: i32, anchor: KafkaMark) -> StepResult<bool> {
        let watermarks = match self.watermarks(partition) {
            // The topic is gone, so this is the last chance to publish what was read from it.
            Err(StepFailure::Final(error)) if error.kind() == ErrorKind::InvalidInput => return Ok(false),
            watermarks => watermarks?,
        };
        let (mut cursor, offset) = match PartitionCursor::resume(Some(anchor), watermarks) {
            Ok(resumed) => resumed,
            Err(cause) => return Ok(matches!(cause, Discontinuity::Recreated)),
        };
        let mut start = TopicPartitionList::new();
        let added = start.add_partition_offset(&self.source.topic, partition, offset);
        added.and_then(|()| self.inspector.assign(&start)).map_err(|error| self.fatal(error))?;
        let deadline = Instant::now() + TIMEOUT;
        let is_replaced = loop {
            match self.inspector.poll(deadline.saturating_duration_since(Instant::now())) {
                Some(Ok(message)) => break Ok(cursor.advance(&message).is_err()),
                Some(Err(KafkaError::PartitionEOF(_))) => break Ok(false),
                // Other errors are left over from outages that have passed.
                _ if Instant::now() < deadline => {}
                _ => break Err(self.outage(format_args!("partition {partition} does not answer"))),
            }
        };
        self.inspector.unassign().ok();
        is_replaced
    }

    /// Whether the last login broke off, as it does when a broker stops, rather than being refused.
    pub(super) fn login_broke_off(&self) -> bool {
        self.consumer.context().last_failure.lock().contains("Local: ")
    }

    pub(super) fn take_rebalance(&self) -> Option<Rebalance> {
        self.consumer.context().rebalance.lock().take()
    }

    fn outage(&self, cause: impl std::fmt::Display) -> StepFailure {
        StepFailure::Outage(self.unreachable(cause))
    }

    /// A failure of Kafka that waiting will not cure.
    pub(super) fn fatal(&self, cause: impl std::fmt::Display) -> StepFailure {
        StepFailure::Final(self.unreachable(cause))
    }

    pub(super) fn unreachable(&self, cause: impl std::fmt::Display) -> Error {
        let failure = self.consumer.context().last_failure.lock();
        let detail = if failure.is_empty() { String::new() } else { format!(" ({failure})") };
        Error::unavailable(format!("cannot read {}: {cause}{detail}", self.source))
    }
}
