//! Collects the tables that the configuration gives a source. It never opens a source that only the store names.

use std::collections::HashSet;
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;
use stats_core::patterns::{is_pattern, matches};
use stats_core::{Error, ErrorKind, Reader, RecordEditor, Result, Source};
use stats_tables::{Catalog, CollectOptions, Collection, ProgressFn, ScanOptions, Table};
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::watch;

use super::streams::StreamOutcome;
use crate::collect::{Located, Turns};
use crate::config::{Config, ConfiguredSource};
use crate::service::Service;

/// A source that never answers is given up after this long.
const TIME_LIMIT: Duration = Duration::from_secs(3600);

/// What the runs of one schedule share.
pub(super) struct Backlog {
    pub(super) turns: Turns,
    /// The tables and namespaces that some run is reading. A later run leaves them to it.
    busy: Mutex<HashSet<String>>,
    /// Work that must hold back the next run keeps a receiver of this.
    holds: watch::Sender<()>,
}

pub(super) enum Outcome {
    OfTables(Box<SourceOutcome>),
    OfStream(StreamOutcome),
}

impl From<SourceOutcome> for Outcome {
    fn from(outcome: SourceOutcome) -> Self {
        Self::OfTables(outcome.into())
    }
}

/// What became of one source of tables.
pub(super) struct SourceOutcome {
    /// The tables that it stands for. A namespace that could not be listed stands for those that it had before.
    pub(super) tables: Vec<String>,
    /// `None` for stored tables that turn out to have no source in this run.
    pub(super) collection: Option<Result<Collection>>,
}

impl SourceOutcome {
    /// Why the source was not collected, or not in full.
    pub(super) fn failure(&self) -> Option<Error> {
        match self.collection.as_ref()? {
            Ok(collection) => Some(collection.failure()?.context(&collection.name)),
            Err(error) => Some(error.clone()),
        }
    }

    /// Whether the run did not get to try, so that nothing is known about the source.
    pub(super) fn was_not_tried(&self) -> bool {
        self.collection.as_ref().is_none_or(|it| it.as_ref().is_err_and(|error| error.kind() == ErrorKind::Conflict))
    }
}

/// One run's collecting.
pub(super) struct Sources<'a> {
    pub(super) service: &'a Service,
    pub(super) backlog: &'a Backlog,
    /// With none, all.
    pub(super) names: &'a [String],
}

impl Backlog {
    pub(super) fn new() -> Self {
        Self { turns: Turns::new(), busy: Mutex::default(), holds: watch::Sender::new(()) }
    }

    /// Holds back the next run until the result is dropped. Otherwise runs could pile up faster than they end.
    pub(super) fn hold(&self) -> watch::Receiver<()> {
        self.holds.subscribe()
    }

    /// Waits until nothing holds back the next run.
    pub(super) async fn released(&self) {
        self.holds.closed().await;
    }

    /// Does the work for `name` in its turn and within the time limit. `None` once the schedule is stopping.
    pub(super) async fn work<T, F>(&self, name: &str, work: impl FnOnce(ProgressFn) -> F) -> Option<Result<T>>
    where
        F: Future<Output = Result<T>>,
    {
        if !self.busy.lock().insert(name.to_owned()) {
            return Some(Err(Error::conflict("an earlier run is still waiting for it")));
        }
        // Only waiting holds back the next run. Work that has begun may hang.
        let hold = self.hold();
        let in_time = |progress| {
            drop(hold);
            tokio::time::timeout(TIME_LIMIT, work(progress))
        };
        let outcome = self.turns.take(in_time).await;
        self.busy.lock().remove(name);
        Some(outcome?.unwrap_or_else(|_| Err(Error::unavailable("it took more than an hour"))))
    }
}

