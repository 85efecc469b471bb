//! The coverage of one expression in each experiment, as charts and as a table.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use featwatch::coverage::{Coverage, Rollup};
use featwatch::stats::{Grain, Period};
use featwatch::time::WEEK;
use featwatch::wording::{percent, thousands};
use maud::{Markup, Render, html};

use super::parts::or_unknown;
use crate::charts::{AxisUnit, LineChart, MAX_SERIES, Series, Timeline};

/// How much of a stream's recent coverage is shown unless more is asked for.
pub(super) const DEFAULT_SPAN: i64 = WEEK;

/// The rows of one coverage query, grouped by experiment.
pub(super) struct CoverageByExperiment<'a> {
    /// Those with the most samples come first, since only the first few are drawn.
    rows: Vec<&'a [Coverage]>,
    periods: Vec<Period>,
    timeline: Timeline,
}

impl<'a> CoverageByExperiment<'a> {
    pub(super) fn of(rows: &'a [Coverage], rollup: Rollup) -> Self {
        let grain = if rollup == Rollup::Day { Grain::Day } else { Grain::Hour };
        let starts: BTreeSet<_> = rows.iter().map(|row| row.hour).collect();
        let periods: Vec<_> = starts.into_iter().map(|start| Period::empty(start, grain, 0)).collect();
        let mut rows: Vec<_> = rows.chunk_by(|a, b| a.experiment == b.experiment).collect();
        rows.sort_by_cached_key(|rows| Reverse(rows.iter().map(|row| row.total.all()).sum::<u64>()));
        // By name, so that an experiment keeps its colour from one range to the next.
        let drawn = rows.len().min(MAX_SERIES);
        rows[..drawn].sort_by_key(|rows| &rows[0].experiment);
        Self { rows, timeline: Timeline::of(&periods, None), periods }
    }

    pub(super) fn chart(&self, title: &str, share: fn(&Coverage) -> Option<f64>) -> Markup {
        let series = |rows: &&[Coverage]| {
            let at = |index: usize| rows.binary_search_by_key(&self.periods[index].start, |row| row.hour).ok();
            Series::new(&rows[0].experiment, self.timeline.values(|index| share(&rows[at(index)?])))
        };
        let title = match self.rows.len() {
            0..=MAX_SERIES => title.to_owned(),
            all => format!("{title} (the {MAX_SERIES} largest of {all} experiments)"),
        };
        LineChart::new(&title, AxisUnit::Share, &self.timeline, self.rows.iter().take(MAX_SERIES).map(series).collect())
            .render()
    }

    /// A table with the sums of each experiment.
    pub(super) fn totals(&self) -> Markup {
        let sum = |rows: &&[Coverage]| Coverage {
            total: rows.iter().map(|row| row.total).sum(),
            covered: rows.iter().map(|row| row.covered).sum(),
            ..rows[0].clone()
        };
        let titles = ["Samples", "Coverage", "Positive share", "Negative share", "Of positives", "Of negatives"];
        html! {
            section.card.flush {
                h2 { "Over the whole range" }
                .scroll tabindex="0" { table {
                    thead { tr { th { "Experiment" } @for title in titles { th.number { (title) } } } }
                    tbody {
                        @for total in self.rows.iter().map(sum) {
                            tr {
                                td { (total.experiment) }
                                td.number { (thousands(total.total.all())) }
                                @for share in shares(&total) { td.number { (or_unknown(share.map(percent))) } }
                            }
                        }
                    }
                } }
            }
        }
    }
}

/// A row's shares, in the order of the columns of the totals and of the download.
pub(super) fn shares(row: &Coverage) -> [Option<f64>; 5] {
    [row.coverage(), row.positive_share(), row.negative_share(), row.positive_coverage(), row.negative_coverage()]
}
