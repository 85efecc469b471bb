//! `featwatch explain`.

use std::ops::RangeInclusive;

use anyhow::Result;
use clap::Args;
use featwatch::explain::{Explained, without_store};
use featwatch::tables::explain::{ExplainOptions, Filter};
use featwatch::time::parse_period;

use crate::context::Context;
use crate::output::{printable, progress};
use crate::tables::{TableName, TimeArgs};

#[derive(Debug, Args)]
pub(crate) struct ExplainArgs {
    #[command(flatten)]
    table: TableName,
    /// The column, or a stream's feature [default: that of the open incident, else the row count]
    #[arg(long, visible_alias = "feature", value_name = "NAME")]
    column: Option<String>,
    /// The period: a date, 2025-08, or 2025-08-01T13 [default: that of the open incident, else the newest]
    #[arg(long, value_name = "PERIOD", value_parser = parse_period)]
    at: Option<RangeInclusive<i64>>,
    #[command(flatten)]
    time: TimeArgs,
    #[command(flatten)]
    dialect: Dialect,
}

#[derive(Debug, Args)]
pub(super) struct Dialect {
    /// Print the filter in Spark's SQL
    #[arg(long)]
    spark: bool,
}

pub(super) async fn run(args: ExplainArgs, context: &Context) -> Result<()> {
    let (table, config) = (args.table.table(), args.table.config(false)?);
    let needs_no_store = table.table.contains('/') && args.column.is_some();
    let options = ExplainOptions { column: args.column, at: args.at, scan: args.time.options() };
    let spinner = progress("Reading", None);
    let explained = match needs_no_store {
        true => Explained::Table(without_store(&table, &config, &options).await?.into()),
        false => context.service().await?.with_config(config).explain(&table, &options).await?,
    };
    drop(spinner);
    let filter = if let Explained::Table(explanation) = &explained { explanation.filter.as_ref() } else { None };
    context.output(&explained, || text(&explained.lines(), filter, &args.dialect))
}

pub(super) fn text(lines: &[String], filter: Option<&Filter>, dialect: &Dialect) -> String {
    let filter = filter.map(|filter| format!("WHERE {}", if dialect.spark { &filter.spark } else { &filter.sql }));
    lines.iter().chain(&filter).map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}
