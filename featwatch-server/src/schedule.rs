//! Runs the service's schedule, logs what it does, and lets the pages know.

use std::sync::Arc;

use featwatch::checks::{Counts, Report};
use featwatch::{Error, Result, RunEvent};
use tokio::sync::watch;

use crate::app::{App, off_thread};
use crate::survey;

/// How a scheduled run ended.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    pub(crate) ended_at: i64,
    pub(crate) errors: Vec<String>,
}

pub(crate) async fn run(app: Arc<App>, stopping: watch::Receiver<bool>) {
    let Some(every) = app.every else { return };
    // A panic ends one schedule, and the next starts after the interval.
    while !*stopping.borrow() {
        let shared = app.clone();
        let mut stop = stopping.clone();
        let schedule = off_thread(async move || {
            let stop = async { drop(stop.wait_for(|stop| *stop).await) };
            shared.service.run_every(every, stop, &|event| observe(&shared, event)).await;
        });
        if let Err(error) = schedule.await {
            ended(&app, &Err(error));
            let _ = tokio::time::timeout(every, stopping.clone().wait_for(|stop| *stop)).await;
        }
    }
}

fn observe(app: &Arc<App>, event: RunEvent<'_>) {
    match event {
        RunEvent::Collected(collection) => {
            tracing::info!("{}", one_line(collection));
            collection.notes().iter().for_each(|note| tracing::info!("note: {}", one_line(note)));
        }
        RunEvent::Checked(report) => {
            if let Some((event, incident)) = &report.event {
                tracing::info!("Incident {} of {} {event}.", incident.id, one_line(&incident.subject.name));
                // Whoever follows an alert to the overview must find the incident there, also before the run ends.
                survey::expire(app);
            }
        }
        RunEvent::Ended(report) => ended(app, report),
    }
}

fn ended(app: &Arc<App>, report: &Result<Report>) {
    let errors = match report {
        Ok(Report { subjects, counts: Counts { pass, unknown, warn, fail }, errors, notes, .. }) => {
            notes.iter().for_each(|note| tracing::info!("note: {}", one_line(note)));
            if !subjects.is_empty() {
                tracing::info!("Checked: {fail} fail, {warn} warn, {unknown} unknown, {pass} pass.");
            }
            errors.iter().map(Error::to_string).collect()
        }
        Err(error) => vec![error.context("cannot check").to_string()],
    };
    errors.iter().for_each(|error| tracing::error!("{}", one_line(error)));
    survey::expire(app);
    survey::refresh_if_due(app);
    app.last_run.send_replace(Some(Run { ended_at: app.service.store().now_millis(), errors }));
}

/// A name in a message must not forge a line of the log.
fn one_line(message: &impl ToString) -> String {
    message.to_string().replace(char::is_control, " ")
}
