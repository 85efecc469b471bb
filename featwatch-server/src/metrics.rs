//! `/metrics`: the newest statistics and check states in Prometheus's text format. An unknown figure has no sample.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use featwatch::checks::Status;
use featwatch::health::SubjectHealth;
use featwatch::time::SECOND;
use stats_serving::exposition::{CONTENT_TYPE, Family, Labels};

use crate::app::App;
use crate::http::{HttpResult, Params};
use crate::survey::Detail;

/// How long a scrape waits for a new survey. It is well within Prometheus's default timeout of ten seconds.
const MAX_WAIT: Duration = Duration::from_secs(5);
const STATUSES: [Status; 4] = [Status::Pass, Status::Unknown, Status::Warn, Status::Fail];

pub(crate) async fn metrics(State(app): State<Arc<App>>, params: Params) -> HttpResult<impl IntoResponse> {
    let with_columns = params.only(&["columns"])?.flag("columns", true)?;
    let health = app.surveyor.latest(MAX_WAIT, Detail::Full).await?.health;
    // The null ratios can take hundreds of megabytes. They come first, so that the others are appended to them.
    let mut families = Vec::from(column_families(if with_columns { &health.subjects } else { &[] }));
    families.extend(subject_families(&health.subjects));
    families.extend([
        single("survey_timestamp_seconds", "When the store was read for these metrics.", health.taken_at / SECOND),
        single("survey_errors", "Errors met in reading and judging the store.", health.errors.len()),
    ]);
    if let Some(run) = app.schedule.last_run() {
        families.extend([
            single("run_timestamp_seconds", "When the last scheduled run ended.", run.ended_at / SECOND),
            single("run_errors", "Errors of the last scheduled run.", run.errors.len()),
        ]);
    }
    Ok(([(header::CONTENT_TYPE, CONTENT_TYPE)], String::from_iter(families)))
}

fn subject_families(subjects: &[SubjectHealth]) -> [Family; 5] {
    let mut statuses = gauge("status", "1 for the status that the table or stream has, 0 for the others.");
    let mut results = gauge("check_results", "How many results of each kind of check have each status.");
    let mut incidents = gauge("incident_open", "Whether the table or stream has an open incident.");
    let mut period_ends = gauge("period_end_timestamp_seconds", "When the newest period ends.");
    let mut rows = gauge("rows", "Rows in the newest period.");
    let status_names = STATUSES.map(|status| status.to_string());
    for health in subjects {
        let labels = labels_of(health);
        for (status, name) in STATUSES.iter().zip(&status_names) {
            statuses.sample(&labels.with("status", name), u8::from(health.status == *status));
        }
        for (check, counts) in &health.checks {
            let labels = labels.with("check", check.to_string());
            for (name, count) in status_names.iter().zip([counts.pass, counts.unknown, counts.warn, counts.fail]) {
                results.sample(&labels.with("status", name), count);
            }
        }
        incidents.sample(&labels, u8::from(health.incident.is_some()));
        if let Some(period) = &health.newest {
            period_ends.sample(&labels, period.end() / SECOND);
            if let Some(count) = period.rows {
                rows.sample(&labels, count);
            }
        }
    }
    [statuses, results, incidents, period_ends, rows]
}

fn column_families(subjects: &[SubjectHealth]) -> [Family; 2] {
    let mut null_ratios = gauge("null_ratio", "The share of the newest period's rows in which the column is null.");
    let mut drifts = gauge("drift", "The Jensen-Shannon distance of the column's newest period from those before it.");
    for health in subjects {
        let labels = labels_of(health);
        for (column, rate) in &health.null_rates {
            null_ratios.sample(&labels.with("column", column), rate);
        }
        for (column, distance) in &health.drifts {
            drifts.sample(&labels.with("column", column), distance);
        }
    }
    [null_ratios, drifts]
}

fn labels_of(health: &SubjectHealth) -> Labels {
    Labels::new().with("kind", health.subject.kind.to_string()).with("name", &health.subject.name)
}

fn gauge(name: &str, help: &str) -> Family {
    Family::gauge(&format!("featwatch_{name}"), help)
}

/// A gauge with one sample and no labels.
fn single(name: &str, help: &str, value: impl Display) -> Family {
    let mut family = gauge(name, help);
    family.sample(&Labels::new(), value);
    family
}
