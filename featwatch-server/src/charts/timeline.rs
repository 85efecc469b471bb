//! The time axis that the charts of one page share.
//!
//! A timeline is cut into *slots*: one for each stored period, and one for each gap between them. A chart has one value
//! for each slot, so a missing period shows as a gap of its true width.

use featwatch::stats::{Grain, Period};
use featwatch::time::format_minute;
use maud::{Markup, html};

use super::axis;
use super::geometry::position;

/// A period, or a stretch in which none is stored.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Slot {
    pub(super) start: i64,
    pub(super) end: i64,
    pub(super) label: String,
    /// The period's index in the list that the timeline was made of. A gap has none.
    period: Option<usize>,
}

/// Something to mark on a chart. A schema change is a moment and has no end. An incident has one.
#[derive(Clone, Debug)]
pub(crate) struct TimelineEvent {
    pub(crate) start: i64,
    pub(crate) end: Option<i64>,
    pub(crate) text: String,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Timeline {
    /// In order, each starting where the last ends.
    pub(super) slots: Vec<Slot>,
    pub(super) events: Vec<TimelineEvent>,
}

impl Timeline {
    /// The periods, the gaps between them, and the gap up to `now` if a whole period fits into it.
    pub(crate) fn of(periods: &[Period], now: Option<i64>) -> Self {
        let mut slots = Vec::new();
        for (index, period) in periods.iter().enumerate() {
            let start = period.start;
            let grain = period.grain;
            let next = periods.get(index + 1).map(|next| next.start);
            let next = next.or(now.map(|now| grain.floor(now))).filter(|next| *next > start).unwrap_or(period.end());
            // A snapshot holds until the next one.
            let end = if grain == Grain::Snapshot { next } else { period.end().min(next) };
            let label = grain.label(start) + if period.dropped { " (dropped)" } else { "" };
            slots.push(Slot { start, end, label, period: Some(index) });
            if end < next {
                let last = grain.floor(next - 1);
                let until = if last > end { format!(" to {}", grain.label(last)) } else { String::new() };
                let label = format!("{}{until} (no data)", grain.label(end));
                slots.push(Slot { start: end, end: next, label, period: None });
            }
        }
        Self { slots, events: Vec::new() }
    }

    /// Adds the events that fall on the axis. One just after the last period shows at its end.
    pub(crate) fn with_events(mut self, events: impl IntoIterator<Item = TimelineEvent>) -> Self {
        let (from, to) = self.span();
        let slack = self.slots.last().map_or(0, |slot| slot.end - slot.start);
        let is_visible = |event: &TimelineEvent| event.end.unwrap_or(event.start) >= from && event.start < to + slack;
        self.events.extend(events.into_iter().filter(is_visible));
        self
    }

    /// For each slot, the figure of the period with that index.
    pub(crate) fn values<T>(&self, figure: impl Fn(usize) -> Option<T>) -> Vec<Option<T>> {
        self.slots.iter().map(|slot| figure(slot.period?)).collect()
    }

    /// The start of the first slot, and the end of the last.
    pub(crate) fn span(&self) -> (i64, i64) {
        self.slots.first().zip(self.slots.last()).map_or((0, 1), |(first, last)| (first.start, last.end))
    }

    /// Joins the slots in groups of `size`.
    pub(super) fn coarser(&self, size: usize) -> Self {
        let join = |group: &[Slot]| match group {
            [first, .., last] => {
                let label = format!("Worst of {} to {}", format_minute(first.start), format_minute(last.end));
                Slot { start: first.start, end: last.end, label, period: None }
            }
            _ => group[0].clone(),
        };
        Self { slots: self.slots.chunks(size).map(join).collect(), events: self.events.clone() }
    }

    /// The position of a time, in percent from the left.
    pub(super) fn x(&self, millis: i64) -> f64 {
        let (from, to) = self.span();
        position((millis.clamp(from, to) - from) as f64 / (to - from) as f64)
    }

    pub(super) fn middle(&self, slot: &Slot) -> f64 {
        self.x(slot.start.midpoint(slot.end))
    }

    /// What happened in each slot.
    pub(super) fn remarks(&self) -> Vec<String> {
        const SHOWN: usize = 4;
        let last = self.span().1 - 1;
        let remark = |slot: &Slot| {
            let touches = |event: &&TimelineEvent| {
                event.start.min(last) < slot.end && event.end.unwrap_or(event.start) >= slot.start
            };
            let mut events = self.events.iter().filter(touches);
            let mut lines: Vec<_> = events.by_ref().take(SHOWN).map(|event| event.text.clone()).collect();
            lines.extend(Some(events.count()).filter(|more| *more > 0).map(|more| format!("and {more} more")));
            lines.join("\n")
        };
        self.slots.iter().map(remark).collect()
    }

    /// A full-height band from one time to another.
    pub(super) fn stripe(&self, class: &str, start: i64, end: i64) -> Markup {
        let width = position((self.x(end) - self.x(start)) / 100.0);
        html! { rect class=(class) x={ (self.x(start)) "%" } width={ (width) "%" } height="100%" {} }
    }

    /// The labels and the schema changes, hanging from the bottom of the enclosing SVG.
    pub(super) fn axis(&self) -> Markup {
        let (from, to) = self.span();
        let moments = self.events.iter().filter(|event| event.end.is_none());
        let mut marks: Vec<_> = moments.map(|event| self.x(event.start)).collect();
        marks.dedup();
        html! {
            svg y="100%" {
                line.baseline x2="100%" {}
                g.times {
                    @for (millis, label) in axis::time_ticks(from, to) {
                        svg x={ (self.x(millis)) "%" } { line.baseline y2="4" {} text y="19" { (label) } }
                    }
                }
                @for x in marks { svg x={ (x) "%" } { path.change d="M0 -6l5 6-5 6-5-6z" {} } }
            }
        }
    }

    /// The legend's entry for schema changes, if there are any.
    pub(super) fn change_key(&self) -> Markup {
        html! {
            @if self.events.iter().any(|event| event.end.is_none()) {
                li { svg.key { path.change d="M7 0l5 6-5 6-5-6z" {} } "Schema change" }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use featwatch::time::DAY;

    use super::*;

    #[test]
    fn missing_periods_are_gaps_and_today_is_none() {
        let periods = [0, 1, 4].map(|day| Period::empty(day * DAY, Grain::Day, 0));
        let labels =
            |now| Timeline::of(&periods, Some(now)).slots.into_iter().map(|slot| slot.label).collect::<Vec<_>>();
        assert_eq!(
            labels(5 * DAY + 1),
            ["1970-01-01", "1970-01-02", "1970-01-03 to 1970-01-04 (no data)", "1970-01-05"]
        );
        assert_eq!(labels(6 * DAY + 1)[4], "1970-01-06 (no data)");
        assert_eq!(Timeline::of(&periods, None).values(Some), [Some(0), Some(1), None, Some(2)]);
    }
}
