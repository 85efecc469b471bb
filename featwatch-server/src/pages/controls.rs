//! The links and forms that lead from a page to variations of it: other ranges, searches, orders and pages.

use featwatch::wording::counted;
use maud::{Markup, html};

use crate::http::{HttpResult, Params};

const PAGE_SIZE: usize = 50;

/// The address of the page that is being drawn.
pub(super) struct CurrentPage<'a> {
    pub(super) path: &'static str,
    pub(super) params: &'a Params,
}

impl CurrentPage<'_> {
    /// The first page of this view with one parameter changed.
    pub(super) fn with(&self, key: &str, value: &str) -> String {
        self.params.with("page", "").with(key, value).url(self.path)
    }

    pub(super) fn download(&self) -> Markup {
        html! { a #csv .button href=(self.with("format", "csv")) download { "Download CSV" } }
    }

    /// Hidden inputs, through which a form keeps the parameters that it has no field for.
    pub(super) fn hidden_except(&self, fields: &[&str]) -> Markup {
        let kept = self.params.pairs().filter(|(key, _)| *key != "page" && !fields.contains(key));
        html! { @for (key, value) in kept { input type="hidden" name=(key) value=(value); } }
    }

    /// A row of links that set `key`. Each choice is a value and its text, and the empty value is the default.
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

    /// The inputs for a range of time. `from` says where the range starts if that input is left blank.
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
        let open_ended = CurrentPage { params: &self.params.with("to", ""), ..*self };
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
    pub(super) fn paged<'i, T>(&self, items: &'i [T], noun: &str) -> HttpResult<(&'i [T], Markup)> {
        let pages = items.len().div_ceil(PAGE_SIZE).max(1);
        let page = self.params.number("page")?.unwrap_or(1).clamp(1, pages);
        let first = (page - 1) * PAGE_SIZE;
        let end = items.len().min(page * PAGE_SIZE);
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
