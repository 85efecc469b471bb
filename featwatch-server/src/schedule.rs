//! Collects and checks at intervals, so that one process is a whole deployment.

use std::sync::Arc;

use featwatch::checks::{self, Checker, Counts};
use featwatch::tables::Collection;
use featwatch::time::format_time;
use featwatch::{Error, Result};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use crate::app::{App, off_thread};
use crate::{collect_sources, survey};

/// How a scheduled run ended.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    pub(crate) ended_at: i64,
    pub(crate) errors: Vec<String>,
}

/// Runs at once and then at each interval. A run that overruns delays the next: two never overlap.
pub(crate) async fn run(app: Arc<App>, mut stopping: watch::Receiver<bool>) {
    let Some(every) = app.every else { return };
    loop {
        let (next, shared, stop) = (Instant::now() + every, app.clone(), stopping.clone());
        let errors = off_thread(async move || collect_and_check(&shared, &stop).await).await;
        let errors: Vec<_> = errors.unwrap_or_else(|error| vec![error]).iter().map(Error::to_string).collect();
        errors.iter().for_each(|error| log(&app, &format!("error: {error}")));
        survey::expire(&app);
        // Whoever follows an alert to the overview must find the incident there.
        survey::refresh_if_due(&app);
        app.last_run.send_replace(Some(Run { ended_at: app.store.now_millis(), errors }));
        tokio::select! {
            biased;
            _ = stopping.wait_for(|stop| *stop) => return,
            () = sleep_until(next) => {}
        }
    }
}

async fn collect_and_check(app: &App, stopping: &watch::Receiver<bool>) -> Vec<Error> {
    let report = |collection: Collection| {
        log(app, &collection.to_string());
        collection.notes().iter().for_each(|note| log(app, &format!("note: {note}")));
    };
    let mut errors = collect_sources(&*app.store, &app.config, &[], || !*stopping.borrow(), report).await;
    if !*stopping.borrow() {
        errors.extend(check(app).await.unwrap_or_else(|error| vec![error.context("cannot check")]));
    }
    errors
}

async fn check(app: &App) -> Result<Vec<Error>> {
    // A store that other processes have yet to fill is no failure.
    if checks::subjects(&app.store).await?.is_empty() {
        return Ok(Vec::new());
    }
    let report = Checker::new(&app.store, &app.config).problems_only(true).run(&[]).await?;
    for (event, incident) in report.subjects.iter().filter_map(|subject| subject.event.as_ref()) {
        log(app, &format!("Incident {} of {} {event}.", incident.id, incident.subject.name));
    }
    let Counts { pass, unknown, warn, fail } = report.counts;
    log(app, &format!("Checked: {fail} fail, {warn} warn, {unknown} unknown, {pass} pass."));
    Ok(report.errors)
}

/// One line, whatever the names in it hold. A closed standard error must not end the schedule.
fn log(app: &App, message: &str) {
    use std::io::Write;
    let now = format_time(app.store.now_millis() / 1000 * 1000);
    let _ = writeln!(std::io::stderr(), "{now} {}", message.replace(char::is_control, " "));
}
