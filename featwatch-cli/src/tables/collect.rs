use std::fmt;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use featwatch::checks::Config;
use featwatch::hook::{Outcome, Skip, best_effort};
use featwatch::kvstore::KVStore;
use featwatch::tables::{Catalog, CollectOptions, Collection, ScanOptions, Table};
use featwatch::{Error, ErrorKind};
use featwatch_server::profile_options;
use futures::{StreamExt, stream};
use serde::Serialize;

use super::print_notes;
use super::source::Source;
use crate::checks::ConfigOption;
use crate::context::{Context, print_json, printable, progress};
use crate::time::parse_duration;

/// Small tables mostly wait for their catalog and their storage, so a few are collected at once.
const TABLES_AT_ONCE: usize = 4;

#[derive(Args, Debug)]
pub(crate) struct Collect {
    #[command(flatten)]
    source: Source,
    /// The name to store it under [default: its name in the catalog, or its folder's]
    #[arg(long)]
    name: Option<String>,
    /// Take the name from another table that has it, setting that table's statistics aside
    #[arg(long)]
    replace: bool,
    /// Also read the new and changed periods' rows, for each column's distinct count, quantiles and histogram, and the
    /// frequent values of the columns that the config names
    #[arg(long, conflicts_with = "metadata_only")]
    profile: bool,
    #[command(flatten)]
    config: ConfigOption,
    /// For the end of a job: report a failure but exit with 0, and stop at the deadline
    #[arg(long)]
    best_effort: bool,
    /// How long --best-effort may take
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "5m", requires = "best_effort")]
    deadline: i64,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Summary {
    Table(Box<Collection>),
    Namespace { namespace: String, tables: Vec<Collection>, failures: Vec<Failure> },
}

#[derive(Serialize)]
struct Failure {
    name: String,
    error: String,
    #[serde(skip)]
    kind: ErrorKind,
}

impl Collect {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        if !self.best_effort {
            let summary = self.collect(context).await?;
            context.output(&summary, || &summary)?;
            summary.print_notes();
            return summary.failure().map_or(Ok(()), |error| Err(error.into()));
        }
        let outcome = if context.stats_dataset.trim().is_empty() {
            Outcome::Skipped { reason: Skip::NoStatsDataset }
        } else if self.source.table.trim().is_empty() {
            Outcome::Skipped { reason: Skip::NoOutput }
        } else {
            let (deadline, context) = (Duration::from_millis(self.deadline.unsigned_abs()), context.clone());
            best_effort(deadline, async move { self.collect(&context).await })
        };
        let printed = match &outcome {
            Outcome::Collected(summary) => context.output(&outcome, || summary).inspect(|()| summary.print_notes()),
            other => {
                eprintln!("warning: {}", printable(&other.to_string()));
                if context.json { print_json(other) } else { Ok(()) }
            }
        };
        printed.unwrap_or_else(|error| eprintln!("warning: {error:#}"));
        Ok(())
    }

    async fn collect(&self, context: &Context) -> Result<Summary> {
        // Only profiles need the config, and a mistake in it must not stop a job's counts.
        let config = self.profile.then(|| self.config.load()).transpose()?;
        let name = &self.source.table;
        let table = match self.source.catalog().await? {
            None => Table::open(name).await?,
            Some(catalog) => match catalog.find(name).await? {
                Some(table) => table,
                None => return self.collect_namespace(&catalog, config.as_ref(), context).await,
            },
        };
        let (store, (scan, bar)) = (context.store().await?, self.source.options_with_bar());
        let collection = self.collect_table(&table, &*store, config.as_ref(), scan).await;
        bar.finish_and_clear();
        Ok(Summary::Table(collection?.into()))
    }

    /// Given a config, it profiles the table too.
    async fn collect_table(
        &self,
        table: &Table,
        store: &dyn KVStore,
        config: Option<&Config>,
        scan: ScanOptions,
    ) -> Result<Collection, Error> {
        let name = self.name.as_deref().unwrap_or(table.name());
        let profile = config.map(|config| profile_options(config, name));
        let options = CollectOptions {
            name: self.name.clone(),
            replace: self.replace,
            scan,
            profile,
            ..CollectOptions::default()
        };
        table.collect(store, &options).await
    }

    async fn collect_namespace(
        &self,
        catalog: &Catalog,
        config: Option<&Config>,
        context: &Context,
    ) -> Result<Summary> {
        let namespace = self.source.table.trim_end_matches(".*").to_owned();
        let names = catalog.tables(&namespace).await?;
        let names = names.with_context(|| format!("the catalog has no table or namespace {namespace}"))?;
        ensure!(self.name.is_none(), "--name is for one table, and {namespace} is a namespace");
        let (store, bar) = (context.store().await?, progress("Collecting tables", Some(names.len() as u64)));
        let store = &*store;
        let collect = |name: String| async move {
            let collection =
                async { self.collect_table(&catalog.table(&name).await?, store, config, self.source.options()).await };
            collection.await.map_err(|error| Failure {
                name: name.clone(),
                error: error.to_string(),
                kind: error.kind(),
            })
        };
        let (mut tables, mut failures) = (Vec::new(), Vec::new());
        let mut results = stream::iter(names).map(collect).buffered(TABLES_AT_ONCE);
        while let Some(result) = results.next().await {
            match result {
                Ok(collection) => tables.push(collection),
                Err(failure) => failures.push(failure),
            }
            bar.inc(1);
        }
        Ok(Summary::Namespace { namespace, tables, failures })
    }
}

impl Summary {
    fn print_notes(&self) {
        match self {
            Self::Table(collection) => print_notes(collection.notes()),
            Self::Namespace { tables, failures, .. } => {
                for table in tables {
                    print_notes(table.notes().iter().map(|note| format!("{}: {note}", table.name)));
                }
                for Failure { name, error, .. } in failures {
                    eprintln!("error: {}", printable(&format!("{name}: {error}")));
                }
            }
        }
    }

    /// An outage decides the exit code before bad input does, because trying again may cure it.
    fn failure(&self) -> Option<Error> {
        let Self::Namespace { tables, failures, .. } = self else { return None };
        let worst = failures.iter().min_by_key(|failure| failure.kind == ErrorKind::InvalidInput)?;
        Some(Error::new(
            worst.kind,
            format!("{} of {} tables were not collected", failures.len(), failures.len() + tables.len()),
        ))
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Table(collection) => f.write_str(&printable(&collection.to_string())),
            Self::Namespace { namespace, tables, failures } => {
                tables.iter().try_for_each(|table| writeln!(f, "{}", printable(&table.to_string())))?;
                write!(
                    f,
                    "Collected {} of {} tables in {}.",
                    tables.len(),
                    tables.len() + failures.len(),
                    printable(namespace)
                )
            }
        }
    }
}