impl Sources<'_> {
    /// The entries that this run collects. Of several for one name, the last counts.
    pub(super) fn entries(&self) -> Vec<&ConfiguredSource> {
        let mut seen = HashSet::new();
        let mut entries: Vec<_> = self.service.config.sources.iter().rev().collect();
        entries.retain(|entry| seen.insert((&entry.name, is_pattern(&entry.name).then_some(&entry.source))));
        entries.retain(|entry| self.names.is_empty() || self.names.iter().any(|name| matches(&entry.name, name)));
        entries.reverse();
        entries
    }

    /// Collects them all, and sends each outcome as soon as it is known.
    pub(super) async fn collect(&self, outcomes: UnboundedSender<Outcome>) {
        let entries = self.entries();
        let claimed = Mutex::new(entries.iter().map(|entry| entry.name.clone()).collect());
        let listings = watch::Sender::new(());
        let collections: Vec<_> =
            entries.iter().map(|entry| self.collect_entry(entry, &claimed, listings.subscribe(), &outcomes)).collect();
        // A stored table may match an entry with wildcards and not be in its namespace. It need not wait for any source.
        let release_the_others = async {
            if entries.iter().any(|entry| is_pattern(&entry.name)) {
                listings.closed().await;
                let mut tables = Reader::new(&*self.service.store).tables().await.unwrap_or_default();
                tables.retain(|name| self.is_wanted(name) && !claimed.lock().contains(name));
                drop(outcomes.send(SourceOutcome { tables, collection: None }.into()));
            }
        };
        futures::join!(join_all(collections), release_the_others);
    }

    /// `claimed` has the names that some entry collects, so that no table is collected twice. `listing` is dropped once
    /// this entry's are among them.
    async fn collect_entry(
        &self,
        entry: &ConfiguredSource,
        claimed: &Mutex<HashSet<String>>,
        listing: watch::Receiver<()>,
        outcomes: &UnboundedSender<Outcome>,
    ) {
        // The receiver is gone only if the run could not start its checks. The statistics are still wanted.
        let send_for = |name: &str, tables, collection: Result<Collection>| {
            let collection = collection.map_err(|error| error.context(format_args!("cannot collect {name}")));
            drop(outcomes.send(SourceOutcome { tables, collection: Some(collection) }.into()));
        };
        let send = |name: &str, collection| send_for(name, vec![name.to_owned()], collection);
        if !is_pattern(&entry.name) {
            drop(listing);
            let collect = async |progress| {
                self.collect_table(open(&self.service.config, entry).await?, &entry.name, entry, progress).await
            };
            let outcome = self.backlog.work(&entry.name, collect).await;
            return outcome.into_iter().for_each(|outcome| send(&entry.name, outcome));
        }

        let namespace = format!("{} in {}", entry.name, entry.source);
        let (catalog, mut names) = match self.backlog.work(&namespace, |_| list(&self.service.config, entry)).await {
            Some(Ok(listed)) => listed,
            Some(Err(error)) => {
                // If the store fails too, the checks report that.
                let mut tables = self.stored_tables_of(entry).await.unwrap_or_default();
                tables.retain(|name| self.is_wanted(name) && claimed.lock().insert(name.clone()));
                return send_for(&entry.name, tables, Err(error));
            }
            None => return,
        };
        names.retain(|name| self.is_wanted(name) && claimed.lock().insert(name.clone()));
        drop(listing);
        let collect = async |name: &String| {
            let collect = async |progress| self.collect_table(catalog.table(name).await?, name, entry, progress).await;
            self.backlog.work(name, collect).await.into_iter().for_each(|outcome| send(name, outcome));
        };
        join_all(names.iter().map(|name| collect(name))).await;
    }

    pub(super) fn is_wanted(&self, name: &String) -> bool {
        self.names.is_empty() || self.names.contains(name)
    }

    /// The stored tables that an entry with wildcards has collected before.
    async fn stored_tables_of(&self, entry: &ConfiguredSource) -> Result<Vec<String>> {
        let store = &*self.service.store;
        let mut tables = Vec::new();
        for name in Reader::new(store).tables().await?.into_iter().filter(|name| matches(&entry.name, name)) {
            let settings = RecordEditor::open(store, &name).await?.record().map(|record| record.settings.clone());
            let is_ours = settings.is_some_and(|settings| {
                settings.catalog_env == entry.catalog_env && matches!(settings.source, Some(Source::InCatalog(_)))
            });
            tables.extend(is_ours.then_some(name));
        }
        Ok(tables)
    }

    async fn collect_table(
        &self,
        table: Table,
        name: &str,
        entry: &ConfiguredSource,
        progress: ProgressFn,
    ) -> Result<Collection> {
        let located = Located { table, name: Some(name.to_owned()), catalog_env: entry.catalog_env.clone() };
        let scan = ScanOptions { progress: Some(progress), ..ScanOptions::default() };
        let options = located.options(&CollectOptions { scan, ..CollectOptions::default() });
        self.service.collect_figures(&located.table, &options).await
    }
}

async fn open(config: &Config, entry: &ConfiguredSource) -> Result<Table> {
    match &entry.catalog_env {
        Some(variable) => config.connect_catalog(variable).await?.table(&entry.source).await,
        None => Table::open(&entry.source).await,
    }
}

/// The table that the configuration collects under this name, if it does.
pub(super) async fn open_named(config: &Config, name: &str) -> Result<Option<Table>> {
    if let Some(entry) = config.sources.iter().rfind(|entry| entry.name == name) {
        return open(config, entry).await.map(Some);
    }
    let namespace = config.sources.iter().find(|entry| matches(&entry.name, name));
    let Some(variable) = namespace.and_then(|entry| entry.catalog_env.as_deref()) else { return Ok(None) };
    config.connect_catalog(variable).await?.find(name).await
}

/// The catalog of an entry with wildcards, and the matching tables of its namespace.
async fn list(config: &Config, entry: &ConfiguredSource) -> Result<(Catalog, Vec<String>)> {
    let catalog = config.connect_catalog(entry.catalog_env.as_deref().unwrap_or_default()).await?;
    let mut names = catalog.tables(&entry.source).await?.unwrap_or_default();
    names.retain(|name| matches(&entry.name, name));
    if names.is_empty() {
        return Err(Error::invalid(format!("the catalog has no such table in a namespace {}", entry.source)));
    }
    Ok((catalog, names))
}
