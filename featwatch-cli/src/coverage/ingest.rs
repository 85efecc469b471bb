//! `featwatch coverage ingest`.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use clap::Args;
use featwatch::coverage::{self, Fields, IngestOptions, IngestReport, Labels, Overlap, Spellings};
use featwatch::time::{Zone, parse_duration};

use crate::context::Context;
use crate::output::{printable, progress, tell};
use crate::signal::stop_signal;
use crate::{allocator, failure};

const STANDARD_INPUT: &str = "standard input";
/// A file that takes longer than this has used enough memory for its return to be worth the time.
const LARGE_FILE_TIME: Duration = Duration::from_millis(100);

#[derive(Args, Debug)]
pub(crate) struct Ingest {
    /// JSON Lines, CSV or Parquet files (text may be in gzip or zstd), folders of them, or Iceberg or Delta tables,
    /// each by a path, s3://, gs:// or abfss://; a table's name in the catalog; - for standard input; or one kafka://host:port/topic
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<PathBuf>,
    /// The stream to add to, created on first use
    #[arg(long, value_name = "NAME")]
    stream: String,
    /// The catalog: https://… (REST), sqlite:///…, postgresql://… or glue://
    #[arg(long, value_name = "URL", env = "FEATWATCH_CATALOG", hide_env_values = true)]
    catalog: Option<Secret>,
    /// The field with the time: a date with or without a time of day, or a count since 1970
    #[arg(long, value_name = "FIELD", default_value_t = Fields::default().time)]
    time_field: String,
    /// The zone of times that name none, such as Europe/Berlin or +02:00 [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    time_zone: Option<Zone>,
    /// The field with the experiment or a list of them, if records have one
    #[arg(long, value_name = "FIELD", default_value_t = Fields::default().experiment)]
    experiment_field: String,
    /// The field with the label, if records have one
    #[arg(long, value_name = "FIELD", default_value_t = Fields::default().label)]
    label_field: String,
    /// The labels that are positive, such as click; alone, it makes all others negative [default: 1,true]
    #[arg(long, value_name = "LABELS", value_delimiter = ',', allow_hyphen_values = true)]
    positive_label: Vec<String>,
    /// The labels that are negative, such as no_click; alone, it makes all others positive [default: 0,false]
    #[arg(long, value_name = "LABELS", value_delimiter = ',', allow_hyphen_values = true)]
    negative_label: Vec<String>,
    /// Labels are numbers, and those above this one are positive
    #[arg(long, value_name = "NUMBER", allow_negative_numbers = true)]
    label_above: Option<f64>,
    /// The CSV cells that are missing values, such as NA, besides NULL, NaN and the like; "" is no others
    #[arg(long, value_name = "WORDS", value_delimiter = ',', allow_hyphen_values = true)]
    null_values: Option<Vec<String>>,
    /// The field with a list of the names of present features, if records have one
    #[arg(long, value_name = "FIELD", default_value_t = Fields::default().feature_list)]
    features_field: String,
    /// Store a file's good records even if others are malformed
    #[arg(long)]
    skip_bad: bool,
    /// Where malformed records are appended [default: NAME.rejects.jsonl]
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
    /// Count a new or changed file in full, even if it looks like one ingested before
    #[arg(long)]
    as_new: bool,
    /// Where new files may be a rerun of earlier ones or further records: replace, or add; remembered for the source
    #[arg(long, value_name = "CHOICE")]
    overlap: Option<Overlap>,
    /// From now on keep this stream's segments only so long, such as 7d; combinations over older hours become unknown
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    keep: Option<i64>,
    /// Publish JSON Lines from standard input as they come, instead of as one file when it ends
    #[arg(long)]
    follow: bool,
    /// How often records from Kafka or --follow are published
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "5s")]
    publish_every: i64,
    #[cfg(feature = "kafka")]
    #[command(flatten)]
    kafka: super::kafka::KafkaArgs,
}

/// A URL that may hold a password, and so is left out of logs.
#[derive(Clone)]
struct Secret(String);

impl From<String> for Secret {
    fn from(url: String) -> Self {
        Self(url)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(hidden)")
    }
}

impl Ingest {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let stream = context.service().await?.stream(&self.stream)?;
        let bar = progress("Ingesting; files done:", None);
        let messages = bar.clone();
        let notify = move |message: &str| messages.suspend(|| tell(printable(message)));
        let options = IngestOptions { notify: Arc::new(notify), ..self.options()? };
        let notify = options.notify.clone();
        let rejects = options.rejects.clone().unwrap_or_default();
        let mut ingest = stream.ingest(options)?;

