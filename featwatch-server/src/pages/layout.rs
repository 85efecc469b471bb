//! What surrounds every page, and the files that it loads.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};

use crate::charts;
use crate::http::{Failure, HttpResult, NameInPath};

const ASSETS: [(&str, &str, &str); 3] = [
    ("style.css", "text/css; charset=utf-8", include_str!("../../assets/style.css")),
    ("page.js", "text/javascript; charset=utf-8", include_str!("../../assets/page.js")),
    ("icon.svg", "image/svg+xml", include_str!("../../assets/icon.svg")),
];
const SECTIONS: [(&str, &str); 3] = [("/", "Pipelines"), ("/coverage", "Coverage"), ("/incidents", "Incidents")];

pub(crate) async fn asset(NameInPath(name): NameInPath) -> HttpResult<impl IntoResponse> {
    let asset = ASSETS.into_iter().find(|(known, ..)| *known == name);
    let (_, media_type, text) = asset.ok_or_else(|| Failure::not_found("there is no such file"))?;
    Ok(([(CONTENT_TYPE, media_type), (CACHE_CONTROL, "max-age=31536000, immutable")], text))
}

/// The URL changes whenever any of the files does, so that browsers can keep them for good.
fn asset_url(name: &str) -> String {
    static VERSION: LazyLock<u64> = LazyLock::new(|| {
        let mut hasher = DefaultHasher::new();
        ASSETS.hash(&mut hasher);
        hasher.finish()
    });
    format!("/assets/{name}?v={:x}", *VERSION)
}

/// `section` is the path of the navigation's entry that the page belongs to.
pub(super) fn page(section: &str, title: &str, content: Markup) -> Response {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · featwatch" }
                link rel="icon" href=(asset_url("icon.svg"));
                link rel="stylesheet" href=(asset_url("style.css"));
                script src=(asset_url("page.js")) {}
            }
            body {
                a.skip href="#main" { "Skip to content" }
                header.top {
                    a.brand href="/" {
                        img src=(asset_url("icon.svg")) alt="" width="22" height="22"; span { "featwatch" }
                    }
                    nav aria-label="Sections" {
                        @for (path, name) in SECTIONS {
                            a href=(path) aria-current=[(path == section).then_some("page")] { (name) }
                        }
                    }
                    button #theme type="button" aria-label="Switch between light and dark" title="Light or dark" {
                        svg width="16" height="16" aria-hidden="true" {
                            circle cx="8" cy="8" r="6.5" {}
                            path d="M8 1.5a6.5 6.5 0 0 1 0 13z" {}
                        }
                    }
                }
                main #main { (content) }
                footer {
                    span { "Times are UTC" } a href="/api/v1/openapi.json" { "API" } a href="/metrics" { "Metrics" }
                }
                (charts::patterns())
            }
        }
    };
    Html(document.into_string()).into_response()
}

/// The page that explains a failure. After one that may be temporary, it reloads itself.
pub(crate) fn failure(failure: &Failure) -> Response {
    let is_temporary = failure.status.is_server_error() || failure.status == StatusCode::TOO_MANY_REQUESTS;
    let (title, advice) = match failure.status {
        StatusCode::NOT_FOUND => ("Not found", "It may have been renamed, or have passed the store's retention."),
        StatusCode::UNAUTHORIZED => ("This dashboard needs a token", "Reload the page to be asked for it again."),
        _ if is_temporary => {
            ("This cannot be read right now", "This page tries again by itself. The server needs no restart.")
        }
        _ => ("This request cannot be answered", "Go back and correct it."),
    };
    let content = html! {
        .card.empty role="alert" data-retry[is_temporary] {
            h1 { (title) }
            p { code { (failure.message) } }
            p { (advice) " " a href="/" { "All pipelines" } }
        }
    };
    page("", title, content)
}
