//! `/metrics`: the newest statistics and check states in Prometheus's text format. An unknown figure has no sample.

use std::fmt::{Display, Write};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use featwatch::checks::Status;

use crate::app::App;
use crate::http::{Outcome, Params};
use crate::survey::{self, Need, Pipeline, Survey};

/// Well within Prometheus's default timeout of ten seconds.
const PATIENCE: Duration = Duration::from_secs(5);
const STATUSES: [Status; 4] = [Status::Pass, Status::Unknown, Status::Warn, Status::Fail];

pub(crate) async fn metrics(State(app): State<Arc<App>>, params: Params) -> Outcome<impl IntoResponse> {
    let with_columns = params.only(&["columns"])?.flag("columns", true)?;
    let (survey, _) = survey::latest(&app, PATIENCE, Need::Survey).await?;
    let mut out = Exposition::default();
    out.family("survey_timestamp_seconds", "When the store was read for these metrics.");
    out.sample("", survey.taken_at / 1000);
    out.family("survey_errors", "Errors met in reading and judging the store.");
    out.sample("", survey.errors.len());
    if let Some(run) = &*app.last_run.borrow() {
        out.family("run_timestamp_seconds", "When the last scheduled run ended.");
        out.sample("", run.ended_at / 1000);
        out.family("run_errors", "Errors of the last scheduled run.");
        out.sample("", run.errors.len());
    }
    out.pipelines(&survey, with_columns);
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], out.text))
}

#[derive(Default)]
struct Exposition {
    text: String,
    family: &'static str,
}

impl Exposition {
    fn pipelines(&mut self, survey: &Survey, with_columns: bool) {
        let labels = |Pipeline { subject, .. }: &Pipeline| {
            format!("kind=\"{}\",name=\"{}\"", subject.kind, escaped(&subject.name))
        };
        let all: Vec<_> = survey.subjects.iter().map(|pipeline| (labels(pipeline), pipeline)).collect();
        let newest = || all.iter().filter_map(|(labels, pipeline)| Some((labels, pipeline.newest.as_ref()?)));

        self.family("status", "1 for the status that the table or stream has, 0 for the others.");
        for (labels, pipeline) in &all {
            for status in STATUSES {
                self.sample(format_args!("{labels},status=\"{status}\""), u8::from(pipeline.status == status));
            }
        }
        self.family("check_results", "How many results of each kind of check have each status.");
        for (labels, pipeline) in &all {
            for (check, counts) in &pipeline.checks {
                for (status, count) in STATUSES.iter().zip([counts.pass, counts.unknown, counts.warn, counts.fail]) {
                    self.sample(format_args!("{labels},check=\"{check}\",status=\"{status}\""), count);
                }
            }
        }
        self.family("incident_open", "Whether the table or stream has an open incident.");
        all.iter().for_each(|(labels, pipeline)| self.sample(labels, u8::from(pipeline.incident.is_some())));
        self.family("period_end_timestamp_seconds", "When the newest period ends.");
        newest().for_each(|(labels, period)| self.sample(labels, period.end() / 1000));
        self.family("rows", "Rows in the newest period.");
        for (labels, period) in newest() {
            period.rows.into_iter().for_each(|rows| self.sample(labels, rows));
        }
        self.family("null_ratio", "The share of the newest period's rows in which the column is null.");
        for (labels, pipeline) in all.iter().filter(|_| with_columns) {
            self.columns(labels, &pipeline.null_rates);
        }
        self.family("drift", "The Jensen-Shannon distance of the column's newest period from those before it.");
        for (labels, pipeline) in all.iter().filter(|_| with_columns) {
            self.columns(labels, &pipeline.drifts);
        }
    }

    fn columns(&mut self, labels: &str, figures: &[(impl AsRef<str>, f64)]) {
        for (column, figure) in figures {
            self.sample(format_args!("{labels},column=\"{}\"", escaped(column.as_ref())), figure);
        }
    }

    fn family(&mut self, name: &'static str, help: &str) {
        self.family = name;
        let _ = writeln!(self.text, "# HELP featwatch_{name} {help}\n# TYPE featwatch_{name} gauge");
    }

    fn sample(&mut self, labels: impl Display, value: impl Display) {
        let _ = writeln!(self.text, "featwatch_{}{{{labels}}} {value}", self.family);
    }
}

fn escaped(label: &str) -> String {
    label.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n")
}
