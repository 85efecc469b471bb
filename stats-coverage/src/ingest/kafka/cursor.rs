//! Where one partition is being read, against where the stream says it is.

use rdkafka::{Message, Offset};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::storage::KafkaMark;

#[derive(Clone, Copy, Debug)]
pub(super) struct Cursor {
    /// What the stream must still say for the messages read since to be published.
    pub stored: Option<KafkaMark>,
    /// `None` at the earliest offset.
    pub read: Option<KafkaMark>,
    /// A message from before all that is unpublished. While the log still has it, it is the same log.
    pub anchor: Option<KafkaMark>,
    /// Whether it has caught up at least once.
    pub at_end: bool,
}

/// Why a partition cannot go on from its mark.
pub(super) enum Break {
    Dropped { next: i64, earliest: i64 },
    Recreated,
}

impl Cursor {
    /// Continues from `mark` in a partition with these watermarks, and returns the offset to fetch from.
    pub(super) fn resume(mark: Option<KafkaMark>, (earliest, end): (i64, i64)) -> Result<(Self, Offset), Break> {
        let offset = match mark {
            None => Offset::Beginning,
            Some(KafkaMark { next, .. }) if next > end => return Err(Break::Recreated),
            Some(KafkaMark { next, .. }) if next < earliest => return Err(Break::Dropped { next, earliest }),
            // Fetching the last message again shows whether this is still the same log.
            Some(KafkaMark { next, last, .. }) => Offset::Offset(if last >= earliest { last } else { next }),
        };
        Ok((Self { stored: mark, read: mark, anchor: mark, at_end: false }, offset))
    }

    /// Starts at the earliest offset, whatever the stream says.
    pub(super) fn restart(stored: Option<KafkaMark>) -> (Self, Offset) {
        (Self { stored, read: None, anchor: None, at_end: false }, Offset::Beginning)
    }

    pub(super) fn has_news(&self) -> bool {
        self.read.is_some() && self.read != self.stored
    }

    /// Moves past `message`, and says whether it is new.
    #[inline]
    pub(super) fn advance(&mut self, message: &impl Message) -> Result<bool, Break> {
        let (offset, time) = (message.offset(), message.timestamp().to_millis().unwrap_or_default());
        let hash = xxh3_64_with_seed(message.payload().unwrap_or_default(), time.cast_unsigned());
        match self.read {
            Some(mark) if offset == mark.last && hash != mark.last_hash => Err(Break::Recreated),
            Some(mark) if offset < mark.next => Ok(false),
            _ => {
                self.read = Some(KafkaMark { next: offset + 1, last: offset, last_hash: hash });
                self.anchor = self.anchor.or(self.read);
                Ok(true)
            }
        }
    }
}
