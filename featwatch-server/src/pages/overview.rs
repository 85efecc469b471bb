//! The overview: every table and stream, the worst first. The page calls both of them pipelines.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::response::Response;
use featwatch::checks::{Status, SubjectKind};
use featwatch::health::{Health, SubjectHealth};
use featwatch::stats::Grain;
use featwatch::time::{format_duration, format_minute, roughly};
use featwatch::wording::{counted, thousands};
use maud::{Markup, html};

use super::controls::CurrentPage;
use super::parts::{badge, empty, or_unknown, status_name, subject_url};
use super::{download, layout};
use crate::app::App;
use crate::charts;
use crate::charts::UNKNOWN;
use crate::hints::explained;
use crate::http::{HttpResult, Params};
use crate::survey::{Detail, Survey};

/// A small store is read within this time. Of a large one, the last survey is shown until the next is done.
const MAX_WAIT: Duration = Duration::from_millis(100);
const ERRORS_SHOWN: usize = 5;
const STATUSES: [Status; 4] = [Status::Fail, Status::Warn, Status::Unknown, Status::Pass];

pub(crate) async fn overview(State(app): State<Arc<App>>, params: Params) -> HttpResult<Response> {
    let here = CurrentPage { path: "/", params: &params };
    let [fail, warn, unknown, pass] = STATUSES.map(Some);
    let choices = [("", None), ("fail", fail), ("warn", warn), ("unknown", unknown), ("pass", pass)];
    let status = params.choice("status", &choices)?;
    let is_download = download::is_wanted(&params)?;
    let max_wait = if is_download { app.timeout } else { MAX_WAIT };
    let needed = if is_download { Detail::Full } else { Detail::Outline };
    let Survey { health: survey, is_stale } = app.surveyor.latest(max_wait, needed).await?;
    let is_shown = |pipeline: &&SubjectHealth| {
        status.is_none_or(|status| status == pipeline.status)
            && here.finds(&[&pipeline.subject.name, pipeline.owner.as_deref().unwrap_or_default()])
    };
    let shown: Vec<_> = survey.subjects.iter().filter(is_shown).collect();
    if is_download {
        return csv(&shown);
    }
    let (shown, pager) = here.paged(&shown, "pipeline")?;
    let now = app.now();
    let unread: Vec<_> = survey.errors.iter().map(explained).collect();
    let content = html! {
        .heading {
            div {
                h1 { "Pipelines" }
                p #summary .muted data-swap data-refresh=(if is_stale { 1 } else { 60 }) {
                    (summary(&app, &survey, is_stale))
                }
            }
            .bar { (here.search("Search names and owners")) (here.download()) }
        }
        #results data-swap {
            (errors("Not everything could be read", &unread))
            @if let Some(run) = app.schedule.last_run() { (errors("The last scheduled run had errors", &run.errors)) }
            @if survey.subjects.is_empty() {
                .card { (empty("Nothing is monitored yet", html! {
                    "Add a table with " code { "featwatch collect TABLE" } " or samples with "
                    code { "featwatch coverage ingest" } ". "
                    "To look around first, run " code { "featwatch demo --serve" } "."
                })) }
            } @else {
                (tiles(&here, &survey, status))
                .card.flush {
                    @if shown.is_empty() {
                        (empty("No pipeline matches", html! { a href="/" { "Show all" } }))
                    } @else {
                        .scroll { table.pipelines {
                            thead {
                                tr {
                                    th { "Status" } th { "Pipeline" } th { "Newest data" }
                                    th.number colspan="2" { "Rows" } th { "Incident" }
                                }
                            }
                            tbody { @for pipeline in shown { (row(pipeline, survey.is_outline, now)) } }
                        } }
                    }
                }
                (pager)
            }
        }
    };
    Ok(layout::page("/", "Pipelines", content))
}

