//! The part of a column's page that its profiles fill: how its values are distributed, and how that has changed.

use featwatch::answers::{Comparison, Distribution};
use featwatch::checks::{Check, CheckResult, PeriodSummary};
use featwatch::sketches::ValueKind;
use featwatch::stats::Period;
use featwatch::wording::{decimals, percent};
use maud::{Markup, html};

use crate::charts::{AxisUnit, LineChart, Series, Timeline, TimelineEvent, histogram, meter};

const BINS_SHOWN: usize = 12;

/// What stands in place of the section when the column has no profiles.
pub(super) fn absent() -> Markup {
    html! {
        p.muted.hint {
            "For its distribution and drift, collect the table with " code { "--profile" } " or "
            code { "profile: true" } ". Lists and maps have none."
        }
    }
}

/// The whole section. `results` are the checks' verdicts on the profiles of the periods in `distribution`.
pub(super) fn section(
    distribution: &Distribution,
    periods: &[Period],
    events: &[TimelineEvent],
    results: &[CheckResult],
) -> Markup {
    let first = distribution.partitions.first().map_or(i64::MAX, |first| first.ts);
    let periods = &periods[periods.partition_point(|period| period.start < first)..];
    let timeline = Timeline::of(periods, None).with_events(events.iter().cloned());
    let figures = |figure: fn(&PeriodSummary) -> Option<f64>| {
        timeline.values(|index| figure(distribution.partition(periods[index].start)?))
    };
    let results_of = |check| results.iter().filter(|result| result.test.check == check).cloned().collect::<Vec<_>>();

    let drift = Series::new("Jensen-Shannon distance", figures(|period| Some(period.drift?.jensen_shannon)));
    let distinct = Series::new("Distinct values", figures(|period| Some(period.distinct as f64)));
    let percentile = |name, figure| {
        let values = figures(figure).into_iter().map(|value| value.filter(|value| value.is_finite()));
        let series = Series::new(name, values.collect());
        Series { texts: series.values.iter().map(|value| Some(distribution.format((*value)?))).collect(), ..series }
    };
    let percentiles = vec![
        percentile("Median", |period| period.p50),
        percentile("95th", |period| period.p95),
        percentile("5th", |period| period.p05),
    ];
    let unit = if matches!(distribution.kind, ValueKind::Date | ValueKind::Timestamp) {
        AxisUnit::Time
    } else {
        AxisUnit::Number
    };
    html! {
        h2.section { "Distribution" }
        p.muted.hint { (distribution.describe()) }
        .beside {
            @if drift.values.iter().any(Option::is_some) {
                @let chart = LineChart::new("Drift", AxisUnit::Distance, &timeline, vec![drift]);
                .card { (chart.judged(&results_of(Check::Drift))) }
            }
            @if let Some(comparison) = &distribution.drift { (compared("Newest period", comparison)) }
            (shape(distribution))
            @if !distribution.quantiles.is_empty() && distribution.kind != ValueKind::Boolean {
                .card { (LineChart::new("Percentiles", unit, &timeline, percentiles)) (quantiles(distribution)) }
            }
            .card {
                @let chart = LineChart::new("Distinct values", AxisUnit::Count, &timeline, vec![distinct]);
                (chart.judged(&results_of(Check::Distinct)))
            }
            @if let Some(comparison) = &distribution.range_drift { (compared("This range", comparison)) }
        }
    }
}

fn quantiles(distribution: &Distribution) -> Markup {
    html! {
        dl.figures aria-label="Over the whole range" {
            @for quantile in &distribution.quantiles {
                div { dt { (quantile.name()) } dd { (distribution.format(quantile.value)) } }
            }
        }
    }
}

/// A histogram, or a list where there are single values to name.
fn shape(distribution: &Distribution) -> Markup {
    let title = if distribution.frequent_values.is_some() { "Frequent values" } else { "Values" };
    let values = distribution.commonest();
    let top = values.iter().map(|(_, share)| *share).fold(f64::MIN_POSITIVE, f64::max);
    html! {
        @if distribution.histogram.iter().any(|bin| bin.lower < bin.upper) {
            .card { (histogram("Histogram", &distribution.histogram, |edge| distribution.format(edge))) }
        }
        @if !values.is_empty() {
            section.card.flush {
                h2 { (title) }
                .scroll tabindex="0" { table.compact.shares aria-label=(title) {
                    thead { tr { th { "Value" } th {} th.number { "Share" } } }
                    tbody {
                        @for (value, share) in &values {
                            tr {
                                td title=(value) { (value) }
                                td { (meter(share / top, 0)) } td.number { (percent(*share)) }
                            }
                        }
                    }
                } }
            }
        }
    }
}

/// The drift between two spans of periods, with the shares that changed most.
fn compared(title: &str, comparison: &Comparison) -> Markup {
    let Comparison { current, baseline, drift } = comparison;
    let bins = comparison.main_bins(BINS_SHOWN);
    let top = bins.iter().map(|bin| bin.baseline.max(bin.current)).fold(f64::MIN_POSITIVE, f64::max);
    let measures = [("Jensen-Shannon", drift.jensen_shannon), ("PSI", drift.psi), ("Hellinger", drift.hellinger)];
    html! {
        section.card.flush.compared {
            h2 { (title) " against earlier ones" }
            p.muted { (current) " against " (baseline) }
            dl.figures { @for (name, value) in measures { div { dt { (name) } dd { (decimals(value, 3)) } } } }
            .scroll tabindex="0" { table.compact.shares aria-label={ (title) " against earlier ones" } {
                thead { tr { th { "Values" } th {} th.number.s7 { "Before" } th.number.s0 { "Now" } } }
                tbody {
                    @for bin in &bins {
                        tr {
                            td title=(bin.label) { (bin.label) }
                            td { (meter(bin.baseline / top, 7)) (meter(bin.current / top, 0)) }
                            td.number { (percent(bin.baseline)) } td.number { (percent(bin.current)) }
                        }
                    }
                }
            } }
        }
    }
}
