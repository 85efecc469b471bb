//! `featwatch coverage`: hourly coverage of features, by experiment and label.

mod ingest;
#[cfg(feature = "kafka")]
mod kafka;
mod listing;
mod query;
mod selection;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use featwatch::coverage;
use featwatch::wording::counted;

use self::selection::StreamRange;
use crate::context::Context;

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Add samples from files, folders, standard input or Kafka; what was added before is not added again
    Ingest(Box<ingest::Ingest>),
    /// Count the samples that have a feature, or a combination of features
    Query(query::Query),
    /// List the streams
    Streams,
    /// List a stream's experiments
    Experiments(StreamRange),
    /// List a stream's features, each with its coverage
    Features(StreamRange),
    /// Merge segments as far as they go; ingest does most of this by itself
    Compact {
        /// The stream [default: all]
        #[arg(long, value_name = "NAME")]
        stream: Option<String>,
    },
    /// Delete the hours that a time range touches or, with no range, the whole stream
    Delete(StreamRange),
}

pub(crate) async fn run(command: Command, context: &Context) -> Result<ExitCode> {
    let result = match command {
        Command::Ingest(ingest) => ingest.run(context).await,
        Command::Query(query) => query.run(context).await,
        Command::Streams => listing::streams(context).await,
        Command::Experiments(selection) => listing::experiments(&selection, context).await,
        Command::Features(selection) => listing::features(&selection, context).await,
        Command::Compact { stream } => compact(stream, context).await,
        Command::Delete(selection) => delete(&selection, context).await,
    };
    result.map(|()| ExitCode::SUCCESS)
}

async fn compact(stream: Option<String>, context: &Context) -> Result<()> {
    let total = context.service().await?.compact(stream.as_deref()).await?;
    context.output(&total, || match total.segments_merged {
        0 => "There was nothing to merge.".to_owned(),
        merged => format!("Merged {merged} segments into {}.", total.segments_written),
    })
}

async fn delete(selection: &StreamRange, context: &Context) -> Result<()> {
    let (stream, range) = selection.open(context).await?;
    let whole = range == coverage::TimeRange::default();
    let deleted = if whole { stream.delete().await? } else { stream.delete_hours(range).await? };
    context.output(&deleted, || {
        let what = if whole { "the stream, with " } else { "" };
        format!("Deleted {what}{} in {}.", counted(deleted.records, "record"), counted(deleted.hours, "hour"))
    })
}
