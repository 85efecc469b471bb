//! `show`, `tables` and `schema`: what the store holds.

use anyhow::{Context as _, Result, bail};
use clap::Args;
use featwatch::stats::{Column, Grain, Query, Reader, SchemaChange, TableStats};
use serde::Serialize;

use super::did_you_mean;
use super::render::{View, align_right, count, period_label};
use crate::context::{Context, printable, table};
use crate::time::{TimeRange, format_time};

/// How many tables' statistics are in memory while they are listed.
const LIST_BATCH: usize = 50;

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
        let query = Query { from, to, ranges: context.json || self.view.is_one_column(), replaced: self.replaced };
        let mut stats = read(&self.name, query, context).await?;
        self.view.narrow(&mut stats)?;
        context.output(&stats, || self.view.text(&stats))
    }
}

async fn read(name: &str, query: Query, context: &Context) -> Result<TableStats> {
    let store = context.store().await?;
    let reader = Reader::new(&*store);
    if let Some(stats) = reader.read(name, query).await? {
        return Ok(stats);
    } else if let Some(number) = query.replaced {
        bail!("{name} has no replaced table number {number}; `featwatch schema` lists them");
    }
    bail!("the store has no table {name}{}; `featwatch tables` lists them", did_you_mean(name, &reader.tables().await?))
}

#[derive(Default, Serialize)]
struct Listed {
    name: String,
    columns: usize,
    periods: usize,
    grain: Option<Grain>,
    /// The start and the row count of the newest period.
    ts: Option<i64>,
    rows: Option<u64>,
    source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip)]
    newest: String,
}

impl Listed {
    fn new(stats: TableStats) -> Self {
        let newest = stats.periods.last();
        Self {
            columns: stats.columns.len(),
            periods: stats.periods.len(),
            grain: newest.map(|period| period.grain),
            ts: newest.map(|period| period.start),
            rows: newest.and_then(|period| period.rows),
            newest: newest.map(period_label).unwrap_or_default(),
            source: stats.record.map(|record| record.origin),
            name: stats.name,
            error: None,
        }
    }

    fn row(&self) -> Vec<String> {
        let source = printable(self.error.as_ref().or(self.source.as_ref()).map_or("another writer", String::as_str));
        let rows = if self.ts.is_some() { count(self.rows) } else { String::new() };
        let figures = [self.columns.to_string(), self.periods.to_string(), self.newest.clone(), rows];
        let figures = figures.map(|figure| if self.error.is_some() { String::new() } else { figure });
        [printable(&self.name)].into_iter().chain(figures).chain([source]).collect()
    }
}

pub(super) async fn tables(context: &Context) -> Result<()> {
    #[derive(Serialize)]
    struct Listing {
        tables: Vec<Listed>,
    }
    let store = context.store().await?;
    let (reader, mut tables, mut failure) = (Reader::new(&*store), Vec::new(), None);
    for names in reader.tables().await?.chunks(LIST_BATCH) {
        for (name, stats) in names.iter().zip(reader.read_many(names, Query::default()).await) {
            match stats {
                Ok(stats) => tables.extend(stats.map(Listed::new)),
                Err(error) => {
                    tables.push(Listed { name: name.clone(), error: Some(error.to_string()), ..Listed::default() });
                    failure = Some(error);
                }
            }
        }
    }
    let listing = Listing { tables };
    context.output(&listing, || {
        let mut text = table(["Table", "Columns", "Periods", "Newest", "Rows", "Source"]);
        text.add_rows(listing.tables.iter().map(Listed::row));
        if text.is_empty() {
            "No tables yet: `featwatch collect TABLE` adds one.".into()
        } else {
            align_right(text, &[1, 2, 4])
        }
    })?;
    failure.map_or(Ok(()), Err).context("not every table could be read")
}

pub(super) async fn schema(name: &str, context: &Context) -> Result<()> {
    #[derive(Serialize)]
    struct Schema<'a> {
        name: &'a str,
        columns: Vec<Column>,
        changes: Vec<SchemaChange>,
        /// When each earlier table of this name was replaced.
        replaced: Vec<i64>,
    }
    let stats = read(name, Query { to: Some(0), ..Query::default() }, context).await?;
    let schema = match stats.record {
        Some(record) => Schema { name, columns: record.schema, changes: record.history, replaced: record.replaced },
        None => Schema { name, columns: stats.columns, changes: Vec::new(), replaced: Vec::new() },
    };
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
