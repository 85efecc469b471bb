//! Periods that should be there and are not.

use std::ops::RangeInclusive;

use stats_core::{Grain, TableStats};

use super::schedule::{MIN_PERIODS, WeeklyPattern};
use super::series::Judge;
use crate::policy::AutomaticCheck;
use crate::result::{Check, CheckResult, Expected, Occasion, Status, Test};

impl Judge<'_> {
    /// Looks for a gap before each judged period. Periods that left at the old end of the table have expired.
    pub(super) fn missing_partitions(&mut self) {
        if !self.looks_for_missing_periods() {
            return;
        }
        let points = &self.timeline.points;
        let test = Test::new(Check::MissingPartition, None);
        let has_finding = !self.circumstances.memory.findings(&test).is_empty();
        let mut previous: Option<usize> = None;
        for (index, point) in points.iter().enumerate().filter(|(_, point)| !point.period.dropped) {
            let before = previous.replace(index);
            if before.is_none() {
                self.lost_history(&test, index);
            }
            let removed = &points[before.map_or(index, |before| before + 1)..index];
            let occasion = match point.occasion.filter(|_| point.judged) {
                _ if removed.iter().any(|removed| removed.occasion == Some(Occasion::Rewritten)) => Occasion::Rewritten,
                // A backfill is not to blame for an old gap before it.
                Some(Occasion::Rewritten) if !has_finding => Occasion::Recheck,
                Some(occasion) => occasion,
                None => continue,
            };
            let mut result = self.gap_result(&test, point.period.start, self.gap(before, point.period.start));
            result.grounds.occasion = occasion;
            self.push(result);
        }
    }

    /// Old periods leave a table a few at a time. Reports if most of them have left at once, as after an overwrite of the
    /// whole table. `first_live` is the position of the oldest that is left.
    fn lost_history(&mut self, test: &Test, first_live: usize) {
        let (gone, rest) = self.timeline.points.split_at(first_live);
        let lost = gone.iter().filter(|point| point.occasion == Some(Occasion::Rewritten)).count();
        if let Some(last) = gone.last().filter(|_| lost > rest.len()) {
            let until = self.timeline.grain.label(last.period.start);
            let note = format!("Most of the table was deleted at once: {lost} periods up to {until}.");
            let mut result = self.missing(test, last.period.start, lost, note);
            result.grounds.occasion = Occasion::Rewritten;
            self.push(result);
        }
    }

    /// Reports the periods of `span` that have ended and are missing after the last judged one.
    pub(super) fn missing_end_of(&mut self, span: &RangeInclusive<i64>) {
        let end = (span.end() + 1).min(self.timeline.grain.floor(self.circumstances.now));
        let gap = self.gap(self.judged.end.checked_sub(1), end).filter(|gap| !gap.is_empty());
        if gap.is_some() && self.looks_for_missing_periods() {
            self.push(self.gap_result(&Test::new(Check::MissingPartition, None), end, gap));
        }
    }

    /// Reports a period after the newest one that was deleted, or written without rows.
    pub(super) fn missing_newest(&mut self, stats: &TableStats) {
        if !self.looks_for_missing_periods() {
            return;
        }
        let Self { timeline, circumstances, .. } = *self;
        let newest = self.newest().map(|period| period.start);
        let is_due =
            |start: &i64| Some(*start) > newest && *start <= circumstances.now && !timeline.unfinished.contains(start);
        let deleted = timeline.points.iter().map(|point| point.period.start).rfind(is_due);
        let empty = stats.record.as_ref().and_then(|record| record.partitions.newest).filter(is_due);
        let empty = empty.filter(|start| timeline.grain.next(*start) <= circumstances.now && self.is_usual(*start));
        let Some(start) = deleted.max(empty) else { return };
        let fate = if Some(start) == deleted { "has lost all its rows" } else { "was written without rows" };
        let note = format!("The newest period, {}, {fate}.", timeline.grain.label(start));
        let mut result = self.missing(&Test::new(Check::MissingPartition, None), start, 1, note);
        result.grounds.occasion = Occasion::Arrived;
        self.push(result);
    }

    /// Fails a request to judge the periods in `span`, of which the series has none.
    pub(super) fn missing_span(&mut self, span: &RangeInclusive<i64>) {
        let start = self.timeline.grain.floor(*span.start());
        let note = format!("{} has no rows, or was not collected.", self.timeline.grain.label(start));
        let result = self.missing(&Test::new(Check::MissingPartition, None), start, 1, note);
        self.push(CheckResult { status: Status::Fail, ..result });
    }

    fn looks_for_missing_periods(&self) -> bool {
        self.timeline.grain != Grain::Snapshot && self.automatic.runs(AutomaticCheck::MissingPartition)
    }

    /// Whether the table usually has rows at `start`, which is after its newest period.
    fn is_usual(&self, start: i64) -> bool {
        let Some(newest) = self.timeline.newest() else { return true };
        let starts = self.starts(newest + 1);
        match WeeklyPattern::learn(&starts, self.timeline.grain) {
            Some(pattern) => pattern.after(starts[newest]).find(|next| *next >= start) == Some(start),
            None => self.timeline.grain.next(starts[newest]) == start,
        }
    }

    /// The starts that are missing between the point at `before` and `start`. `None` if that cannot be told.
    fn gap(&self, before: Option<usize>, start: i64) -> Option<Vec<i64>> {
        let before = before?;
        let grain = self.timeline.grain;
        let earlier = self.timeline.points[before].period.start;
        if grain.next(earlier) >= start {
            return Some(Vec::new());
        }
        let pattern = WeeklyPattern::learn(&self.starts(before + 1), grain).filter(|_| before + 1 >= MIN_PERIODS)?;
        let due: Vec<_> = pattern.after(earlier).take_while(|next| *next < start).collect();
        due.iter().all(|start| !self.timeline.unfinished.contains(start)).then_some(due)
    }

    fn gap_result(&self, test: &Test, start: i64, gap: Option<Vec<i64>>) -> CheckResult {
        let label = |start| self.timeline.grain.label(start);
        match gap.as_deref() {
            None => {
                let note = "The earlier periods are too few, too irregular or unfinished, so a gap cannot be told.";
                self.noted(test, start, Status::Unknown, note)
            }
            Some([]) => self.missing(test, start, 0, "No period is missing before this one.".to_owned()),
            Some(&[only]) => self.missing(test, only, 1, format!("{} is missing.", label(only))),
            Some(all @ &[first, .., last]) => {
                let note = format!("{} periods are missing, from {} to {}.", all.len(), label(first), label(last));
                self.missing(test, last, all.len(), note)
            }
        }
    }

    fn missing(&self, test: &Test, ts: i64, count: usize, note: String) -> CheckResult {
        let result = self.noted(test, ts, self.automatic.severity().status(count > 0), note);
        CheckResult { observed: Some(count as f64), expected: Expected::between(None, Some(0.0)), ..result }
    }
}
