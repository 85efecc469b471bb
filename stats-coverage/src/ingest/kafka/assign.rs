//! Deciding from which offset each partition is fetched.

use std::collections::BTreeMap;

use rdkafka::TopicPartitionList;
use rdkafka::consumer::Consumer;
use stats_core::{Error, Hint, Result};

use super::cursor::{Discontinuity, PartitionCursor};
use super::failure::StepResult;
use super::session::KafkaSession;
use crate::storage::{KafkaMark, ReadSet};

impl KafkaSession {
    /// Stops fetching, to start again from the stored offsets. Nothing unpublished may be left.
    pub(super) fn rewind(&mut self) {
        if let Some(cursors) = self.cursors.take() {
            // It fails only for a client that has failed for good, which the next poll reports.
            self.client.consumer.assign(&TopicPartitionList::new()).ok();
            self.waiting = Some(cursors.into_keys().collect());
        }
    }

    /// Starts fetching `partitions` from their stored offsets.
    pub(super) fn assign(&mut self, partitions: Vec<i32>) -> StepResult {
        let mut root = self.runtime.block_on(self.ingest.stream.snapshot(ReadSet::NONE))?.root;
        if root.generation != self.generation {
            return Err(Error::conflict("the stream was deleted while it was being ingested").into());
        }
        let marks = root.offsets.remove(&self.client.key).unwrap_or_default();
        if let Some((vanished, mark)) = marks.range(self.client.partitions()? as i32..).next() {
            self.restart_or_fail(*vanished, Some(*mark), &Discontinuity::Recreated)?;
            let key = &self.client.key;
            let count = *vanished;
            self.runtime.block_on(self.ingest.stream.commit(ReadSet::NONE, |stream| {
                stream.root.offsets.entry(key.clone()).or_default().split_off(&count);
                Ok(())
            }))?;
        }
        let mut cursors = BTreeMap::new();
        let mut offsets = TopicPartitionList::new();
        for partition in partitions {
            let mark = marks.get(&partition).copied();
            let (cursor, offset) = match PartitionCursor::resume(mark, self.client.watermarks(partition)?) {
                _ if self.restarted.get(&partition) == Some(&mark) => PartitionCursor::restart(mark),
                Ok(resumed) => resumed,
                Err(cause) => self.restart_or_fail(partition, mark, &cause).map(|()| PartitionCursor::restart(mark))?,
            };
            tracing::debug!(source = %self.client.source, partition, ?offset, "fetching a partition");
            cursors.insert(partition, cursor);
            let added = offsets.add_partition_offset(&self.client.source.topic, partition, offset);
            added.map_err(|error| self.client.fatal(error))?;
        }
        self.client.consumer.assign(&offsets).map_err(|error| self.client.fatal(error))?;
        self.cursors = Some(cursors);
        self.waiting = None;
        Ok(())
    }

    /// Handles a partition that cannot go on from its mark. That is an error, unless the user accepts the loss. Then
    /// the partition starts again at its earliest offset.
    pub(super) fn restart_or_fail(
        &mut self,
        partition: i32,
        stored: Option<KafkaMark>,
        cause: &Discontinuity,
    ) -> Result<()> {
        let source = &self.client.source;
        let problem = match cause {
            Discontinuity::Dropped { next, earliest } => format!(
                "{source}: Kafka has dropped offsets {next} to {} of partition {partition} before they were ingested",
                earliest - 1
            ),
            Discontinuity::Recreated => {
                format!(
                    "{source}: partition {partition} is not the log that was ingested; the topic was recreated or truncated"
                )
            }
        };
        if !source.accept_loss {
            return Err(Error::invalid(problem).with_hint(Hint::AcceptLoss));
        }
        self.notify(&format!("{problem}; going on from the earliest offset"));
        self.restarted.insert(partition, stored);
        Ok(())
    }
}
