//! Statistics as text for a terminal.

use clap::Args;
use featwatch::answers::{Distribution, Shown};
use featwatch::stats::{Bound, Extent, Grain, Period, TableStats, ValueRange};

use super::{distribution, slices};
use crate::output::{UNKNOWN, align_right, count, percent, printable, shortened, table};

const SHOWN_PERIODS: usize = 7;
const SHOWN_COLUMNS: usize = 20;
const SHOWN_COLUMN_PERIODS: usize = 100;
const TREND_WIDTH: usize = 42;
/// A null rate that has risen by less than this has not moved, for the order of columns and the scale of trends.
const NOTABLE_RISE: f64 = 0.05;

#[derive(Args, Debug, Default)]
pub(crate) struct View {
    /// Show one column, with its minimum and maximum per period and, from stored profiles, its distribution and drift
    #[arg(long)]
    pub(super) column: Option<String>,
    /// Show every period and column, not just the newest and the worst
    #[arg(long)]
    all: bool,
}

impl View {
    /// The statistics as text. With `--column`, they must have only that column.
    pub(crate) fn text(&self, stats: &TableStats) -> String {
        self.text_with(stats, None)
    }

    /// The same, with all else that the store has.
    pub(super) fn text_of(&self, Shown { stats, profile, figures, slices }: &Shown) -> String {
        let column = self.column.as_ref().and(stats.columns.first()).map(|column| column.name.as_str());
        let mut parts = vec![self.text_with(stats, profile.as_ref())];
        parts.extend((!figures.is_empty()).then(|| slices::figures(figures)));
        parts.extend(slices.iter().map(|shown| slices::slices(shown, column, self.all)));
        parts.join("\n\n")
    }

    fn text_with(&self, stats: &TableStats, profile: Option<&Distribution>) -> String {
        let name = printable(&stats.name);
        let (Some(first), Some(last)) = (stats.periods.first(), stats.periods.last()) else {
            return format!("{name}: no periods to show.");
        };
        let count = stats.periods.len();
        let grain = last.grain;
        let last_label = last.grain.label(last.start);
        let span = match count {
            1 => format!("1 {grain}, {last_label}"),
            _ => format!("{count} {grain}s, {} to {last_label}", first.grain.label(first.start)),
        };
        match (&self.column, stats.columns.first()) {
            (Some(_), Some(column)) => {
                let data_type = column.data_type.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
                format!(
                    "{name}, {}: {span}\n\n{}",
                    printable(&format!("{}{data_type}", column.name)),
                    self.one_column(stats, profile)
                )
            }
            _ => format!("{name}: {span}\n\n{}\n\n{}", self.periods(stats), self.columns(stats)),
        }
    }

