//! How far one partition has been read, and how far the stream says that it has been ingested.

use rdkafka::{Message, Offset};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::storage::KafkaMark;

#[derive(Clone, Copy, Debug)]
pub(super) struct PartitionCursor {
    /// The stream's mark when reading began. The messages read since can be published only while it is unchanged.
    pub stored: Option<KafkaMark>,
    /// The mark after the last message read. `None` before the first message of the log.
    pub read: Option<KafkaMark>,
    /// A message that is no later than the first unpublished one. If the log still has it unchanged, the topic was not
    /// recreated.
    pub anchor: Option<KafkaMark>,
    /// Whether it has caught up at least once.
    pub at_end: bool,
}

/// Why a partition cannot go on from its mark.
pub(super) enum Discontinuity {
    Dropped { next: i64, earliest: i64 },
    Recreated,
}

impl PartitionCursor {
    /// Continues from `mark` in a partition with these watermarks, and returns the offset to fetch from.
    pub(super) fn resume(
        mark: Option<KafkaMark>,
        (earliest, end): (i64, i64),
    ) -> Result<(Self, Offset), Discontinuity> {
        let offset = match mark {
            None => Offset::Beginning,
            Some(KafkaMark { next, .. }) if next > end => return Err(Discontinuity::Recreated),
            Some(KafkaMark { next, .. }) if next < earliest => return Err(Discontinuity::Dropped { next, earliest }),
            // Fetching the last message again shows whether this is still the same log.
            Some(KafkaMark { next, last, .. }) => Offset::Offset(if last >= earliest { last } else { next }),
        };
        Ok((Self { stored: mark, read: mark, anchor: mark, at_end: false }, offset))
    }

    /// Starts at the earliest offset, whatever the stream says.
    pub(super) fn restart(stored: Option<KafkaMark>) -> (Self, Offset) {
        (Self { stored, read: None, anchor: None, at_end: false }, Offset::Beginning)
    }

    pub(super) fn has_unpublished(&self) -> bool {
        self.read.is_some() && self.read != self.stored
    }

    /// Moves past `message`, and says whether it is new.
    #[inline]
    pub(super) fn advance(&mut self, message: &impl Message) -> Result<bool, Discontinuity> {
        let offset = message.offset();
        let time = message.timestamp().to_millis().unwrap_or_default();
        let hash = xxh3_64_with_seed(message.payload().unwrap_or_default(), time.cast_unsigned());
        match self.read {
            Some(mark) if offset == mark.last && hash != mark.last_hash => Err(Discontinuity::Recreated),
            Some(mark) if offset < mark.next => Ok(false),
            _ => {
                self.read = Some(KafkaMark { next: offset + 1, last: offset, last_hash: hash });
                self.anchor = self.anchor.or(self.read);
                Ok(true)
            }
        }
    }
}
