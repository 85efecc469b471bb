//! The pieces that several pages are built from.

use featwatch::checks::{Status, Subject, SubjectKind};
use featwatch::stats::SchemaChange;
use maud::{Markup, html};

use crate::charts::{TimelineEvent, UNKNOWN};
use crate::http::Params;

pub(super) fn subject_url(subject: &Subject) -> String {
    match subject.kind {
        SubjectKind::Table => Params::of(&[("name", &subject.name)]).url("/table"),
        SubjectKind::Stream => Params::of(&[("stream", &subject.name)]).url("/coverage"),
    }
}

pub(super) fn status_name(status: Status) -> &'static str {
    match status {
        Status::Pass => "Healthy",
        Status::Unknown => "Unknown",
        Status::Warn => "Warning",
        Status::Fail => "Failing",
    }
}

pub(super) fn badge(status: Status) -> Markup {
    html! { span.badge.(status) { (status_name(status)) } }
}

/// Says what is not there, and what to do about it.
pub(super) fn empty(title: &str, advice: Markup) -> Markup {
    html! { .empty { h2 { (title) } p { (advice) } } }
}

pub(super) fn no_periods() -> Markup {
    let advice =
        html! { "Choose a wider range, or store the table's statistics with " code { "featwatch collect" } "." };
    html! { .card { (empty("No periods in this range", advice)) } }
}

pub(super) fn change_event(change: &SchemaChange) -> TimelineEvent {
    TimelineEvent { start: change.ts, end: None, text: format!("{} {}", change.column, change.change) }
}

pub(super) fn or_unknown(text: Option<String>) -> Markup {
    html! { @match text { Some(text) => (text), None => span.muted { (UNKNOWN) } } }
}
