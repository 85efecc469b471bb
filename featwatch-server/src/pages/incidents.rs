//! Incidents, open and past.

use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use featwatch::checks::{Check, Finding, Incident, Subject};
use featwatch::coverage::Expression;
use featwatch::time::{format_minute, roughly};
use featwatch::wording::counted;
use maud::{Markup, html};

use super::controls::CurrentPage;
use super::parts::{badge, empty, subject_url};
use super::{download, layout};
use crate::app::App;
use crate::http::{HttpResult, Params};

const FINDINGS_SHOWN: usize = 5;

pub(crate) async fn incidents(State(app): State<Arc<App>>, params: Params) -> HttpResult<Response> {
    let here = CurrentPage { path: "/incidents", params: &params };
    let wants_open = params.choice("state", &[("", None), ("open", Some(true)), ("resolved", Some(false))])?;
    let mut incidents = app.service.incidents(true).await?;
    let all = incidents.len();
    let open = incidents.iter().filter(|incident| incident.resolved_at.is_none()).count();
    incidents.retain(|incident| {
        let columns = incident.columns.iter().map(|column| &**column);
        let names = [&incident.id, &*incident.subject.name, incident.owner.as_deref().unwrap_or_default()];
        wants_open.is_none_or(|open| open == incident.resolved_at.is_none())
            && here.finds(&names.into_iter().chain(columns).collect::<Vec<_>>())
    });
    if download::is_wanted(&params)? {
        return csv(&incidents);
    }
    let (shown, pager) = here.paged(&incidents, "incident")?;
    let content = html! {
        .heading {
            div { h1 { "Incidents" } p.muted { (open) " open, " (all - open) " resolved" } }
            .bar {
                #state data-swap {
                    (here.switch("State", "state", &[("", "All"), ("open", "Open"), ("resolved", "Resolved")]))
                }
                (here.search("Search names and columns"))
                (here.download())
            }
        }
        #results data-swap {
            @if all == 0 {
                .card { (empty("There has been no incident", html! {
                    "One opens when " code { "featwatch check" } " or a scheduled run finds a problem."
                })) }
            } @else if shown.is_empty() {
                .card { (empty("No incident matches", html! { a href="/incidents" { "Show all" } })) }
            }
            @for incident in shown { (card(incident, app.now(), true)) }
            (pager)
        }
    };
    Ok(layout::page("/incidents", "Incidents", content))
}

/// An incident with its first findings. A page about one table leaves out the table's name.
pub(super) fn card(incident: &Incident, now: i64, names_subject: bool) -> Markup {
    let Incident { subject, findings, opened_at, resolved_at, .. } = incident;
    let length = roughly(resolved_at.unwrap_or(now) - opened_at);
    html! {
        article.card.incident.(incident.status).resolved[resolved_at.is_some()] {
            header {
                h2 { @if names_subject { a href=(subject_url(subject)) { (subject.name) } } @else { "Incident" } }
                @if resolved_at.is_none() { (badge(incident.status)) }
                @else if findings.iter().all(|it| it.ending.is_none() || it.has_recovered()) { span.badge.pass { "Resolved" } }
                @else { span.badge.unknown { "Closed" } }
                @if let Some(owner) = &incident.owner { span.owner { (owner) } }
                a.when href=(Params::of(&[("q", &incident.id)]).url("/incidents")) {
                    (format_minute(*opened_at))
                    @if resolved_at.is_some() { " · lasted " } @else { " · open for " } (length)
                }
            }
            (finding_list(subject, findings, incident.finding_count))
            @if !incident.cause.is_empty() { .cause { @for sentence in &incident.cause { p { (sentence) } } } }
            @if let Some(caveat) = incident.caveat() { p.muted { (caveat) } }
            @if let Some(silenced) = &incident.silenced {
                p.muted {
                    "Silenced until " (format_minute(silenced.until))
                    @if let Some(reason) = &silenced.reason { ": " (reason) }
                }
            }
        }
    }
}

/// Problems that the overview shows, although no run of the checks has opened an incident for them.
pub(super) fn unrecorded(subject: &Subject, findings: &[Finding], found_at: i64) -> Markup {
    html! {
        @if let Some(worst) = findings.first() {
            article.card.incident.(worst.status) {
                header {
                    h2 { "Problems" } (badge(worst.status))
                    span.when { "As of " (format_minute(found_at)) " · no check has recorded them yet" }
                }
                (finding_list(subject, findings, findings.len()))
            }
        }
    }
}

fn finding_list(subject: &Subject, findings: &[Finding], count: usize) -> Markup {
    let hidden = count.saturating_sub(findings.len().min(FINDINGS_SHOWN));
    html! {
        ul {
            @for finding in findings.iter().take(FINDINGS_SHOWN) {
                li {
                    a href=(finding_url(subject, finding)) { (finding.test) }
                    span { (finding.message) }
                    span.muted {
                        @if finding.began < finding.ts { (finding.grain.label(finding.began)) " to " }
                        (finding.grain.label(finding.ts))
                    }
                }
            }
            @if hidden > 0 { li.muted { "and " (counted(hidden, "more finding")) } }
        }
    }
}

/// The page that shows the figure which a finding is about.
fn finding_url(subject: &Subject, Finding { test, .. }: &Finding) -> String {
    match (test.check, test.column.as_deref()) {
        (Check::Coverage, Some(text)) => {
            // A rule holds an expression, and an automatic check a bare name.
            let expression = if test.rule.is_some() { text.to_owned() } else { Expression::feature(text).to_string() };
            Params::of(&[("stream", &subject.name), ("feature", &expression)]).url("/coverage")
        }
        // A slicing column may be one that the table is partitioned by, and so have no page.
        (Check::Metric | Check::Schema | Check::SliceRows, _) | (_, None) => subject_url(subject),
        (_, Some(column)) => Params::of(&[("table", &subject.name), ("name", column)]).url("/column"),
    }
}

/// A line for each finding.
fn csv(incidents: &[Incident]) -> HttpResult<Response> {
    use download::{text, time};
    let findings =
        incidents.iter().flat_map(|incident| incident.findings.iter().map(move |finding| (incident, finding)));
    let rows = findings.map(|(incident, finding)| {
        [
            text(&incident.id),
            text(&incident.subject.name),
            text(incident.owner.as_deref().unwrap_or_default()),
            time(Some(incident.opened_at)),
            time(incident.resolved_at),
            text(finding.status),
            text(&finding.test),
            time(Some(finding.ts)),
            text(&finding.message),
        ]
    });
    download::file(
        "incidents",
        ["id", "name", "owner", "opened", "resolved", "status", "check", "period", "message"],
        rows,
    )
}
