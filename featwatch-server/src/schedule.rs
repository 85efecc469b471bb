//! Runs the service's schedule, logs what it does, and lets the pages know.

use std::time::Duration;

use featwatch::checks::{Report, StatusCounts};
use featwatch::{Result, RunEvent, Service};
use tokio::sync::watch;

use crate::blocking::off_thread;
use crate::hints::explained;
use crate::survey::Surveyor;

/// The scheduled runs of one server. Its clones share their state.
#[derive(Clone)]
pub(crate) struct Schedule {
    service: Service,
    surveyor: Surveyor,
    /// The time between the starts of runs. With `None`, there are no runs.
    pub(crate) every: Option<Duration>,
    last_run: watch::Sender<Option<FinishedRun>>,
}

/// How a scheduled run ended.
#[derive(Clone, Debug)]
pub(crate) struct FinishedRun {
    pub(crate) ended_at: i64,
    pub(crate) errors: Vec<String>,
}

impl Schedule {
    pub(crate) fn new(service: Service, surveyor: Surveyor, every: Option<Duration>) -> Self {
        Self { service, surveyor, every, last_run: watch::Sender::default() }
    }

    pub(crate) fn last_run(&self) -> Option<FinishedRun> {
        self.last_run.borrow().clone()
    }

    /// Collects and checks at each interval, until `stopping` turns true.
    pub(crate) async fn run(&self, stopping: watch::Receiver<bool>) {
        let Some(every) = self.every else { return };
        // The loop goes round only after a panic. The schedule then starts again once the interval has passed.
        while !*stopping.borrow() {
            let shared = self.clone();
            let mut stop = stopping.clone();
            let schedule = off_thread(async move || {
                let stop = async { drop(stop.wait_for(|stop| *stop).await) };
                shared.service.run_every(every, stop, &|event| shared.observe(event)).await;
            });
            if let Err(error) = schedule.await {
                self.end_run(&Err(error));
                let _ = tokio::time::timeout(every, stopping.clone().wait_for(|stop| *stop)).await;
            }
        }
    }

    fn observe(&self, event: RunEvent<'_>) {
        match event {
            RunEvent::Collected(collection) => {
                tracing::info!("{}", one_line(collection));
                collection.notes().iter().for_each(|note| tracing::info!("note: {}", one_line(note)));
            }
            RunEvent::Ingested(notes) => notes.iter().for_each(|note| tracing::info!("{}", one_line(note))),
            RunEvent::Checked(report) => {
                if let Some((event, incident)) = &report.event {
                    tracing::info!("Incident {} of {} {event}.", incident.id, one_line(&incident.subject.name));
                    // Whoever follows an alert to the overview must find the incident there, also before the run ends.
                    self.surveyor.expire();
                }
            }
            RunEvent::Ended(report) => self.end_run(report),
        }
    }

    fn end_run(&self, report: &Result<Report>) {
        let errors = match report {
            Ok(Report { subjects, counts: StatusCounts { pass, unknown, warn, fail }, errors, notes, .. }) => {
                notes.iter().for_each(|note| tracing::info!("note: {}", one_line(note)));
                if !subjects.is_empty() {
                    tracing::info!("Checked: {fail} fail, {warn} warn, {unknown} unknown, {pass} pass.");
                }
                errors.iter().map(explained).collect()
            }
            Err(error) => vec![explained(&error.context("cannot check"))],
        };
        errors.iter().for_each(|error| tracing::error!("{}", one_line(error)));
        self.surveyor.expire();
        self.surveyor.refresh_if_due();
        self.last_run.send_replace(Some(FinishedRun { ended_at: self.service.store().now_millis(), errors }));
    }
}

/// Replaces line breaks and other control characters, so that a user's name cannot forge a line of the log.
fn one_line(message: &impl ToString) -> String {
    message.to_string().replace(char::is_control, " ")
}
