//! The part of a column's page that its profiles fill: how its values are distributed, and how that has changed.

use featwatch::answers::Comparison;
use featwatch::answers::Distribution;
use featwatch::checks::{Check, CheckResult, PeriodSummary};
use featwatch::sketches::ValueKind;
use featwatch::stats::Period;
use maud::{Markup, html};

use crate::charts::{Chart, Event, Series, Timeline, Unit, histogram, meter};
use crate::format::{self, percent};

const BINS_SHOWN: usize = 12;

pub(super) fn absent() -> Markup {
    html! {
        p.muted.hint {
            "For its distribution and drift, collect the table with " code { "--profile" } " or "
            code { "profile: true" } ". Lists and maps have none."
        }
    }
}

/// `results` are the backtest of the summarised periods.
pub(super) fn section(all: &Distribution, periods: &[Period], events: &[Event], results: &[CheckResult]) -> Markup {
    let first = all.partitions.first().map_or(i64::MAX, |first| first.ts);
    let periods = &periods[periods.partition_point(|period| period.start < first)..];
    let timeline = Timeline::of(periods, None).with_events(events.iter().cloned());
    let figures = |figure: fn(&PeriodSummary) -> Option<f64>| {
        timeline.values(|index| figure(all.partition(periods[index].start)?))
    };
    let judged = |check| results.iter().filter(|result| result.test.check == check).cloned().collect::<Vec<_>>();

    let drift = Series::new("Jensen-Shannon distance", figures(|period| Some(period.drift?.jensen_shannon)));
    let distinct = Series::new("Distinct values", figures(|period| Some(period.distinct as f64)));
    let percentile = |name, figure| {
        let values = figures(figure).into_iter().map(|value| value.filter(|value| value.is_finite()));
        let series = Series::new(name, values.collect());
        Series { texts: series.values.iter().map(|value| Some(all.format((*value)?))).collect(), ..series }
    };
    let percentiles =
        vec![percentile("Median", |it| it.p50), percentile("95th", |it| it.p95), percentile("5th", |it| it.p05)];
    let unit = if matches!(all.kind, ValueKind::Date | ValueKind::Timestamp) { Unit::Time } else { Unit::Number };
    html! {
        h2.section { "Distribution" }
        p.muted.hint { (all.describe()) }
        .beside {
            @if drift.values.iter().any(Option::is_some) {
                .card { (Chart::new("Drift", Unit::Distance, &timeline, vec![drift]).judged(&judged(Check::Drift))) }
            }
            @if let Some(comparison) = &all.drift { (compared("Newest period", comparison)) }
            (shape(all))
            @if !all.quantiles.is_empty() && all.kind != ValueKind::Boolean {
                .card { (Chart::new("Percentiles", unit, &timeline, percentiles)) (quantiles(all)) }
            }
            .card {
                (Chart::new("Distinct values", Unit::Count, &timeline, vec![distinct]).judged(&judged(Check::Distinct)))
            }
            @if let Some(comparison) = &all.range_drift { (compared("This range", comparison)) }
        }
    }
}

fn quantiles(all: &Distribution) -> Markup {
    html! {
        dl.figures aria-label="Over the whole range" {
            @for quantile in &all.quantiles { div { dt { (quantile.name()) } dd { (all.format(quantile.value)) } } }
        }
    }
}

/// A histogram, or a list where there are single values to name.
fn shape(all: &Distribution) -> Markup {
    let title = if all.frequent_values.is_some() { "Frequent values" } else { "Values" };
    let values = all.commonest();
    let top = values.iter().map(|(_, share)| *share).fold(f64::MIN_POSITIVE, f64::max);
    html! {
        @if all.histogram.iter().any(|bin| bin.lower < bin.upper) {
            .card { (histogram("Histogram", &all.histogram, |edge| all.format(edge))) }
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

fn compared(title: &str, comparison: &Comparison) -> Markup {
    let (Comparison { current, baseline, drift }, bins) = (comparison, comparison.main_bins(BINS_SHOWN));
    let top = bins.iter().map(|bin| bin.baseline.max(bin.current)).fold(f64::MIN_POSITIVE, f64::max);
    let measures = [("Jensen-Shannon", drift.jensen_shannon), ("PSI", drift.psi), ("Hellinger", drift.hellinger)];
    html! {
        section.card.flush.compared {
            h2 { (title) " against earlier ones" }
            p.muted { (current) " against " (baseline) }
            dl.figures { @for (name, value) in measures { div { dt { (name) } dd { (format::decimals(value, 3)) } } } }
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
