//! One column: its null rate, its values and their drift, beside the coverage of the feature of the same name.

use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use featwatch::answers::{ColumnHistory, Distribution};
use featwatch::checks::{Check, Incident, PeriodSummary};
use featwatch::coverage::{self, Coverage, Expression, Rollup, TimeRange};
use featwatch::stats::{Bound, Extent, Period, TableStats, ValueRange};
use featwatch::time::format_minute;
use featwatch::wording::{percent, thousands};
use maud::{Markup, html};

use super::controls::CurrentPage;
use super::experiments::{CoverageByExperiment, DEFAULT_SPAN};
use super::parts::{badge, change_event, empty, no_periods, or_unknown};
use super::{distribution, download, incidents, layout};
use crate::app::App;
use crate::charts::{AxisUnit, LineChart, Series, Timeline, TimelineEvent};
use crate::http::{HttpResult, Params};
use crate::limits::read_coverage;

const STREAMS_SHOWN: usize = 3;
const PERIODS_LISTED: usize = 10;

pub(crate) async fn column(State(app): State<Arc<App>>, params: Params) -> HttpResult<Response> {
    let here = CurrentPage { path: "/column", params: &params };
    let table = params.required("table")?;
    let name = params.required("name")?;
    let range = params.range()?;
    let history = app.service.column_history(table, name, range.from, range.to).await?;
    let ColumnHistory { stats, null_rates: results, distribution: profile, drifts } = history;
    let name = stats.columns[0].name.as_str();
    let now = app.now();
    let column = &stats.columns[0];
    let periods = &stats.periods;
    if download::is_wanted(&params)? {
        return csv(&stats, profile.as_ref());
    }

    let incidents = app.service.incidents_of_column(table, name).await?;
    let changes = stats.record.iter().flat_map(|record| &record.history).filter(|change| change.id == column.id);
    let events = changes.map(change_event).chain(incidents.iter().map(|incident| incident_event(incident, now)));
    let events: Vec<_> = events.collect();
    let timeline = Timeline::of(periods, range.to.is_none().then_some(now)).with_events(events.iter().cloned());
    let rates = Series::new("Null rate", timeline.values(|index| periods[index].null_rate(0)));
    let streams = coverage_charts(&app, name, range).await;
    let streams = streams.unwrap_or_else(|failure| vec![empty("Coverage cannot be read", html! { (failure.message) })]);
    let open = incidents.first().filter(|incident| incident.resolved_at.is_none()).and_then(|it| it.findings.first());
    let values =
        profile.as_ref().map_or_else(distribution::absent, |all| distribution::section(all, periods, &events, &drifts));
    // If it is the values that are wrong, they stand above the nulls.
    let has_drifted =
        open.is_some_and(|open| matches!(open.test.check, Check::Drift | Check::Distinct | Check::Quantile));
    let content = html! {
        .heading {
            div {
                p.crumbs {
                    a href="/" { "Pipelines" } " / "
                    a href=(params.with("table", "").with("name", table).url("/table")) { (table) }
                }
                h1 { (name) @if let Some(finding) = open { " " (badge(finding.status)) } }
                p.muted { (column.data_type.as_deref().unwrap_or("Unknown type")) " · field " (column.id) }
            }
            (here.range_bar())
        }
        @if periods.is_empty() { (no_periods()) } @else {
            @if has_drifted { (values) h2.section { "Nulls and extremes" } }
            .beside {
                .card { (LineChart::new("Null rate", AxisUnit::Rate, &timeline, vec![rates]).judged(&results)) }
                @for chart in streams { .card { (chart) } }
            }
            .beside { (extremes(&timeline, periods)) (newest_periods(periods)) }
            @if !has_drifted { (values) }
        }
        @if !incidents.is_empty() { h2.section { "Incidents" } }
        @for incident in &incidents { (incidents::card(incident, now, false)) }
    };
    Ok(layout::page("/", &format!("{name} · {table}"), content))
}

fn incident_event(incident: &Incident, now: i64) -> TimelineEvent {
    let start = incident
        .findings
        .iter()
        .chain(&incident.ended_findings)
        .map(|finding| finding.began)
        .fold(incident.opened_at, i64::min);
    let text = format!("Incident opened {}", format_minute(incident.opened_at));
    TimelineEvent { start, end: Some(incident.resolved_at.unwrap_or(now)), text }
}

