//! The pieces that several pages are built from.

use featwatch::checks::{Status, Subject, SubjectKind};
use featwatch::stats::SchemaChange;
use featwatch::wording::counted;
use maud::{Markup, html};

use crate::charts::Event;
use crate::format;
use crate::http::{Outcome, Params};

const PAGE_SIZE: usize = 50;

/// The page that is being drawn, to link to variations of it.
pub(super) struct Here<'a> {
    pub(super) path: &'static str,
    pub(super) params: &'a Params,
}

impl Here<'_> {
    /// The first page of this view with one parameter changed.
    pub(super) fn with(&self, key: &str, value: &str) -> String {
        self.params.with("page", "").with(key, value).url(self.path)
    }

    pub(super) fn download(&self) -> Markup {
        html! { a #csv .button href=(self.with("format", "csv")) download { "Download CSV" } }
    }

    /// Carries the parameters that a form has no field for.
    pub(super) fn hidden_except(&self, fields: &[&str]) -> Markup {
        let kept = self.params.pairs().filter(|(key, _)| *key != "page" && !fields.contains(key));
        html! { @for (key, value) in kept { input type="hidden" name=(key) value=(value); } }
    }

    /// Links that set `key` to each value; the empty one is the default.
    pub(super) fn switch(&self, label: &str, key: &str, choices: &[(&str, &str)]) -> Markup {
        let current = self.params.get(key).unwrap_or_default();
        html! {
            nav.switch aria-label=(label) {
                @for (value, text) in choices {
                    a href=(self.with(key, value)) aria-current=[(*value == current).then_some("true")] { (text) }
                }
            }
        }
    }

    pub(super) fn search(&self, placeholder: &str) -> Markup {
        html! {
            form.search role="search" action=(self.path) data-live {
                (self.hidden_except(&["q"]))
                input type="search" name="q" value=[self.params.get("q")] placeholder=(placeholder)
                    aria-label=(placeholder) autocomplete="off";
            }
        }
    }

    /// Whether each word that was searched for is in one of `texts`.
    pub(super) fn finds(&self, texts: &[&str]) -> bool {
        let Some(query) = self.params.get("q") else { return true };
        let text = texts.join("\n").to_lowercase();
        query.to_lowercase().split_whitespace().all(|word| text.contains(word))
    }

    pub(super) fn range_fields(&self, from: &str) -> Markup {
        let hint = "A date such as 2025-08-01, a time, or an age such as 7d";
        html! {
            label {
                "From" input name="from" value=[self.params.get("from")] placeholder=(from) title=(hint) size="10";
            }
            label { "To" input name="to" value=[self.params.get("to")] placeholder="newest" title=(hint) size="10"; }
        }
    }

    pub(super) fn range_bar(&self) -> Markup {
        let open_ended = Here { params: &self.params.with("to", ""), ..*self };
        html! {
            .bar {
                (open_ended.switch("Time range", "from", &[("7d", "7 days"), ("30d", "30 days"), ("", "All")]))
                form.range action=(self.path) {
                    (self.hidden_except(&["from", "to"])) (self.range_fields("oldest")) button { "Apply" }
                }
                (self.download())
            }
        }
    }

    /// The items of the page asked for, and the links to its neighbours.
    pub(super) fn paged<'i, T>(&self, items: &'i [T], noun: &str) -> Outcome<(&'i [T], Markup)> {
        let pages = items.len().div_ceil(PAGE_SIZE).max(1);
        let page = self.params.number("page")?.unwrap_or(1).clamp(1, pages);
        let (first, end) = ((page - 1) * PAGE_SIZE, items.len().min(page * PAGE_SIZE));
        let links = html! {
            @if pages > 1 {
                nav.pager aria-label="Pages" {
                    span { (first + 1) " to " (end) " of " (counted(items.len(), noun)) }
                    @if page > 1 {
                        a.button rel="prev" href=(self.with("page", &(page - 1).to_string())) { "Previous" }
                    }
                    @if page < pages {
                        a.button rel="next" href=(self.with("page", &(page + 1).to_string())) { "Next" }
                    }
                }
            }
        };
        Ok((&items[first..end], links))
    }
}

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

/// The periods that start within `range`.
pub(super) fn change_event(change: &SchemaChange) -> Event {
    Event { start: change.ts, end: None, text: format!("{} {}", change.column, change.change) }
}

pub(super) fn or_unknown(text: Option<String>) -> Markup {
    html! { @match text { Some(text) => (text), None => span.muted { (format::UNKNOWN) } } }
}
