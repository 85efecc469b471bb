//! Publishing the records that have been read, together with their offsets.

use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::{Offset, TopicPartitionList};
use stats_core::{Error, ErrorKind};

use super::cursor::Discontinuity;
use super::failure::StepResult;
use super::session::KafkaSession;
use crate::storage::StreamSnapshot;

impl KafkaSession {
    /// Publishes what has been read, and reads it again from the stored offsets if another ingester was first.
    pub(super) fn checkpoint(&mut self) -> StepResult {
        if !self.publish()? {
            self.rewind();
        }
        Ok(())
    }

    /// Returns false if what was read had to be discarded.
    pub(super) fn publish(&mut self) -> StepResult<bool> {
        self.parse_piece()?;
        self.take_parsed(0)?;
        let news = self.cursors.iter().flatten().filter(|(_, cursor)| cursor.has_unpublished());
        let anchors = news.filter_map(|(partition, cursor)| Some((*partition, cursor.stored, cursor.anchor?)));
        // A topic is recreated as a whole, so one partition speaks for all.
        if let Some((partition, stored, anchor)) = anchors.max_by_key(|(.., anchor)| anchor.last)
            && self.client.is_replaced(partition, anchor)?
        {
            self.discard();
            self.restart_or_fail(partition, stored, &Discontinuity::Recreated)?;
            return Ok(false);
        }
        let moved: Vec<_> = self.cursors.iter_mut().flatten().filter(|(_, cursor)| cursor.has_unpublished()).collect();
        let advance = |stream: &mut StreamSnapshot| {
            let marks = stream.root.offsets.entry(self.client.key.clone()).or_default();
            for (partition, cursor) in &moved {
                let before = cursor.read.and_then(|read| marks.insert(**partition, read));
                if before != cursor.stored || stream.root.generation != self.generation {
                    return Err(Error::conflict("another ingester has published these offsets"));
                }
            }
            Ok(())
        };
        match self.runtime.block_on(self.intake.checkpoint(&mut self.ingest.report, !moved.is_empty(), advance)) {
            Err(error) if error.kind() == ErrorKind::Conflict => {
                tracing::debug!(source = %self.client.source, %error, "discarding what was read since the last publication");
                return Ok(false);
            }
            result => result?,
        }
        let mut offsets = TopicPartitionList::new();
        for (partition, cursor) in moved {
            cursor.stored = cursor.read;
            cursor.anchor = cursor.read;
            let next = cursor.read.map_or(Offset::Invalid, |mark| Offset::Offset(mark.next));
            offsets.add_partition_offset(&self.client.source.topic, *partition, next).ok();
        }
        if offsets.count() > 0 {
            // Only for tools that watch the group's lag.
            self.client.consumer.commit(&offsets, CommitMode::Async).ok();
        }
        Ok(true)
    }

    /// Forgets all that is unpublished.
    pub(super) fn discard(&mut self) {
        self.pending.clear();
        self.runtime.block_on(self.intake.discard());
    }
}
