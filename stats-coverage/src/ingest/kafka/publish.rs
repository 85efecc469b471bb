//! Publishing the records that have been read, together with their offsets.

use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::{Offset, TopicPartitionList};
use stats_core::{Error, ErrorKind, Hint};

use super::cursor::Discontinuity;
use super::failure::StepResult;
use super::messages::NO_REGISTRY;
use super::session::KafkaSession;
use crate::storage::StreamSnapshot;

/// So many malformed messages without a good one mean that the topic is in a form that the ingest cannot read.
const MALFORMED_IN_A_ROW: u64 = 100;

/// A store that is written only now and then confirms its time this much later.
const USUAL_DOUBT: i64 = 14 * kvstore_api::DAY_MILLIS;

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
        if self.holds_only_malformed() {
            // Their offsets wait for a good record, which shows that the topic as a whole can be read.
            return if self.intake.tally.malformed < MALFORMED_IN_A_ROW {
                Ok(true)
            } else {
                Err(self.all_malformed().into())
            };
        }
        self.refuse_wrong_clock()?;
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
        let busy = self.intake.writer.hours();
        if !moved.is_empty() {
            match self.runtime.block_on(self.intake.writer.publish(self.ingest.options.keep_millis, advance)) {
                Err(error) if error.kind() == ErrorKind::Conflict => {
                    tracing::debug!(source = %self.client.source, %error, "discarding what was read since the last publication");
                    self.discard();
                    return Ok(false);
                }
                result => result?,
            }
            self.intake.note_published(&mut self.ingest.report);
        }
        self.runtime.block_on(self.intake.tidy(&busy))?;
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

    /// Under a clock that is far ahead, every message seems too old. The offsets must not move past them.
    fn refuse_wrong_clock(&mut self) -> StepResult {
        let outside = std::mem::take(&mut self.intake.outside);
        let Some(newest) = outside.last().filter(|_| self.intake.tally.records == 0 && !self.ingest.options.skip_bad)
        else {
            return Ok(());
        };
        let store = &self.ingest.stream.store;
        let doubt = store.now_millis() - self.runtime.block_on(store.confirmed_millis()).map_err(Error::from)?;
        if doubt > USUAL_DOUBT && newest.saturating_add(doubt) >= *self.intake.rules.window.start() {
            let problem = format!(
                "every new message of {} is too old by this machine's clock, which is far ahead of the store's last \
                 known time, so its offsets stay as they are",
                self.client.source
            );
            return Err(Error::invalid(problem).with_hint(Hint::SkipMessages).into());
        }
        Ok(())
    }

    /// Whether all that is unpublished is malformed, and the user has not asked to skip that.
    pub(super) fn holds_only_malformed(&self) -> bool {
        let tally = &self.intake.tally;
        tally.malformed > 0 && tally.records + tally.outside_retention == 0 && !self.ingest.options.skip_bad
    }

    pub(super) fn all_malformed(&self) -> Error {
        let source = &self.client.source;
        let first =
            self.intake.first_reject.as_ref().map(|first| format!("; the first is {}: {}", first.place, first.reason));
        let problem = format!("every new message of {source} is malformed, so its offsets stay as they are");
        let has_bad_labels = self.intake.remedies().contains(&Hint::DefineLabels);
        let remedy = match &self.intake.first_reject {
            Some(first) if first.reason == NO_REGISTRY => Hint::GiveSchemaRegistry,
            _ if has_bad_labels => Hint::DefineLabels,
            _ => Hint::SkipMessages,
        };
        Error::invalid(problem + &first.unwrap_or_default()).with_hint(remedy)
    }

    /// Forgets all that is unpublished.
    pub(super) fn discard(&mut self) {
        self.pending.clear();
        self.runtime.block_on(self.intake.discard());
    }
}
