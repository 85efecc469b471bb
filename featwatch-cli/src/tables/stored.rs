//! `show`, `tables` and `schema`: what the store holds.

use anyhow::{Context as _, Result};
use clap::Args;
use featwatch::answers::{ListedTable, ShowOptions};
use featwatch::stats::{Column, Query, SchemaChange, SetAside, SetAsideCause};
use featwatch::time::format_second;
use featwatch::wording::thousands;

use super::render::{View, label};
use crate::context::Context;
use crate::output::{align_right, count, printable, table};
use crate::time::TimeRange;

#[derive(Args, Debug)]
pub(crate) struct Show {
    /// The table's name in the store
    name: String,
    #[command(flatten)]
    range: TimeRange,
    #[command(flatten)]
    view: View,
    /// Show the Nth history that was set aside, when the table was replaced or got another time column
    #[arg(long, value_name = "N")]
    replaced: Option<usize>,
}

impl Show {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let (from, to) = self.range.bounds()?;
        let query = Query { from, to, ranges: context.json, replaced: self.replaced };
        let shown =
            context.service().await?.show(&self.name, &ShowOptions { query, column: self.view.column.clone() }).await?;
        context.output(&shown, || self.view.text_of(&shown))
    }
}

fn row(listed: &ListedTable) -> Vec<String> {
    let source = listed.error.as_ref().map(ToString::to_string).or_else(|| listed.source.clone());
    let source = printable(source.as_deref().unwrap_or("another writer"));
    let newest = listed.grain.zip(listed.ts).map(|(grain, start)| label(grain, start, listed.dropped));
    let rows = if newest.is_some() { count(listed.rows) } else { String::new() };
    let [columns, periods] = [listed.columns, listed.periods].map(|count| count.map(thousands).unwrap_or_default());
    let figures = [columns, periods, newest.unwrap_or_default(), rows];
    [printable(&listed.name)].into_iter().chain(figures).chain([source]).collect()
}

pub(super) async fn tables(context: &Context) -> Result<()> {
    let listing = context.service().await?.tables().await?;
    context.output(&listing, || {
        let mut text = table(["Table", "Columns", "Periods", "Newest", "Rows", "Source"]);
        text.add_rows(listing.tables.iter().map(row));
        if text.is_empty() {
            "No tables yet: `featwatch collect TABLE` adds one.".into()
        } else {
            align_right(text, [1, 2, 4])
        }
    })?;
    listing.failure.map_or(Ok(()), Err).context("not every table could be read")
}

pub(super) async fn schema(name: &str, context: &Context) -> Result<()> {
    let schema = context.service().await?.schema(name).await?;
    context.output(&schema, || {
        let mut columns = table(["Id", "Column", "Type"]);
        let mut changes = table(["Time", "Column", "Change"]);
        for Column { id, name, data_type } in &schema.columns {
            columns.add_row([id.to_string(), printable(name), printable(data_type.as_deref().unwrap_or("unknown"))]);
        }
        for (number, SetAside { ts, cause }) in (1..).zip(&schema.set_aside) {
            let what = match cause {
                SetAsideCause::TableReplaced => "table replaced".to_owned(),
                SetAsideCause::TimeColumnChanged { time_column: None } => "snapshots set aside".to_owned(),
                SetAsideCause::TimeColumnChanged { time_column: Some(column) } => {
                    format!("periods by {} set aside", printable(&column.name))
                }
            };
            changes.add_row([format_second(*ts), "(all)".into(), format!("{what}; see `show --replaced {number}`")]);
        }
        for SchemaChange { ts, column, change, .. } in &schema.changes {
            changes.add_row([format_second(*ts), printable(column), printable(&change.to_string())]);
        }
        let changes = if changes.is_empty() { "No changes.".to_owned() } else { changes.trim_fmt() };
        format!("{}\n\n{changes}", align_right(columns, [0]))
    })
}
