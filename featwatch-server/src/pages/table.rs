//! One table: its rows, and the null rates of its columns.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use featwatch::checks::{Finding, Status, Subject, SubjectKind};
use featwatch::stats::{Period, Query, SchemaChange, TableStats};
use featwatch::time::format_minute;
use featwatch::wording::counted;
use maud::{Markup, html};

use super::controls::CurrentPage;
use super::parts::{badge, change_event, empty, no_periods, status_name};
use super::{download, incidents, layout};
use crate::app::App;
use crate::charts::{AxisUnit, HeatRow, LineChart, Series, Timeline, heat_map};
use crate::http::{HttpResult, Params};

const CHANGES_SHOWN: usize = 20;
const ORDERS: [(&str, &str); 3] = [("", "Most changed"), ("nulls", "Most nulls"), ("schema", "Table order")];

#[derive(Clone, Copy)]
enum ColumnOrder {
    Changed,
    Nulls,
    Schema,
}

pub(crate) async fn table(State(app): State<Arc<App>>, params: Params) -> HttpResult<Response> {
    let here = CurrentPage { path: "/table", params: &params };
    let name = params.required("name")?;
    let range = params.range()?;
    // The whole history is read, since each period's expected range comes from the periods before it.
    let stats = app.service.table(name, Query::default()).await?;
    let periods = Period::within(&stats.periods, range.from, range.to);
    let now = app.now();
    let subject = Subject::new(SubjectKind::Table, name);
    let incidents = app.service.incidents_of(&subject).await?;
    let open = incidents.first().filter(|incident| incident.resolved_at.is_none());
    // Without an open incident, the page shows any problems that the last survey found and no check has recorded yet.
    let survey = app.surveyor.last();
    let surveyed = survey.iter().flat_map(|survey| &survey.subjects).find(|health| health.subject == subject);
    let unrecorded = surveyed.filter(|health| health.incident.is_none()).map(|health| &health.findings);
    let findings = open.map(|incident| &incident.findings).or(unrecorded).map_or(&[][..], Vec::as_slice);
    let troubled = troubled_columns(findings);
    let columns = choose_columns(&here, &stats, periods, &troubled)?;
    if download::is_wanted(&params)? {
        return csv(&stats, periods, &columns);
    }

    let changes = stats.record.as_ref().map_or(&[][..], |record| &record.history);
    let timeline =
        Timeline::of(periods, range.to.is_none().then_some(now)).with_events(changes.iter().map(change_event));
    let rows = Series::new("Rows", timeline.values(|index| Some(periods[index].rows? as f64)));
    let results = app.service.row_count_history(&stats).await?;
    let (columns, pager) = here.paged(&columns, "column")?;
    let heat_row = |&column: &usize| {
        let name = stats.columns[column].name.as_str();
        HeatRow {
            name,
            heading: column_link(&params, &stats.name, name, troubled.get(name).copied()),
            rates: timeline.values(|index| periods[index].null_rate(column)),
            newest: Period::newest(periods).and_then(|period| period.null_rate(column)),
        }
    };
    let content = html! {
        .heading {
            div {
                p.crumbs { a href="/" { "Pipelines" } }
                h1 { (name) @if let Some(worst) = findings.first() { " " (badge(worst.status)) } }
                p.muted { (description(&stats)) }
            }
            (here.range_bar())
        }
        @if let Some(incident) = open { (incidents::card(incident, now, false)) }
        @else if let Some(survey) = &survey { (incidents::unrecorded(&subject, findings, survey.taken_at)) }
        @if periods.is_empty() { (no_periods()) } @else {
            .card { (LineChart::new("Rows per period", AxisUnit::Count, &timeline, vec![rows]).judged(&results)) }
            section.card {
                .heading {
                    h2 { "Null rate by column" }
                    .bar {
                        #order data-swap { (here.switch("Order", "sort", &ORDERS)) }
                        (here.search("Filter columns"))
                    }
                }
                #results data-swap {
                    @if columns.is_empty() {
                        (empty("No column matches", html! { a href=(here.with("q", "")) { "Show all" } }))
                    } @else {
                        (heat_map(&timeline, &columns.iter().map(heat_row).collect::<Vec<_>>()))
                    }
                    (pager)
                }
            }
        }
        (schema_changes(changes))
    };
    Ok(layout::page("/", name, content))
}

