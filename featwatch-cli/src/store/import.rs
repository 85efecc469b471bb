//! `featwatch store import-chronon`.

use anyhow::Result;
use clap::Args;
use featwatch::Store;
use featwatch::chronon::{self, ImportOptions, ImportSummary};

use super::url::Url;
use crate::context::Context;
use crate::output::progress;

#[derive(Args, Debug)]
pub(crate) struct ImportChronon {
    /// The instance that Chronon writes to: bigtable://project/instance
    #[arg(value_name = "URL")]
    source: Url,
    /// Chronon's table there [default: the stats dataset followed by _BATCH]
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// Import what this store keeps, instead of stopping if it would drop any part
    #[arg(long)]
    partial: bool,
    /// Replace values that this store already has and that differ
    #[arg(long)]
    overwrite: bool,
}

impl ImportChronon {
    pub(super) async fn run(self, store: &Store, context: &Context) -> Result<()> {
        let table = self.table.unwrap_or_else(|| format!("{}_BATCH", context.stats_dataset));
        let options = ImportOptions { table, partial: self.partial, overwrite: self.overwrite };
        let bar = progress("Importing rows", None);
        let summary = chronon::import(&self.source.0, store, &options, &|rows| bar.inc(rows)).await;
        bar.finish_and_clear();
        let summary = summary?;
        context.output(&summary, || in_words(&summary))
    }
}

fn in_words(summary: &ImportSummary) -> String {
    let mut lines = vec![format!("Tables found: {}. Values copied: {}.", summary.tables, summary.copied)];
    let others = [
        (summary.unchanged, "Already in the store"),
        (summary.kept, "Kept as the store has them, which --overwrite would replace"),
        (summary.not_stored, "Not stored, being outside what the store keeps"),
        (summary.other_rows, "Rows left out, being neither null counts nor schemas"),
    ];
    lines.extend(others.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{what}: {count}.")));
    lines.join("\n")
}
