//! `featwatch collect`.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use featwatch::hook::{Outcome, Skip, best_effort};
use featwatch::stats::{Patterns, TableSettings};
use featwatch::tables::profile::ProfileOptions;
use featwatch::tables::{CollectOptions, Collection};
use featwatch::time::parse_duration;
use featwatch::{Collected, NotCollected};

use super::source::TableArgs;
use crate::context::Context;
use crate::failure;
use crate::output::{print_json, printable, tell, tell_notes};

#[derive(Args, Debug)]
#[command(
    after_help = "The source, --time-column, --grain, --exact-ranges, --profile and --text-extremes are stored with \
                        the table, and later runs use them. `featwatch settings NAME` shows them."
)]
pub(crate) struct Collect {
    #[command(flatten)]
    source: TableArgs,
    /// Stop reading columns for exact ranges
    #[arg(long, conflicts_with = "exact_ranges")]
    no_exact_ranges: bool,
    /// Also read the new and changed periods' rows, for each column's distinct count, quantiles and histogram, and the
    /// frequent values of the columns that the config names
    #[arg(long, conflicts_with = "metadata_only")]
    profile: bool,
    /// Stop making profiles; those of unchanged periods stay
    #[arg(long, conflicts_with = "profile")]
    no_profile: bool,
    /// The text and binary columns whose minimum and maximum are stored, cut to 64 bytes; * and ? are wildcards, and ""
    /// is none
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    text_extremes: Option<Vec<String>>,
    /// The name to store it under [default: its name in the catalog, or its folder's]
    #[arg(long)]
    name: Option<String>,
    /// Take the name from another table that has it, setting that table's statistics aside
    #[arg(long)]
    replace: bool,
    /// For the end of a job: report a failure but exit with 0, and stop at the deadline
    #[arg(long)]
    best_effort: bool,
    /// How long --best-effort may take
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "5m", requires = "best_effort")]
    deadline: i64,
}

impl Collect {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        if self.best_effort {
            self.run_best_effort(context);
            return Ok(());
        }
        let collected = self.collect(context).await?;
        context.output(&collected, || text(&collected))?;
        tell_problems(&collected);
        collected.failure().map_or(Ok(()), |error| Err(error.into()))
    }

    fn run_best_effort(self, context: &Context) {
        let outcome = match Skip::of(&self.source.name.table, &context.stats_dataset) {
            Some(reason) => Outcome::Skipped { reason },
            None => {
                let deadline = Duration::from_millis(self.deadline.unsigned_abs());
                let context = context.clone();
                best_effort(deadline, async move {
                    self.collect_whole(&context).await.map_err(|error| failure::describe(&error))
                })
            }
        };
        let printed = match &outcome {
            Outcome::Collected(collected) => {
                context.output(&outcome, || text(collected)).inspect(|()| tell_problems(collected))
            }
            other => {
                tell(format_args!("warning: {other}"));
                if context.json { print_json(other) } else { Ok(()) }
            }
        };
        printed.unwrap_or_else(|error| tell(format_args!("warning: {error:#}")));
    }

    /// As the hook does, this takes it for a failure if a single table could not be stored in full.
    async fn collect_whole(&self, context: &Context) -> Result<Collected> {
        let collected = self.collect(context).await?;
        match collected.failure() {
            Some(error) if matches!(collected, Collected::Table(_)) => Err(error.into()),
            _ => Ok(collected),
        }
    }

    async fn collect(&self, context: &Context) -> Result<Collected> {
        let config = self.source.name.config(self.profile)?;
        let service = context.service().await?.with_config(config);
        let (scan, bar) = self.source.options();
        let options = CollectOptions {
            name: self.name.clone(),
            replace: self.replace,
            scan,
            profile: self.profile.then(ProfileOptions::default),
            settings: TableSettings {
                exact_ranges: self.no_exact_ranges.then_some(false),
                profile: self.no_profile.then_some(false),
                text_extremes: self
                    .text_extremes
                    .as_ref()
                    .map(|names| Patterns::of(names.iter().filter(|name| !name.is_empty()))),
                ..TableSettings::default()
            },
        };
        let collected = service.collect_all(&self.source.name.table(), &options).await;
        bar.finish_and_clear();
        Ok(collected?)
    }
}

fn text(collected: &Collected) -> String {
    collected.to_string().lines().map(printable).collect::<Vec<_>>().join("\n")
}

fn tell_problems(collected: &Collected) {
    match collected {
        Collected::Table(collection) => tell_collection_notes(collection, ""),
        Collected::Namespace { tables, failures, .. } => {
            tables.iter().for_each(|table| tell_collection_notes(table, &format!("{}: ", table.name)));
            let partial = tables.iter().filter_map(|table| Some(table.failure()?.context(&table.name)));
            for error in partial.chain(failures.iter().map(|NotCollected { name, error }| error.context(name))) {
                failure::report(&error.into());
            }
        }
    }
}

pub(crate) fn tell_collection_notes(collection: &Collection, prefix: &str) {
    tell_notes(collection.notes().iter().map(|note| format!("{prefix}{note}")));
    collection.hints().iter().for_each(|hint| tell(failure::advice(hint)));
}