/// A chart for each of the first few streams that have a feature of this name.
async fn coverage_charts(app: &App, feature: &str, range: TimeRange) -> HttpResult<Vec<Markup>> {
    let mut charts = Vec::new();
    for name in app.service.stream_names().await? {
        let stream = app.service.stream(&name)?;
        if charts.len() == STREAMS_SHOWN || !stream.features().await?.iter().any(|known| known == feature) {
            continue;
        }
        let range = app.service.recent_range(&name, range, DEFAULT_SPAN).await?;
        let expression = Expression::feature(feature);
        let url = Params::of(&[("stream", &name), ("feature", expression.as_str())]).url("/coverage");
        let rows = read_coverage(&stream, &coverage::Query { range, ..coverage::Query::new(vec![expression]) }).await?;
        if !rows.is_empty() {
            let experiments = CoverageByExperiment::of(&rows, Rollup::Hour);
            charts.push(html! {
                (experiments.chart(&format!("Coverage in {name}"), Coverage::coverage))
                p.more { a href=(url) { "Explore this coverage" } }
            });
        }
    }
    Ok(charts)
}

/// A minimum or maximum. One that is only a bound, which no row need reach, gets `sign` in front.
fn bound_text(bound: &Bound, sign: &str) -> String {
    if bound.exact { bound.value.to_string() } else { format!("{sign} {}", bound.value) }
}

/// The chart of minima and maxima. Values that have no place on an axis, such as text, get none.
fn extremes(timeline: &Timeline, periods: &[Period]) -> Markup {
    let is_time = periods.iter().filter_map(|period| period.ranges[0].min()).any(|min| min.value.as_millis().is_some());
    let number = |bound: &Bound| match is_time {
        true => bound.value.as_millis().map(|millis| millis as f64),
        false => bound.value.as_f64().filter(|value| value.is_finite()),
    };
    let series = |name: &str, sign: &str, end: fn(&ValueRange) -> Option<&Bound>| Series {
        texts: timeline.values(|index| Some(bound_text(end(&periods[index].ranges[0])?, sign))),
        ..Series::new(name, timeline.values(|index| number(end(&periods[index].ranges[0])?)))
    };
    let series = vec![series("Maximum", "≤", ValueRange::max), series("Minimum", "≥", ValueRange::min)];
    let unit = if is_time { AxisUnit::Time } else { AxisUnit::Number };
    html! {
        @if series.iter().any(|series| series.values.iter().any(Option::is_some)) {
            .card { (LineChart::new("Minimum and maximum", unit, timeline, series)) }
        }
    }
}

fn newest_periods(periods: &[Period]) -> Markup {
    html! {
        section.card.flush {
            .scroll tabindex="0" { table.compact aria-label="The newest periods" {
                thead {
                    tr {
                        th { "Period" }
                        @for title in ["Rows", "Null rate", "Minimum", "Maximum"] { th.number { (title) } }
                    }
                }
                tbody {
                    @for period in periods.iter().rev().take(PERIODS_LISTED) {
                        tr {
                            td { (period.grain.label(period.start)) }
                            td.number { (or_unknown(period.rows.map(thousands))) }
                            td.number { (or_unknown(period.null_rate(0).map(percent))) }
                            @match &period.ranges[0].extent {
                                Extent::Between(min, max) => {
                                    td.number { (bound_text(min, "≥")) } td.number { (bound_text(max, "≤")) }
                                }
                                Extent::Empty => { td.number.muted { "none" } td.number.muted { "none" } }
                                Extent::Unknown => { td.number { (or_unknown(None)) } td.number { (or_unknown(None)) } }
                            }
                        }
                    }
                }
            } }
        }
    }
}

fn csv(stats: &TableStats, profile: Option<&Distribution>) -> HttpResult<Response> {
    use download::{count, share, text, time, value};
    let rows = stats.periods.iter().map(|period| {
        let range = &period.ranges[0];
        let exact = range.min().zip(range.max()).map(|(min, max)| (min.exact && max.exact).to_string());
        let summary = profile.and_then(|profile| profile.partition(period.start));
        let figure = |of: fn(&PeriodSummary) -> Option<f64>| share(summary.and_then(of).filter(|it| it.is_finite()));
        [
            time(Some(period.start)),
            count(period.rows),
            count(period.nulls[0]),
            share(period.null_rate(0)),
            value(range.min().map(|min| &min.value)),
            value(range.max().map(|max| &max.value)),
            text(exact.unwrap_or_default()),
            count(range.nans),
            count(summary.map(|summary| summary.distinct)),
            figure(|summary| summary.p05),
            figure(|summary| summary.p50),
            figure(|summary| summary.p95),
            figure(|summary| Some(summary.drift?.jensen_shannon)),
            figure(|summary| Some(summary.drift?.psi)),
            figure(|summary| Some(summary.drift?.hellinger)),
        ]
    });
    let header = ["period", "rows", "nulls", "null_rate", "min", "max", "range_is_exact", "nans"];
    let header = header.into_iter().chain(["distinct", "p05", "p50", "p95", "jensen_shannon", "psi", "hellinger"]);
    download::file(&format!("{}-{}", stats.name, stats.columns[0].name), header, rows)
}
