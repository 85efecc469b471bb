//! Collects one table or a namespace, and inspects a table without storing anything.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

use futures::future::join_all;
use serde::Serialize;
use stats_checks::note_collected;
use stats_core::{Error, Result, TableSettings};
use stats_tables::{Catalog, CollectOptions, Collection, Inspection, ScanOptions, Table};

use super::locate::{Located, TableOrNamespace, TableRef};
use super::turns::Turns;
use crate::config::Config;
use crate::service::Service;

/// What [`Service::collect_all`] did.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Collected {
    /// It was given one table.
    Table(Box<Collection>),
    /// It was given a namespace of a catalog.
    Namespace {
        /// Its name.
        namespace: String,
        /// The tables that were collected, by name.
        tables: Vec<Collection>,
        /// The others.
        failures: Vec<NotCollected>,
    },
}

/// A table of a namespace that could not be collected.
#[derive(Debug, Serialize)]
pub struct NotCollected {
    /// Its name in the catalog.
    pub name: String,
    /// The cause.
    pub error: Error,
}

impl Collected {
    /// One error for all the tables that were not collected in full. An outage decides its kind before bad input does, because
    /// trying again may cure it.
    pub fn failure(&self) -> Option<Error> {
        let (tables, failures) = match self {
            Self::Table(collection) => return collection.failure(),
            Self::Namespace { tables, failures, .. } => (tables, failures),
        };
        let partial: Vec<_> = tables.iter().filter_map(Collection::failure).collect();
        let worst =
            failures.iter().map(|failure| &failure.error).chain(&partial).min_by_key(|error| !error.is_outage())?;
        let how = if partial.is_empty() { "" } else { " in full" };
        let all = failures.len() + tables.len();
        Some(Error::new(
            worst.kind(),
            format!("{} of {all} tables were not collected{how}", failures.len() + partial.len()),
        ))
    }
}

/// A line for each table, and for a namespace one with the count.
impl fmt::Display for Collected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Table(collection) => collection.fmt(f),
            Self::Namespace { namespace, tables, failures } => {
                tables.iter().try_for_each(|table| writeln!(f, "{table}"))?;
                write!(f, "Collected {} of {} tables in {namespace}.", tables.len(), tables.len() + failures.len())
            }
        }
    }
}

/// Computes a table's statistics without a store. `options` override what `config` says about the table.
pub async fn inspect(table: &TableRef, config: &Config, options: &ScanOptions) -> Result<Inspection> {
    let located = table.find_one(config, None).await?;
    located.table.inspect(&options.or(&config.table_settings(located.name()))).await
}

impl Service {
    /// Finds a table and collects it, as [`Self::collect_table`] does. A [`Collection::failure`] becomes the error, after all
    /// that could be stored has been.
    pub async fn collect(&self, table: &TableRef, options: &CollectOptions) -> Result<Collection> {
        let located = table.find_one(&self.config, Some(&*self.store)).await?;
        let collection = self.collect_table(&located.table, &located.options(options)).await?;
        collection.failure().map_or(Ok(collection), Err)
    }

    /// As [`Self::collect`], but `table` may also be a namespace of its catalog. Its tables are then collected side by
    /// side, one that fails does not stop the others, and the scan's progress counts tables instead of files.
    pub async fn collect_all(&self, table: &TableRef, options: &CollectOptions) -> Result<Collected> {
        match table.find(&self.config, Some(&*self.store)).await? {
            TableOrNamespace::Table(located) => {
                Ok(Collected::Table(self.collect_table(&located.table, &located.options(options)).await?.into()))
            }
            TableOrNamespace::Namespace { name, .. } if options.name.is_some() => {
                Err(Error::invalid(format!("a name in the store is for one table, and {name} is a namespace")))
            }
            TableOrNamespace::Namespace { catalog, name, tables } => {
                Ok(self.collect_namespace(&catalog, name, tables, options).await)
            }
        }
    }

    /// Computes what has changed in an open table, and stores it.
    ///
    /// `options` override the configuration, which overrides the table's stored settings. What either mentions is
    /// stored with the table, the configuration's check settings included.
    pub async fn collect_table(&self, table: &Table, options: &CollectOptions) -> Result<Collection> {
        let collection = self.collect_figures(table, options).await?;
        let store = &*self.store;
        let name = &collection.name;
        let failure = collection.failure();
        let noting = note_collected(store, name, failure.as_ref());
        futures::try_join!(self.config.policy().store_table_settings(store, name), noting)?;
        Ok(collection)
    }

    /// As [`Self::collect_table`], for a run whose check stores the check settings, or must not.
    pub(crate) async fn collect_figures(&self, table: &Table, options: &CollectOptions) -> Result<Collection> {
        let name = options.name.as_deref().unwrap_or(table.name());
        let settings = self.config.table_settings(name).overridden_by(&options.settings);
        table.collect(&*self.store, &CollectOptions { settings, ..options.clone() }).await
    }

    async fn collect_namespace(
        &self,
        catalog: &Catalog,
        namespace: String,
        names: Vec<String>,
        options: &CollectOptions,
    ) -> Collected {
        let turns = Turns::new();
        let done = AtomicU64::new(0);
        let collect = async |name: &String| {
            let collection = turns.take(async |progress| {
                let scan = ScanOptions { progress: Some(progress), ..options.scan.clone() };
                self.collect_table(&catalog.table(name).await?, &CollectOptions { scan, ..options.clone() }).await
            });
            let collection = collection.await;
            if let Some(progress) = &options.scan.progress {
                progress(done.fetch_add(1, Ordering::Relaxed) + 1, names.len() as u64);
            }
            collection
        };
        let outcomes = join_all(names.iter().map(&collect)).await;
        let mut tables = Vec::new();
        let mut failures = Vec::new();
        for (name, outcome) in names.into_iter().zip(outcomes.into_iter().flatten()) {
            match outcome {
                Ok(collection) => tables.push(collection),
                Err(error) => failures.push(NotCollected { name, error }),
            }
        }
        Collected::Namespace { namespace, tables, failures }
    }
}

impl Located {
    /// `asked`, with what is known from the way in which the table was found.
    pub(crate) fn options(&self, asked: &CollectOptions) -> CollectOptions {
        let found = TableSettings { catalog_env: self.catalog_env.clone(), ..TableSettings::default() };
        let name = asked.name.clone().or_else(|| self.name.clone());
        CollectOptions { name, settings: found.overridden_by(&asked.settings), ..asked.clone() }
    }
}