fn description(stats: &TableStats) -> String {
    let mut facts = vec![counted(stats.columns.len(), "column")];
    facts.extend(stats.periods.last().map(|period| counted(stats.periods.len(), &period.grain.to_string())));
    facts.extend(stats.record.as_ref().map(|record| record.origin.clone()));
    facts.join(" · ")
}

/// The worst open finding of each column that has one.
fn troubled_columns(findings: &[Finding]) -> HashMap<&str, Status> {
    findings.iter().rev().filter_map(|finding| Some((finding.test.column.as_deref()?, finding.status))).collect()
}

/// The positions of the columns that match the filter, in the order asked for.
fn choose_columns(
    here: &CurrentPage,
    stats: &TableStats,
    periods: &[Period],
    troubled: &HashMap<&str, Status>,
) -> HttpResult<Vec<usize>> {
    let order = here.params.choice(
        "sort",
        &[("", ColumnOrder::Changed), ("nulls", ColumnOrder::Nulls), ("schema", ColumnOrder::Schema)],
    )?;
    let mut extremes = vec![(f64::INFINITY, 0.0_f64); stats.columns.len()];
    for period in periods {
        for (column, (low, high)) in extremes.iter_mut().enumerate() {
            if let Some(rate) = period.null_rate(column) {
                *low = low.min(rate);
                *high = high.max(rate);
            }
        }
    }
    // A column ranks by its worst finding first, and then by a figure.
    let rank = |column: usize| match order {
        ColumnOrder::Changed => {
            (troubled.get(stats.columns[column].name.as_str()), extremes[column].1 - extremes[column].0)
        }
        ColumnOrder::Nulls => {
            (None, Period::newest(periods).and_then(|period| period.null_rate(column)).unwrap_or(-1.0))
        }
        ColumnOrder::Schema => (None, 0.0),
    };
    let matching = (0..stats.columns.len()).filter(|&column| here.finds(&[&stats.columns[column].name]));
    let mut ranked: Vec<_> = matching.map(|column| (rank(column), column)).collect();
    ranked.sort_by(|(a, _), (b, _)| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
    Ok(ranked.into_iter().map(|(_, column)| column).collect())
}

fn column_link(params: &Params, table: &str, column: &str, status: Option<Status>) -> Markup {
    let [from, to] = ["from", "to"].map(|key| params.get(key).unwrap_or_default());
    let url = Params::of(&[("table", table), ("name", column), ("from", from), ("to", to)]).url("/column");
    html! {
        a href=(url) title=(column) { (column) }
        @if let Some(status) = status { span.dot.(status) role="img" aria-label=(status_name(status)) {} }
    }
}

fn schema_changes(changes: &[SchemaChange]) -> Markup {
    html! {
        @if !changes.is_empty() {
            section.card.flush {
                h2 { "Schema changes" }
                .scroll { table {
                    thead { tr { th { "Time" } th { "Column" } th { "Change" } } }
                    tbody {
                        @for change in changes.iter().rev().take(CHANGES_SHOWN) {
                            tr { td { (format_minute(change.ts)) } td { (change.column) } td { (change.change) } }
                        }
                        @if changes.len() > CHANGES_SHOWN {
                            tr {
                                td.muted colspan="3" { code { "featwatch schema" } " lists all " (changes.len()) "." }
                            }
                        }
                    }
                } }
            }
        }
    }
}

/// A line for each period, and a null rate for each column that matches the filter.
fn csv(stats: &TableStats, periods: &[Period], columns: &[usize]) -> HttpResult<Response> {
    let header = ["period", "rows"].into_iter().chain(columns.iter().map(|&column| &*stats.columns[column].name));
    let rows = periods.iter().map(|period| {
        let rates = columns.iter().map(|&column| download::share(period.null_rate(column)));
        [download::time(Some(period.start)), download::count(period.rows)].into_iter().chain(rates)
    });
    download::file(&format!("{}-null-rates", stats.name), header, rows)
}
