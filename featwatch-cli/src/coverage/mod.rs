//! `featwatch coverage`: hourly coverage of features, by experiment and label.

mod ingest;
#[cfg(feature = "kafka")]
mod kafka;
mod listing;
mod query;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand};
use featwatch::coverage::{self, Stream};
use featwatch::wording::counted;

use crate::context::Context;
use crate::time::TimeRange;

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Add samples from files, folders, standard input or Kafka; what was added before is not added again
    Ingest(Box<ingest::Ingest>),
    /// Count the samples that have a feature, or a combination of features
    Query(query::Query),
    /// List the streams
    Streams,
    /// List a stream's experiments
    Experiments(Selection),
    /// List a stream's features, each with its coverage
    Features(Selection),
    /// Merge segments as far as they go; ingest does most of this by itself
    Compact {
        /// The stream [default: all]
        #[arg(long, value_name = "NAME")]
        stream: Option<String>,
    },
    /// Delete the hours that a time range touches or, with no range, the whole stream
    Delete(Selection),
}

#[derive(Args, Debug)]
pub(crate) struct Selection {
    /// The stream
    #[arg(long, value_name = "NAME")]
    stream: String,
    #[command(flatten)]
    range: TimeRange,
}

impl Selection {
    async fn open(&self, context: &Context) -> Result<(Stream, coverage::TimeRange)> {
        let (from, to) = self.range.bounds()?;
        Ok((Stream::new(context.store().await?, &self.stream)?, coverage::TimeRange { from, to }))
    }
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
    let store = context.store().await?;
    let names = match stream {
        Some(name) => vec![name],
        None => Stream::list(&store).await?,
    };
    let mut total = coverage::Compaction::default();
    for name in names {
        let done = Stream::new(store.clone(), &name)?.compact().await?;
        total.segments_merged += done.segments_merged;
        total.segments_written += done.segments_written;
    }
    context.output(&total, || match total.segments_merged {
        0 => "There was nothing to merge.".to_owned(),
        merged => format!("Merged {merged} segments into {}.", total.segments_written),
    })
}

async fn delete(selection: &Selection, context: &Context) -> Result<()> {
    let (stream, range) = selection.open(context).await?;
    let whole = range == coverage::TimeRange::default();
    let deleted = if whole { stream.delete().await? } else { stream.delete_hours(range).await? };
    context.output(&deleted, || {
        let what = if whole { "the stream, with " } else { "" };
        format!("Deleted {what}{} in {}.", counted(deleted.records, "record"), counted(deleted.hours, "hour"))
    })
}
