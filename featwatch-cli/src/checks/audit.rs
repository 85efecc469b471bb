//! `featwatch audit`.

use std::ops::RangeInclusive;
use std::process::ExitCode;

use anyhow::Result;
use clap::{ArgGroup, Args};
use featwatch::tables::{Revision, Unpublished};
use featwatch::time::parse_period;

use super::explain::{Dialect, text};
use super::verdict::VerdictArgs;
use crate::context::Context;
use crate::tables::TableName;

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("data").required(true))]
pub(crate) struct AuditArgs {
    #[command(flatten)]
    table: TableName,
    /// An Iceberg branch
    #[arg(long, group = "data", value_name = "NAME")]
    branch: Option<String>,
    /// An Iceberg snapshot, the spark.wap.id that it was staged under, or a Delta version
    #[arg(long, group = "data", value_name = "ID", allow_negative_numbers = true)]
    snapshot: Option<String>,
    /// A folder of Parquet files that are to replace their periods in the table
    #[arg(long, group = "data", value_name = "PATH")]
    source: Option<String>,
    /// The period of the folder's rows, if neither they nor their paths tell it
    #[arg(long, value_name = "PERIOD", value_parser = parse_period, conflicts_with_all = ["branch", "snapshot"])]
    at: Option<RangeInclusive<i64>>,
    #[command(flatten)]
    dialect: Dialect,
    #[command(flatten)]
    verdict: VerdictArgs,
}

pub(super) async fn run(args: AuditArgs, context: &Context) -> Result<ExitCode> {
    let data = match args.branch.map(Revision::Branch).or(args.snapshot.map(Revision::Snapshot)) {
        Some(revision) => Unpublished::Revision(revision),
        None => {
            Unpublished::Folder { location: args.source.unwrap_or_default(), at: args.at.map(|span| *span.start()) }
        }
    };
    let service = context.service().await?.with_config(args.table.config(true)?);
    let audit = service.audit(&args.table.table(), &data).await?;
    context.output(&audit, || {
        let explanation = audit.explanation.iter().map(|it| text(&it.lines(), it.filter.as_ref(), &args.dialect));
        [args.verdict.text(&audit.report)].into_iter().chain(explanation).collect::<Vec<_>>().join("\n\n")
    })?;
    args.verdict.conclude(&audit.report, service.config())
}
