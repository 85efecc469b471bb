//! `show`, `tables` and `schema`: what the store holds.

use anyhow::{Context as _, Result, bail};
use clap::Args;
use featwatch::KVStore;
use featwatch::stats::{Column, Query, Reader, SchemaChange, TableStats};
use featwatch::wording::{did_you_mean, thousands};
use featwatch_server::answers::{ListedTable, Schema, Shown, TableList};

use super::render::{View, align_right, count, label};
use crate::context::{Context, printable, table};
use crate::time::{TimeRange, format_time};

#[derive(Args, Debug)]
pub(crate) struct Show {
    /// The table's name in the store
    name: String,
    #[command(flatten)]
    range: TimeRange,
    #[command(flatten)]
    view: View,
    /// Show the Nth earlier table of this name, which was recreated or replaced
    #[arg(long, value_name = "N")]
    replaced: Option<usize>,
}

impl Show {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let (from, to) = self.range.bounds()?;
        let query = Query { from, to, ranges: context.json && !self.view.is_one_column(), replaced: self.replaced };
        let store = context.store().await?;
        let stats = read(&*store, &self.name, query).await?;
        let column = self.view.column_index(&stats)?;
        let shown = Shown::of(&*store, stats, query, column).await?;
        context.output(&shown, || self.view.text_with(&shown.stats, shown.profile.as_ref()))
    }
}

async fn read(store: &dyn KVStore, name: &str, query: Query) -> Result<TableStats> {
    let reader = Reader::new(store);
    if let Some(stats) = reader.read(name, query).await? {
        return Ok(stats);
    } else if let Some(number) = query.replaced {
        bail!("{name} has no replaced table number {number}; `featwatch schema` lists them");
    }
    let hint = did_you_mean(name, &reader.tables().await?);
    bail!("the store has no table {name}{}", if hint.is_empty() { "; `featwatch tables` lists them" } else { &hint })
}

fn row(listed: &ListedTable) -> Vec<String> {
    let source = printable(listed.error.as_ref().or(listed.source.as_ref()).map_or("another writer", String::as_str));
    let newest = listed.grain.zip(listed.ts).map(|(grain, start)| label(grain, start, listed.dropped));
    let rows = if newest.is_some() { count(listed.rows) } else { String::new() };
    let [columns, periods] = [listed.columns, listed.periods].map(|count| count.map(thousands).unwrap_or_default());
    let figures = [columns, periods, newest.unwrap_or_default(), rows];
    [printable(&listed.name)].into_iter().chain(figures).chain([source]).collect()
}

pub(super) async fn tables(context: &Context) -> Result<()> {
    let listing = TableList::read(&*context.store().await?).await?;
    context.output(&listing, || {
        let mut text = table(["Table", "Columns", "Periods", "Newest", "Rows", "Source"]);
        text.add_rows(listing.tables.iter().map(row));
        if text.is_empty() {
            "No tables yet: `featwatch collect TABLE` adds one.".into()
        } else {
            align_right(text, &[1, 2, 4])
        }
    })?;
    listing.failure.map_or(Ok(()), Err).context("not every table could be read")
}

pub(super) async fn schema(name: &str, context: &Context) -> Result<()> {
    let schema = Schema::from(read(&*context.store().await?, name, Query { to: Some(0), ..Query::default() }).await?);
    context.output(&schema, || {
        let (mut columns, mut changes) = (table(["Id", "Column", "Type"]), table(["Time", "Column", "Change"]));
        for Column { id, name, data_type } in &schema.columns {
            columns.add_row([id.to_string(), printable(name), printable(data_type.as_deref().unwrap_or("unknown"))]);
        }
        let time = |millis: i64| format_time(millis - millis.rem_euclid(1000));
        for (number, millis) in (1..).zip(&schema.replaced) {
            changes.add_row([time(*millis), "(all)".into(), format!("table replaced; see `show --replaced {number}`")]);
        }
        for SchemaChange { ts, column, change, .. } in &schema.changes {
            changes.add_row([time(*ts), printable(column), printable(&change.to_string())]);
        }
        let changes = if changes.is_empty() { "No changes.".to_owned() } else { changes.trim_fmt() };
        format!("{}\n\n{changes}", align_right(columns, &[0]))
    })
}
