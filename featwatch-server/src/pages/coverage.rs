//! The coverage of an expression over time, with the experiments overlaid.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use featwatch::answers::FeatureTotal;
use featwatch::coverage::{Coverage, Expression, Query, Rollup, Stream, TimeRange};
use featwatch::kvstore::{DAY_MILLIS, HOUR_MILLIS};
use featwatch::stats::{Grain, Period};
use featwatch::wording::thousands;
use maud::{Markup, Render, html};

use super::parts::{Here, empty, or_unknown};
use super::{download, layout};
use crate::api::read_coverage;
use crate::app::App;
use crate::charts::{self, Chart, MAX_SERIES, Series, Timeline, Unit};
use crate::format;
use crate::http::{Outcome, Params};

pub(super) const DEFAULT_SPAN: i64 = 7 * DAY_MILLIS;

pub(crate) async fn coverage(State(app): State<Arc<App>>, params: Params) -> Outcome<Response> {
    let streams = app.service.stream_names().await?;
    let Some(name) = params.get("stream").or(streams.first().map(String::as_str)) else {
        let advice = html! { "Add training samples with " code { "featwatch coverage ingest FILE --stream NAME" } "." };
        let content = html! { .heading { h1 { "Coverage" } } .card { (empty("There are no streams yet", advice)) } };
        return Ok(layout::page("/coverage", "Coverage", content));
    };
    let (stream, params) = (app.service.stream(name)?, params.with("stream", name));
    let here = Here { path: "/coverage", params: &params };
    let features = stream.features().await?;
    let range =
        params.range().map(|range| if range.from.is_some() { (range, i64::MAX) } else { (range, DEFAULT_SPAN) });
    let range = match range {
        Ok((range, span)) => Ok(latest(&app, &stream, range, span).await?),
        Err(failure) => Err(failure),
    };
    let experiments = stream.experiments(range.clone().unwrap_or_default()).await?;
    let answer = async {
        match params.get("feature") {
            Some(expression) => expression_view(&here, &stream, expression, range?).await,
            None => features_view(&app, &here, &stream, range?).await,
        }
    };
    let results = match answer.await {
        Ok(View::File(file)) => return Ok(file),
        Ok(View::Page(results)) => results,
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

/// Cuts `range` to the last `span` in which the stream has records.
pub(super) async fn latest(app: &App, stream: &Stream, range: TimeRange, span: i64) -> Outcome<TimeRange> {
    // Hours in the future are stray records, and must not push the real ones out of view.
    let until = range.to.unwrap_or(app.service.store().now_millis());
    let last = stream.last_hour(until).await?;
    Ok(TimeRange { from: range.from.max(last.map(|last| (last + HOUR_MILLIS).saturating_sub(span))), ..range })
}

enum View {
    Page(Markup),
    File(Response),
}

fn form(here: &Here, stream: &str, streams: &[String], features: &[String], experiments: Vec<String>) -> Markup {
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

fn no_samples() -> View {
    let advice = html! { "Choose a wider range, or other experiments." };
    View::Page(html! { .card { (empty("No samples in this range", advice)) } })
}

/// Without an expression: every feature, the least covered first.
async fn features_view(app: &App, here: &Here<'_>, stream: &Stream, range: TimeRange) -> Outcome<View> {
    let mut features = app.service.features(stream.name(), range, &here.params.all("experiment")).await?;
    features.sort_by_key(|feature| feature.covered);
    if download::is_wanted(here.params)? {
        use download::{count, share, text};
        let row = |one: &FeatureTotal| {
            [text(&one.feature), count(Some(one.total)), count(Some(one.covered)), share(one.coverage)]
        };
        let header = ["feature", "total", "covered", "coverage"];
        return download::file(&format!("{}-features", stream.name()), header, features.iter().map(row))
            .map(View::File);
    } else if features.iter().all(|feature| feature.total == 0) {
        return Ok(no_samples());
    }
    let (features, pager) = here.paged(&features, "feature")?;
    Ok(View::Page(html! {
        section.card.flush { .scroll { table.features {
            thead { tr { th { "Feature" } th.number { "Samples with it" } th.number { "Coverage" } td {} } }
            tbody {
                @for one in features {
                    tr {
                        td {
                            a href=(here.with("feature", Expression::feature(&one.feature).as_str())) { (one.feature) }
                        }
                        td.number { (thousands(one.covered)) }
                        td.number { (or_unknown(one.coverage.map(format::percent))) }
                        td { (charts::meter(one.coverage.unwrap_or_default(), 0)) }
                    }
                }
            }
        } } }
        (pager)
    }))
}

async fn expression_view(here: &Here<'_>, stream: &Stream, expression: &str, range: TimeRange) -> Outcome<View> {
    let rollup = here.params.choice("by", &[("hour", Rollup::Hour), ("day", Rollup::Day)])?;
    let query = Query { experiments: here.params.all("experiment"), range, rollup, ..Query::parse([expression])? };
    let rows = read_coverage(stream, &query).await?;
    if download::is_wanted(here.params)? {
        return csv(stream.name(), &rows).map(View::File);
    } else if rows.is_empty() {
        return Ok(no_samples());
    }
    let experiments = Experiments::of(&rows, rollup);
    Ok(View::Page(html! {
        .card { (experiments.chart("Coverage", Coverage::coverage)) }
        .beside {
            .card { (experiments.chart("Positive share of covered samples", Coverage::positive_share)) }
            .card { (experiments.chart("Negative share of covered samples", Coverage::negative_share)) }
        }
        (experiments.totals())
    }))
}

/// The answer for one expression, by experiment.
pub(super) struct Experiments<'a> {
    /// Those with the most samples come first, since only the first few are drawn.
    rows: Vec<&'a [Coverage]>,
    periods: Vec<Period>,
    timeline: Timeline,
}

impl<'a> Experiments<'a> {
    pub(super) fn of(rows: &'a [Coverage], rollup: Rollup) -> Self {
        let grain = if rollup == Rollup::Day { Grain::Day } else { Grain::Hour };
        let starts: BTreeSet<_> = rows.iter().map(|row| row.hour).collect();
        let periods: Vec<_> = starts.into_iter().map(|start| Period::empty(start, grain, 0)).collect();
        let mut rows: Vec<_> = rows.chunk_by(|a, b| a.experiment == b.experiment).collect();
        rows.sort_by_cached_key(|rows| Reverse(rows.iter().map(|row| row.total.all()).sum::<u64>()));
        // By name, so that an experiment keeps its colour from one range to the next.
        let drawn = rows.len().min(MAX_SERIES);
        rows[..drawn].sort_by_key(|rows| &rows[0].experiment);
        Self { rows, timeline: Timeline::of(&periods, None), periods }
    }

    pub(super) fn chart(&self, title: &str, share: fn(&Coverage) -> Option<f64>) -> Markup {
        let series = |rows: &&[Coverage]| {
            let at = |index: usize| rows.binary_search_by_key(&self.periods[index].start, |row| row.hour).ok();
            Series::new(&rows[0].experiment, self.timeline.values(|index| share(&rows[at(index)?])))
        };
        let title = match self.rows.len() {
            0..=MAX_SERIES => title.to_owned(),
            all => format!("{title} (the {MAX_SERIES} largest of {all} experiments)"),
        };
        Chart::new(&title, Unit::Share, &self.timeline, self.rows.iter().take(MAX_SERIES).map(series).collect())
            .render()
    }

    fn totals(&self) -> Markup {
        let sum = |rows: &&[Coverage]| Coverage {
            total: rows.iter().map(|row| row.total).sum(),
            covered: rows.iter().map(|row| row.covered).sum(),
            ..rows[0].clone()
        };
        let titles = ["Samples", "Coverage", "Positive share", "Negative share", "Of positives", "Of negatives"];
        html! {
            section.card.flush {
                h2 { "Over the whole range" }
                .scroll tabindex="0" { table {
                    thead { tr { th { "Experiment" } @for title in titles { th.number { (title) } } } }
                    tbody {
                        @for total in self.rows.iter().map(sum) {
                            tr {
                                td { (total.experiment) }
                                td.number { (thousands(total.total.all())) }
                                @for share in shares(&total) { td.number { (or_unknown(share.map(format::percent))) } }
                            }
                        }
                    }
                } }
            }
        }
    }
}

fn shares(row: &Coverage) -> [Option<f64>; 5] {
    [row.coverage(), row.positive_share(), row.negative_share(), row.positive_coverage(), row.negative_coverage()]
}

fn csv(stream: &str, rows: &[Coverage]) -> Outcome<Response> {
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
