//! `featwatch store`.

use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};
use clap::{ArgGroup, Subcommand};
use featwatch::kvstore::Retention;
use featwatch::wording::counted;
use featwatch::{KVStore, Service, Store};
use serde_json::json;

use super::import::ImportChronon;
use super::url::Url;
use crate::context::{ConfigOption, Context};
use crate::failure;
use crate::output::printable;
use crate::output::progress;
use featwatch::time::format_duration;
use featwatch::time::parse_duration;

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Show where the store is, its retention and its durability
    Info,
    /// Change how long the store keeps statistics; if interrupted, run it again
    #[command(group(ArgGroup::new("setting").required(true).multiple(true)))]
    Set {
        /// How long a cell lives from its own timestamp, such as 400d
        #[arg(long, value_name = "DURATION", value_parser = parse_duration, group = "setting")]
        retention: Option<i64>,
        /// How many of its newest cells a key keeps for each month
        #[arg(long, value_name = "COUNT", group = "setting")]
        max_cells: Option<usize>,
        /// Agree to delete what a shorter retention or a lower cap no longer keeps
        #[arg(long)]
        yes: bool,
    },
    /// Delete the stored minima and maxima of text and binary columns that no setting names
    Redact {
        #[command(flatten)]
        config: ConfigOption,
    },
    /// Copy the settings and all data to another store, leaving this one alone
    Copy {
        /// The store to copy to
        #[arg(value_name = "URL")]
        target: Url,
    },
    /// Copy the history from Chronon's own Bigtable table, leaving that alone
    ImportChronon(ImportChronon),
}

pub(crate) async fn run(command: Command, context: &Context) -> Result<()> {
    let chosen = |old: Retention| match command {
        Command::Set { retention, max_cells, .. } => {
            Retention { ttl_millis: retention.unwrap_or(old.ttl_millis), max_cells: max_cells.unwrap_or(old.max_cells) }
        }
        _ => old,
    };
    let initial = chosen(Retention::default());
    initial.check()?;
    let store = context.open_or_create(initial).await?;
    match command {
        Command::Info => info(&store, context).await,
        Command::Set { yes, .. } => {
            let old = store.retention().await?;
            let new = chosen(old);
            ensure!(
                yes || !old.is_shortened_by(&new),
                "going from {} to {} deletes what falls outside; add --yes to do that",
                in_words(&old),
                in_words(&new)
            );
            let bar = progress("Rewriting rows", None);
            let change = store.set_retention(new, &|rows| bar.inc(rows)).await;
            bar.finish_and_clear();
            change.context("the change is unfinished; run the same command again to go on")?;
            info(&store, context).await
        }
        Command::Redact { config } => {
            let redacted = Service::new(Arc::new(store.clone())).with_config(config.load()?).redact().await?;
            store.erase_deleted().await?;
            context.output(&redacted, || {
                let periods = counted(redacted.periods, "period");
                format!("Removed text from {periods} of {}.", counted(redacted.tables, "table"))
            })?;
            // The last of them ends the command.
            let Some((last, others)) = redacted.errors.split_last() else { return Ok(()) };
            failure::report_all(others);
            Err(last.clone().into())
        }
        Command::Copy { target } => {
            let target = context.open_at(&target.0, store.retention().await?).await?;
            let bar = progress("Copying rows", None);
            let copied = store.copy_to(&target, &|rows| bar.inc(rows)).await;
            bar.finish_and_clear();
            let copied = copied?;
            context.output(&copied, || {
                format!(
                    "Copied {} cells and {} plain values ({} bytes).",
                    copied.cells, copied.plain_values, copied.bytes
                )
            })
        }
        Command::ImportChronon(import) => import.run(&store, context).await,
    }
}

fn in_words(retention: &Retention) -> String {
    format!("{} and {} cells per key and month", format_duration(retention.ttl_millis), retention.max_cells)
}

async fn info(store: &Store, context: &Context) -> Result<()> {
    let info = store.info().await?;
    let mut document = json!({
        "format_version": info.format_version,
        "retention_millis": info.retention.ttl_millis,
        "max_cells": info.retention.max_cells,
        "retention_change_unfinished": info.retention_change_unfinished,
        "problems": info.problems,
    });
    info.details.iter().for_each(|(name, value)| document[name] = json!(value));
    context.output(&document, || {
        let mut lines = info.details.clone();
        lines.extend([("format", info.format_version.to_string()), ("retention", in_words(&info.retention))]);
        lines.extend(info.problems.iter().map(|problem| ("warning", problem.clone())));
        lines.iter().map(|(name, value)| format!("{name:<12}{}", printable(value))).collect::<Vec<_>>().join("\n")
    })
}
