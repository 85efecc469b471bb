//! Collects and checks at intervals, so that one process is a whole deployment.

use std::sync::Arc;
use std::time::Duration;

use featwatch::KVStore;
use featwatch::checks::{self, Checker, Config, Counts, TableConfig};
use featwatch::kvstore::{Error, Result};
use featwatch::tables::profile::ProfileOptions;
use featwatch::tables::{Catalog, CollectOptions, Collection, Depth, ScanOptions, Table};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};

use crate::app::{App, off_thread};
use crate::survey;
use crate::time::format_time;

/// A source that never answers must not end the checks of all the others.
const COLLECT_TIMEOUT: Duration = Duration::from_secs(3600);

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
        app.last_run.send_replace(Some(Run { ended_at: app.store.now_millis(), errors }));
        tokio::select! {
            biased;
            _ = stopping.wait_for(|stop| *stop) => return,
            () = sleep_until(next) => {}
        }
    }
}

async fn collect_and_check(app: &App, stopping: &watch::Receiver<bool>) -> Vec<Error> {
    let mut errors = Vec::new();
    for (table, source) in app.config.sources().take_while(|_| !*stopping.borrow()) {
        let collection = timeout(COLLECT_TIMEOUT, collect_source(&*app.store, &app.config, table, source)).await;
        match collection.unwrap_or_else(|_| Err(Error::unavailable("it took more than an hour"))) {
            Ok(collection) => {
                log(app, &collection.to_string());
                collection.notes().iter().for_each(|note| log(app, &format!("note: {note}")));
            }
            Err(error) => errors.push(error.context(format_args!("cannot collect {}", table.name))),
        }
    }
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
    let report = Checker::new(&app.store, &app.config).run(&[]).await?;
    for (event, incident) in report.subjects.iter().filter_map(|subject| subject.event.as_ref()) {
        log(app, &format!("Incident {} of {} {event}.", incident.id, incident.subject.name));
    }
    let Counts { pass, unknown, warn, fail } = Counts::of(report.results());
    log(app, &format!("Checked: {fail} fail, {warn} warn, {unknown} unknown, {pass} pass."));
    Ok(report.errors)
}

/// Collects one of [`Config::sources`], reading as much of it as its rules need.
pub async fn collect_source(
    store: &dyn KVStore,
    config: &Config,
    table: &TableConfig,
    source: &str,
) -> Result<Collection> {
    let opened = match &table.catalog_env {
        Some(variable) => {
            let unset = |_| Error::invalid(format!("the environment variable {variable} is not set"));
            Catalog::connect(&std::env::var(variable).map_err(unset)?).await?.table(source).await?
        }
        None => Table::open(source).await?,
    };
    let depth = match (table.metadata_only, config.needs_ranges(&table.name)) {
        (true, _) => Depth::Metadata,
        (false, true) => Depth::ExactRanges,
        (false, false) => Depth::Counts,
    };
    let scan = ScanOptions { time_column: table.time_column.clone(), depth, ..ScanOptions::default() };
    let profile = (config.profiles(&table.name) && !table.metadata_only).then(|| profile_options(config, &table.name));
    opened.collect(store, &CollectOptions { name: Some(table.name.clone()), replace: false, scan, profile }).await
}

/// How to profile the table of this name in the store.
pub fn profile_options(config: &Config, table: &str) -> ProfileOptions {
    let columns = config.frequent_values(table);
    ProfileOptions { frequent_values: Some(Arc::new(move |column| columns.matches(column))) }
}

/// One line, whatever the names in it hold. A closed standard error must not end the schedule.
fn log(app: &App, message: &str) {
    use std::io::Write;
    let now = format_time(app.store.now_millis() / 1000 * 1000);
    let _ = writeln!(std::io::stderr(), "{now} {}", message.replace(char::is_control, " "));
}
