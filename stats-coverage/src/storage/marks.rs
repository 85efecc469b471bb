//! What a stream remembers of each file that it has ingested.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use kvstore_api::HOUR_MILLIS;

use super::catalog::Root;
use super::objects;
use super::snapshot::StreamSnapshot;

/// Stands for a file for as long as it only grows or moves. Its low byte selects the list that has the file's mark.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct FileId(pub u64);

impl FileId {
    /// Owns the records of Kafka, of pipes, and of the files of format 1.
    pub(crate) const NOBODY: Self = Self(0);

    pub(crate) fn new(head: u64) -> Self {
        Self(objects::random().max(0x100) & !0xff | head & 0xff)
    }

    pub(crate) fn shard(self) -> u8 {
        self.0 as u8
    }
}

/// A file that has been ingested.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct FileMark {
    pub id: FileId,
    /// A hash of its first record, which stays the same when the file grows.
    pub head: u64,
    /// What has been ingested of it.
    pub prefix: Prefix,
    /// What had been ingested before it grew, oldest first.
    pub earlier: Vec<Prefix>,
    /// Hashes of its first 64, 128, ... 4096 bytes, which tell an edited or cut copy from a new file.
    pub opening: Vec<u32>,
    /// The hours that it has records in, even those that were too old to be stored.
    pub hours: Hours,
    /// The stream's revision when the mark was written. An hour that was born later lacks the file's records.
    pub revision: u64,
    /// `None` for standard input, Arrow batches and the files of format 1.
    pub place: Option<Place>,
    pub recipe: Recipe,
    /// Whether some of its records were left out, because other files have the same ones.
    pub is_copy: bool,
}

/// The start of a file, after decompression.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Prefix {
    pub len: u64,
    pub hash: u128,
}

/// Where a file was last seen.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Place {
    /// An absolute path, or a URL.
    pub location: String,
    /// Changes whenever the file is written. `None` if that could not be relied on.
    pub version: Option<u64>,
    /// A hash of the origin of the table that lists the file.
    pub table: Option<u64>,
    /// Whether an ingest has found it missing, and has kept its records.
    pub is_gone: bool,
}

/// What else than a file's bytes has decided its records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Recipe {
    /// A hash of the ingest's options.
    pub options: u64,
    /// One bit for each option that was not at its default.
    pub chosen: u8,
    /// A hash of what its folders or its table said about its records.
    pub context: u64,
    /// How many columns its table had.
    pub columns: u32,
}

/// A set of hours, by their starts.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Hours(pub Vec<RangeInclusive<i64>>);

impl Hours {
    /// Those that start within `window`, ascending.
    pub(crate) fn within(&self, window: &RangeInclusive<i64>) -> impl Iterator<Item = i64> {
        let first = window.start().saturating_add(HOUR_MILLIS - 1) / HOUR_MILLIS * HOUR_MILLIS;
        let cut = move |run: &RangeInclusive<i64>| first.max(*run.start())..=*run.end().min(window.end());
        self.0.iter().flat_map(move |run| cut(run).step_by(HOUR_MILLIS as usize))
    }

    pub(crate) fn last(&self) -> Option<i64> {
        self.0.last().map(|run| *run.end())
    }

    pub(crate) fn with(mut self, more: impl IntoIterator<Item = i64>) -> Self {
        self.0.extend(more.into_iter().map(|hour| hour..=hour));
        self.0.sort_by_key(|run| *run.start());
        self.0.dedup_by(|next, kept| {
            let is_joined = *next.start() <= kept.end().saturating_add(HOUR_MILLIS);
            if is_joined {
                *kept = *kept.start()..=*kept.end().max(next.end());
            }
            is_joined
        });
        self
    }

    pub(crate) fn without(self, gap: &RangeInclusive<i64>) -> Self {
        let sides = |run: RangeInclusive<i64>| {
            let before = *run.start()..=gap.start().saturating_sub(HOUR_MILLIS).min(*run.end());
            let after = gap.end().saturating_add(HOUR_MILLIS).max(*run.start())..=*run.end();
            [before, after]
        };
        Self(self.0.into_iter().flat_map(sides).filter(|run| !run.is_empty()).collect())
    }
}

impl FileMark {
    /// Format 1 noted neither where a file lay, nor which records it gave.
    pub(crate) fn is_of_format_1(&self) -> bool {
        self.id == FileId::NOBODY
    }

    pub(crate) fn shard(&self) -> u8 {
        self.head as u8
    }

    pub(crate) fn location(&self) -> Option<&str> {
        self.place.as_ref().map(|place| place.location.as_str())
    }

    pub(crate) fn table(&self) -> Option<u64> {
        self.place.as_ref()?.table
    }

    /// The hours in which the stream still has the file's records.
    pub(crate) fn held_hours(&self, root: &Root, window: &RangeInclusive<i64>) -> BTreeSet<i64> {
        self.hours.within(window).filter(|hour| self.is_held(*hour, root)).collect()
    }

    /// Whether the stream could keep some of the file's records, but lacks them. They were deleted or too old.
    pub(crate) fn has_missing_hours(&self, root: &Root, window: &RangeInclusive<i64>) -> bool {
        self.hours.within(window).any(|hour| !self.is_held(hour, root))
    }

    /// The hours of its records that have expired by this clock alone.
    pub(crate) fn doubtful_hours(&self, stream: &StreamSnapshot) -> Vec<i64> {
        let mut hours = stream.doubtful_hours.keys().copied();
        let Some(first) = hours.next() else { return Vec::new() };
        let span = first..=hours.next_back().unwrap_or(first);
        self.hours.within(&span).filter(|hour| stream.doubtful_hours.contains_key(hour)).collect()
    }

    /// Whether it has such hours, and no live ones. If the clock is wrong, nothing about it may change.
    pub(crate) fn is_in_doubt(&self, stream: &StreamSnapshot) -> bool {
        !self.doubtful_hours(stream).is_empty() && self.hours.within(&stream.window()).next().is_none()
    }

    fn is_held(&self, hour: i64, root: &Root) -> bool {
        root.hours.get(&hour).is_some_and(|entry| entry.born <= self.revision)
    }
}
