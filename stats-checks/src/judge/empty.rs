//! Columns that have no value in any period. Their null rate has no healthy past to be judged by.

use stats_core::time::WEEK;
use stats_core::{Change, TableStats};

use super::series::Judge;
use crate::result::{CheckResult, Occasion, Status, Test};

impl Judge<'_> {
    /// Whether the column at `index` is null in every row that is known, and some are.
    pub(super) fn is_empty_column(&self, index: usize) -> bool {
        let mut rates = self.timeline.points.iter().rev().filter_map(|point| point.period.null_rate(index)).peekable();
        rates.peek().is_some() && rates.all(|rate| rate == 1.0)
    }

    /// An empty column fails if it is new, or had values at the last check. One that was always empty is unknown.
    /// `known` are the empty columns of the last check. Says whether the next check should know this one.
    pub(super) fn empty_column(
        &mut self,
        test: &Test,
        stats: &TableStats,
        index: usize,
        known: Option<&[i32]>,
    ) -> bool {
        let id = stats.columns[index].id;
        let is_news = match known {
            Some(known) => !known.contains(&id),
            None => was_added_since(stats, id, self.present() - WEEK),
        };
        let is_failing = !self.circumstances.memory.findings(test).is_empty();
        let newest = self.present();
        // A column that was only declared has had no chance to be filled until something is written.
        let is_written = self.timeline.judged().any(|point| {
            matches!(point.occasion, Some(Occasion::Arrived | Occasion::Rewritten)) && !point.is_unfinished
        });
        for point in self.timeline.judged() {
            let start = point.period.start;
            let fails = is_failing || is_news && is_written && start == newest;
            let status = if fails { self.automatic.severity().status(true) } else { Status::Unknown };
            let result = self.noted(test, start, status, "The column has no value in any stored period.");
            self.push(CheckResult { observed: point.period.null_rate(index), ..result });
        }
        !is_news || is_written
    }
}

fn was_added_since(stats: &TableStats, id: i32, since: i64) -> bool {
    let mut history = stats.record.iter().flat_map(|record| &record.history);
    history.any(|entry| entry.id == id && entry.change == Change::Added && entry.ts >= since)
}