fn summary(app: &App, survey: &Health, is_stale: bool) -> Markup {
    let count = |kind| survey.subjects.iter().filter(|pipeline| pipeline.subject.kind == kind).count();
    html! {
        (counted(count(SubjectKind::Table), "table")) " and " (counted(count(SubjectKind::Stream), "stream"))
        " as of " (format_minute(survey.taken_at))
        @if survey.is_outline { " · " strong { "reading the store; so far, only its open incidents are known…" } }
        @else if is_stale { " · " strong { "reading the store again…" } }
        @if let Some(every) = app.schedule.every {
            " · collected and checked every " (format_duration(every.as_millis() as i64))
        }
    }
}

fn errors(title: &str, errors: &[String]) -> Markup {
    html! {
        @if !errors.is_empty() {
            .notice role="alert" {
                strong { (title) }
                ul {
                    @for error in errors.iter().take(ERRORS_SHOWN) { li { (error) } }
                    @if errors.len() > ERRORS_SHOWN { li { "and " (errors.len() - ERRORS_SHOWN) " more" } }
                }
            }
        }
    }
}

/// How many pipelines have each status. A tile is also a link that turns the filter for its status on or off.
fn tiles(here: &CurrentPage, survey: &Health, chosen: Option<Status>) -> Markup {
    html! {
        nav.tiles aria-label="Filter by status" {
            @for status in STATUSES {
                @let count = survey.subjects.iter().filter(|pipeline| pipeline.status == status).count();
                @let is_chosen = chosen == Some(status);
                a.card.(status).none[count == 0] aria-current=[is_chosen.then_some("true")]
                    href=(here.with("status", &if is_chosen { String::new() } else { status.to_string() })) {
                    strong { (thousands(count as u64)) } span { (status_name(status)) }
                }
            }
        }
    }
}

fn row(pipeline: &SubjectHealth, is_unread: bool, now: i64) -> Markup {
    let SubjectHealth { subject, owner, reason, incident, .. } = pipeline;
    let newest = pipeline.newest.as_ref();
    html! {
        tr {
            td.status { (badge(pipeline.status)) }
            td.name {
                a href=(subject_url(subject)) { (subject.name) }
                @if subject.kind == SubjectKind::Stream { span.tag { "stream" } }
                @if let Some(owner) = owner { span.owner { (owner) } }
                @if let Some(reason) = reason {
                    small {
                        (reason)
                        @if pipeline.problems() > 1 { " " span.tag { "+" (pipeline.problems() - 1) "\u{a0}more" } }
                    }
                }
            }
            td.fresh {
                @if let Some(period) = newest {
                    @let age = now - if period.grain == Grain::Snapshot { period.start } else { period.end() };
                    span.late[pipeline.is_late()] {
                        @if age < 0 { "In progress" } @else { (roughly(age)) " ago" }
                        @if pipeline.is_late() { ", late" }
                    }
                    small { (period.grain.label(period.start)) }
                } @else { span.muted { @if is_unread { (UNKNOWN) } @else { "none" } } }
            }
            td.trend { @if !pipeline.trend.is_empty() { (charts::sparkline(&pipeline.trend)) } }
            td.number.rows { (or_unknown(newest.and_then(|period| period.rows).map(thousands))) }
            td.open {
                @if let Some(incident) = incident {
                    a href=(Params::of(&[("q", &incident.id)]).url("/incidents")) {
                        "Open for " (roughly(now - incident.opened_at))
                    }
                }
            }
        }
    }
}

fn csv(pipelines: &[&SubjectHealth]) -> HttpResult<Response> {
    use download::{count, text, time};
    let rows = pipelines.iter().map(|pipeline| {
        let newest = pipeline.newest.as_ref();
        [
            text(&pipeline.subject.name),
            text(pipeline.subject.kind),
            text(pipeline.status),
            text(pipeline.owner.as_deref().unwrap_or_default()),
            time(newest.map(|period| period.start)),
            count(newest.and_then(|period| period.rows)),
            time(pipeline.incident.as_ref().map(|incident| incident.opened_at)),
            text(pipeline.reason.as_deref().unwrap_or_default()),
        ]
    });
    let header = ["name", "kind", "status", "owner", "newest_period", "rows", "incident_opened", "reason"];
    download::file("pipelines", header, rows)
}
