//! The periods that the files of one group touch.

use stats_core::Grain;
use stats_lake::moment::Moment;

/// The first and the last of some periods, and the coarsest of their grains.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Span {
    pub(super) first: i64,
    pub(super) last: i64,
    pub(super) grain: Grain,
}

/// Rows whose time is null or unreadable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Undated {
    pub(super) rows: u64,
    /// The alphabetically first of their times, as a message shows it.
    pub(super) example: String,
}

/// Where in time a group's files lie. When the group is removed, these are the periods to add up again.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Footprint {
    pub(super) span: Option<Span>,
    /// Whether it has data files that must be opened to find their periods.
    pub(super) has_unplaced_data: bool,
    /// Whether it has delete files without a time partition.
    pub(super) deletes_anywhere: bool,
    /// Whether the span may be too short, because a file that had to be opened was not. Every scan reads such a group.
    pub(super) is_partial: bool,
    pub(super) undated: Option<Box<Undated>>,
}

impl Footprint {
    pub(super) fn include(&mut self, Moment { millis, grain }: Moment) {
        self.include_span(Span { first: millis, last: millis, grain });
    }

    pub(super) fn include_span(&mut self, other: Span) {
        let span = self.span.get_or_insert(other);
        span.first = span.first.min(other.first);
        span.last = span.last.max(other.last);
        span.grain = span.grain.max(other.grain);
    }

    pub(super) fn include_undated(&mut self, rows: u64, example: &str) {
        let undated = self.undated.get_or_insert_with(|| Undated { rows: 0, example: example.to_owned() }.into());
        undated.rows = undated.rows.saturating_add(rows);
        if example < undated.example.as_str() {
            example.clone_into(&mut undated.example);
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        if let Some(span) = other.span {
            self.include_span(span);
        }
        self.has_unplaced_data |= other.has_unplaced_data;
        self.deletes_anywhere |= other.deletes_anywhere;
        self.is_partial |= other.is_partial;
        if let Some(undated) = &other.undated {
            self.include_undated(undated.rows, &undated.example);
        }
    }

    /// The footprint of a group that has been `read` again. A partial reading takes nothing away from what was known.
    pub(super) fn updated_by(self, mut read: Self) -> Self {
        if read.is_partial {
            read.undated = None;
            read.merge(&self);
        }
        read
    }
}
