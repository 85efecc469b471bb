//! A live data file together with what is known of its time.

use std::ops::RangeInclusive;

use stats_lake::files::LiveFile;

use super::plan::NO_PERIODS;

pub(crate) struct PlacedFile {
    pub(crate) live: LiveFile,
    pub(super) time: FileTime,
}

/// What is known of a file's time before it is opened.
#[derive(Clone, Debug)]
pub(super) enum FileTime {
    /// All its rows are in the period with this start.
    At(i64),
    /// Only its rows can tell. They lie within these times.
    Within(RangeInclusive<i64>),
    /// It is in no period. A message shows its time like this.
    Undated(String),
}

impl FileTime {
    pub(super) fn range(&self) -> RangeInclusive<i64> {
        match self {
            Self::At(start) => *start..=*start,
            Self::Within(times) => times.clone(),
            Self::Undated(_) => NO_PERIODS,
        }
    }
}

impl PlacedFile {
    /// The start of its period; `None` if only its rows can tell.
    pub(crate) fn period(&self) -> Option<i64> {
        if let FileTime::At(start) = self.time { Some(start) } else { None }
    }

    /// The period starts that it may have rows in.
    pub(crate) fn times(&self) -> RangeInclusive<i64> {
        self.time.range()
    }
}