        let mut refused = Vec::new();
        // An outage ends the command, and must not hide the files that were refused before it.
        let tell_refused = |refused: &[String]| refused.iter().for_each(|refusal| bar.suspend(|| tell(refusal)));
        let url =
            self.sources.iter().filter_map(|source| source.to_str()).find(|source| source.starts_with("kafka://"));
        if url.is_some() || self.follow {
            bar.finish_and_clear();
            ensure!(self.sources.len() == 1, "Kafka and --follow take one source; start another ingest for the others");
            self.endless(url, &mut ingest).await?;
        } else {
            // Each file stands alone, so a bad one does not hold up the rest.
            let mut last_settled = Instant::now();
            let mut settled = |outcome: featwatch::Result<()>| {
                bar.inc(1);
                if last_settled.elapsed() > LARGE_FILE_TIME {
                    allocator::return_freed_memory();
                }
                last_settled = Instant::now();
                match outcome {
                    // Files that are refused together have one reason.
                    Err(error) if !error.is_outage() => {
                        let reason = failure::describe(&error.into());
                        if !refused.iter().rev().take(100).any(|earlier| *earlier == reason) {
                            refused.push(reason);
                        }
                    }
                    other => other?,
                }
                Ok(())
            };
            self.finite(&mut ingest, &mut settled).await.inspect_err(|_| tell_refused(&refused))?;
        }
        let report = ingest.finish().await.inspect_err(|_| tell_refused(&refused))?;
        bar.finish_and_clear();
        if report.malformed > 0 {
            notify(&format!("The malformed records are in {}.", rejects.display()));
        }
        if refused.is_empty() || report.files + report.files_unchanged > 0 {
            context.output(&report, || summary(&report, stream.name()))?;
        }
        ensure!(refused.is_empty(), "{}", refused.join("\n"));
        Ok(())
    }

    fn options(&self) -> Result<IngestOptions> {
        let file_name = self.stream.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "_");
        let labels = Labels::new(self.positive_label.clone(), self.negative_label.clone(), self.label_above)?;
        Ok(IngestOptions {
            spellings: Spellings { time_zone: self.time_zone, labels, null_values: self.null_values.clone() },
            fields: Fields {
                time: self.time_field.clone(),
                experiment: self.experiment_field.clone(),
                label: self.label_field.clone(),
                feature_list: self.features_field.clone(),
            },
            skip_bad: self.skip_bad,
            as_new: self.as_new,
            overlap: self.overlap,
            rejects: Some(self.rejects.clone().unwrap_or_else(|| format!("{file_name}.rejects.jsonl").into())),
            keep_millis: self.keep,
            publish_every: Duration::from_millis(self.publish_every.unsigned_abs()),
            ..IngestOptions::default()
        })
    }

    async fn finite(
        &self,
        ingest: &mut coverage::Ingest,
        settled: &mut (impl FnMut(featwatch::Result<()>) -> featwatch::Result<()> + Send),
    ) -> featwatch::Result<()> {
        let catalog_url = self.catalog.as_ref().map(|url| url.0.as_str()).filter(|url| !url.is_empty());
        let is_pipe = |source: &PathBuf| source == Path::new("-");
        let is_name = |source: &PathBuf| source.components().count() == 1 && !is_pipe(source) && !source.exists();
        let (names, others): (Vec<_>, Vec<_>) =
            self.sources.iter().cloned().partition(|source| catalog_url.is_some() && is_name(source));
        let (pipes, locations): (Vec<_>, Vec<_>) = others.into_iter().partition(is_pipe);
        if !locations.is_empty() {
            ingest.files(&locations, &mut *settled).await?;
        }
        for name in names {
            ingest.table(catalog_url.unwrap_or_default(), &name.to_string_lossy(), &mut *settled).await?;
        }
        if !pipes.is_empty() {
            settled(ingest.reader(STANDARD_INPUT, std::io::stdin()).await)?;
        }
        Ok(())
    }

    async fn endless(&self, url: Option<&str>, ingest: &mut coverage::Ingest) -> Result<()> {
        let stop = stop_signal()?;
        match url {
            #[cfg(feature = "kafka")]
            Some(url) => ingest.kafka(self.kafka.source(url)?, stop).await?,
            #[cfg(not(feature = "kafka"))]
            Some(_) => bail!("this build lacks the Cargo feature `kafka`"),
            None if self.sources[0] == Path::new("-") => ingest.follow(STANDARD_INPUT, std::io::stdin(), stop).await?,
            None => bail!("--follow reads standard input: give - as the source"),
        }
        Ok(())
    }
}

fn summary(report: &IngestReport, stream: &str) -> String {
    let mut text = report.summary(stream);
    if report.outside_retention > 0 {
        text += " `featwatch store set --retention` lengthens it.";
    }
    if report.copies > 0 {
        text += " --as-new counts files that repeat others.";
    }
    text
}
