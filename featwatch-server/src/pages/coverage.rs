//! The coverage of an expression over time, with the experiments overlaid.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use featwatch::answers::FeatureTotal;
use featwatch::coverage::{Coverage, Expression, Query, Rollup, Stream, TimeRange};
use featwatch::wording::{percent, thousands};
use maud::{Markup, html};

use super::controls::CurrentPage;
use super::experiments::{CoverageByExperiment, DEFAULT_SPAN, shares};
use super::parts::{empty, or_unknown};
use super::{download, layout};
use crate::app::App;
use crate::charts;
use crate::http::{HttpResult, Params};
use crate::limits::read_coverage;

pub(crate) async fn coverage(State(app): State<Arc<App>>, params: Params) -> HttpResult<Response> {
    let streams = app.service.stream_names().await?;
    let Some(name) = params.get("stream").or(streams.first().map(String::as_str)) else {
        let advice = html! { "Add training samples with " code { "featwatch coverage ingest FILE --stream NAME" } "." };
        let content = html! { .heading { h1 { "Coverage" } } .card { (empty("There are no streams yet", advice)) } };
        return Ok(layout::page("/coverage", "Coverage", content));
    };
    let stream = app.service.stream(name)?;
    let params = params.with("stream", name);
    let here = CurrentPage { path: "/coverage", params: &params };
    let features = stream.features().await?;
    // A mistake in the range is kept for later, so that the form is still drawn.
    let range = match params.range() {
        Ok(range) if range.from.is_none() => Ok(app.service.recent_range(name, range, DEFAULT_SPAN).await?),
        given => given,
    };
    let experiments = stream.experiments(range.clone().unwrap_or_default()).await?;
    let answer = async {
        match params.get("feature") {
            Some(expression) => expression_view(&here, &stream, expression, range?).await,
            None => features_view(&app, &here, &stream, range?).await,
        }
    };
    let results = match answer.await {
        Ok(Results::File(file)) => return Ok(file),
        Ok(Results::Page(results)) => results,
        // A mistake in the form is shown under the form, to be corrected there.
        Err(mistake) if mistake.status.is_client_error() && params.get("format").is_none() => {
            html! { .notice role="alert" { strong { "That cannot be counted" } p { (mistake.message) } } }
        }
        Err(failure) => return Err(failure),
    };
    let content = html! {
        .heading {
            div {
                h1 { "Coverage" }
                p.muted { "The share of samples that have a feature, or a combination of features" }
            }
            .bar { (here.download()) }
        }
        (form(&here, stream.name(), &streams, &features, experiments))
        (results)
    };
    Ok(layout::page("/coverage", &format!("Coverage of {name}"), content))
}

/// The results, as a part of the page or as a download.
enum Results {
    Page(Markup),
    File(Response),
}

fn form(here: &CurrentPage, stream: &str, streams: &[String], features: &[String], experiments: Vec<String>) -> Markup {
    let chosen = here.params.all("experiment");
    let experiments: BTreeSet<_> = experiments.iter().chain(&chosen).collect();
    let spellings: Vec<_> = features.iter().map(|name| Expression::feature(name).to_string()).collect();
    html! {
        form.card.query action=(here.path) {
            label { "Stream"
                select #stream name="stream" {
                    @for name in streams { option value=(name) selected[name == stream] { (name) } }
                }
            }
            .expression {
                label { "Expression"
                    input #feature name="feature" value=[here.params.get("feature")] placeholder="age & (city | !zip)"
                        autocomplete="off" spellcheck="false" autocapitalize="off"
                        role="combobox" aria-autocomplete="list" aria-expanded="false" aria-controls="completions"
                        data-features=(serde_json::to_string(&spellings).unwrap_or_default());
                }
                ul #completions role="listbox" aria-label="Features" hidden {}
            }
            (here.range_fields("last 7 days"))
            label { "By"
                select name="by" {
                    option value="" { "Hour" }
                    option value="day" selected[here.params.get("by") == Some("day")] { "Day" }
                }
            }
            button.primary { "Show" }
            fieldset {
                legend { "Experiments" span.muted { " (all if none is ticked)" } }
                @for name in experiments {
                    label {
                        input type="checkbox" name="experiment" value=(name) checked[chosen.contains(name)]; (name)
                    }
                }
            }
        }
    }
}

fn no_samples() -> Results {
    let advice = html! { "Choose a wider range, or other experiments." };
    Results::Page(html! { .card { (empty("No samples in this range", advice)) } })
}

/// The results without an expression: every feature, the least covered first.
async fn features_view(app: &App, here: &CurrentPage<'_>, stream: &Stream, range: TimeRange) -> HttpResult<Results> {
    let mut features = app.service.features(stream.name(), range, &here.params.all("experiment")).await?;
    features.sort_by_key(|feature| feature.covered);
    if download::is_wanted(here.params)? {
        use download::{count, share, text};
        let row = |total: &FeatureTotal| {
            [text(&total.feature), count(Some(total.total)), count(Some(total.covered)), share(total.coverage)]
        };
        let header = ["feature", "total", "covered", "coverage"];
        return download::file(&format!("{}-features", stream.name()), header, features.iter().map(row))
            .map(Results::File);
    } else if features.iter().all(|feature| feature.total == 0) {
        return Ok(no_samples());
    }
    let (features, pager) = here.paged(&features, "feature")?;
    Ok(Results::Page(html! {
        section.card.flush { .scroll { table.features {
            thead { tr { th { "Feature" } th.number { "Samples with it" } th.number { "Coverage" } td {} } }
            tbody {
                @for total in features {
                    tr {
                        td {
                            @let expression = Expression::feature(&total.feature);
                            a href=(here.with("feature", expression.as_str())) { (total.feature) }
                        }
                        td.number { (thousands(total.covered)) }
                        td.number { (or_unknown(total.coverage.map(percent))) }
                        td { (charts::meter(total.coverage.unwrap_or_default(), 0)) }
                    }
                }
            }
        } } }
        (pager)
    }))
}

async fn expression_view(
    here: &CurrentPage<'_>,
    stream: &Stream,
    expression: &str,
    range: TimeRange,
) -> HttpResult<Results> {
    let rollup = here.params.choice("by", &[("hour", Rollup::Hour), ("day", Rollup::Day)])?;
    let query = Query { experiments: here.params.all("experiment"), range, rollup, ..Query::parse([expression])? };
    let rows = read_coverage(stream, &query).await?;
    if download::is_wanted(here.params)? {
        return csv(stream.name(), &rows).map(Results::File);
    } else if rows.is_empty() {
        return Ok(no_samples());
    }
    let experiments = CoverageByExperiment::of(&rows, rollup);
    Ok(Results::Page(html! {
        .card { (experiments.chart("Coverage", Coverage::coverage)) }
        .beside {
            .card { (experiments.chart("Positive share of covered samples", Coverage::positive_share)) }
            .card { (experiments.chart("Negative share of covered samples", Coverage::negative_share)) }
        }
        (experiments.totals())
    }))
}

fn csv(stream: &str, rows: &[Coverage]) -> HttpResult<Response> {
    use download::{count, share, text, time};
    let rows = rows.iter().map(|row| {
        let counts = [Some(row.total.all()), row.covered.map(|covered| covered.all())].map(count);
        let names = [time(Some(row.hour)), text(&row.experiment), text(&row.feature)];
        names.into_iter().chain(counts).chain(shares(row).map(share))
    });
    let header = "period experiment feature total covered \
                  coverage positive_share negative_share positive_coverage negative_coverage";
    download::file(&format!("{stream}-coverage"), header.split(' '), rows)
}