    /// The last `limit` periods, and a line about the others.
    fn newest<'a>(&self, stats: &'a TableStats, limit: usize) -> (&'a [Period], String) {
        let hidden = if self.all { 0 } else { stats.periods.len().saturating_sub(limit) };
        (&stats.periods[hidden..], more(hidden, "earlier periods"))
    }

    fn periods(&self, stats: &TableStats) -> String {
        let (periods, rest) = self.newest(stats, SHOWN_PERIODS);
        let mut text = table(["Period", "Rows"]);
        text.add_rows(periods.iter().map(|period| [period_label(period), count(period.rows)]));
        let rows: Vec<_> = stats.periods.iter().map(|period| period.rows.map(|rows| rows as f64)).collect();
        format!("{}{rest}\n Rows over time: {}", align_right(text, [1]), trend(&rows, 1.0))
    }

    /// The columns whose null rate has risen most come first, then those with the highest rate.
    fn columns(&self, stats: &TableStats) -> String {
        let newest = stats.periods.iter().rposition(|period| !period.dropped).unwrap_or(stats.periods.len() - 1);
        let summarise = |index| {
            let rates: Vec<_> = stats.periods.iter().map(|period| period.null_rate(index)).collect();
            let latest = rates[newest];
            let usual = median(&rates[..newest]);
            let rise = latest.zip(usual).map(|(latest, usual)| latest - usual).filter(|rise| *rise >= NOTABLE_RISE);
            (rise.unwrap_or(0.0), latest, usual, rates, &stats.columns[index])
        };
        let mut columns: Vec<_> = (0..stats.columns.len()).map(summarise).collect();
        columns.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.1.unwrap_or(-1.0).total_cmp(&a.1.unwrap_or(-1.0))));
        let shown = if self.all { columns.len() } else { columns.len().min(SHOWN_COLUMNS) };
        let mut text = table(["Column", "Null, newest", "Usually", "Null rate over time", ""]);
        for (rise, latest, usual, rates, column) in &columns[..shown] {
            let flag = if *rise > 0.0 { format!("up {:.0} points", rise * 100.0) } else { String::new() };
            let usual = usual.map(|usual| percent(Some(usual))).unwrap_or_default();
            text.add_row([printable(&column.name), percent(*latest), usual, trend(rates, NOTABLE_RISE * 5.0), flag]);
        }
        format!("{}{}", align_right(text, [1, 2]), more(columns.len() - shown, "more columns"))
    }

    fn one_column(&self, stats: &TableStats, profile: Option<&Distribution>) -> String {
        let (periods, rest) = self.newest(stats, SHOWN_COLUMN_PERIODS);
        let profiled = profile.iter().flat_map(|_| ["Distinct", "Median", "Drift"]);
        let header = ["Period", "Rows", "Nulls", "Null rate", "Min", "Max", "NaNs"].into_iter().chain(profiled);
        let mut text = table(header);
        let mut is_inexact = false;
        for period in periods {
            let ValueRange { nans, extent } = period.ranges.first().unwrap_or(&ValueRange::UNKNOWN);
            let [min, max] = match extent {
                Extent::Empty => ["-".into(), "-".into()],
                Extent::Unknown => [UNKNOWN.into(), UNKNOWN.into()],
                Extent::Between(min, max) => [bound(min, "≥"), bound(max, "≤")],
            };
            is_inexact |= nans.is_none() && *extent != Extent::Unknown
                || matches!(extent, Extent::Between(min, max) if !(min.exact && max.exact));
            let rows = count(period.rows);
            let nulls = count(period.nulls[0]);
            let rate = percent(period.null_rate(0));
            let profiled = profile.iter().flat_map(|profile| distribution::cells(profile, period.start));
            text.add_row([period_label(period), rows, nulls, rate, min, max, count(*nans)].into_iter().chain(profiled));
        }
        let rates: Vec<_> = stats.periods.iter().map(|period| period.null_rate(0)).collect();
        let legend = "\n ≥ and ≤ mark a bound that may be truncated or outdated by deletes. With --exact-ranges, \
                      inspect and collect\n read the column for its exact minimum, maximum and NaN count.";
        let trend = trend(&rates, NOTABLE_RISE * 5.0);
        let hidden =
            "\n The extremes of text are stored only for the columns named under text_extremes in featwatch.yaml.";
        let legend = if is_hidden_text(stats) {
            hidden
        } else if is_inexact {
            legend
        } else {
            ""
        };
        let profile = profile.map(|profile| format!("\n\n{}", distribution::text(profile))).unwrap_or_default();
        let text = align_right(text, [1, 2, 3, 4, 5, 6, 7, 8, 9]);
        format!("{text}{rest}\n Null rate over time: {trend}{legend}{profile}")
    }
}

/// Whether the one column of stored `stats` is text whose extremes are not kept.
fn is_hidden_text(stats: &TableStats) -> bool {
    let column = &stats.columns[0];
    let is_text = matches!(column.data_type.as_deref(), Some("string" | "binary" | "uuid"));
    is_text && stats.record.as_ref().is_some_and(|record| !record.settings.keeps_text_extremes(&column.name))
}

pub(super) fn more(hidden: usize, what: &str) -> String {
    if hidden > 0 { format!("\n ({hidden} {what}: --all shows them)") } else { String::new() }
}

fn bound(bound: &Bound, sign: &str) -> String {
    let text = shortened(&bound.value.to_string());
    if bound.exact { text } else { format!("{sign} {text}") }
}

fn period_label(period: &Period) -> String {
    label(period.grain, period.start, period.dropped)
}

pub(super) fn label(grain: Grain, start: i64, dropped: bool) -> String {
    format!("{}{}", grain.label(start), if dropped { " (dropped)" } else { "" })
}

fn median(values: &[Option<f64>]) -> Option<f64> {
    let mut known: Vec<_> = values.iter().flatten().copied().collect();
    known.sort_by(f64::total_cmp);
    known.get(known.len() / 2).copied()
}

/// A sparkline from zero to the highest value or to `least_top`, so that noise stays flat. Where several periods share
/// a bar it shows the highest, so that no spike is lost. Unknown is `?`.
fn trend(values: &[Option<f64>], least_top: f64) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let highest = |values: &[Option<f64>]| values.iter().flatten().copied().reduce(f64::max);
    let top = highest(values).unwrap_or(0.0).max(least_top);
    let bar = |values| highest(values).map_or('?', |value| BARS[(value / top * 7.0).round() as usize]);
    values.rchunks(values.len().div_ceil(TREND_WIDTH).max(1)).rev().map(bar).collect()
}
