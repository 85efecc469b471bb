//! A table and a stream of samples to try featwatch on.

mod platform;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use clap::Args;
use featwatch::coverage::{IngestOptions, Stream, TimeRange};
use featwatch::kvstore::{Clock, HOUR_MILLIS, SystemClock};
use featwatch::stats::{Grain, Query, TableStats};
use featwatch::tables::{CollectOptions, SAMPLE_SPIKE_COLUMN, write_sample_table};
use featwatch::{CheckOptions, Config, Service};
use featwatch_server::Options;
use serde::Serialize;
use serde_json::json;

use crate::checks::incident_lines;
use crate::context::Context;
use crate::output::{align_right, percent, table};
use crate::serve::{Listen, serve_until_stopped};
use crate::tables::View;

const TABLE: &str = "user_features";
const STREAM: &str = "ranking";
const SAMPLE_HOURS: i64 = 24;
const SAMPLES_PER_HOUR: usize = 500;
/// Each feature of the samples, and how often it is present.
const FEATURES: [(&str, f64); 3] = [("user_embedding", 0.97), ("item_ctr", 0.88), ("last_query", 0.41)];

#[derive(Args, Debug)]
pub(crate) struct Demo {
    /// Where to put the table, the samples and the store [default: a new temporary folder]
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
    /// Open the dashboard on made-up pipelines with incidents instead
    #[arg(long, conflicts_with = "dir")]
    serve: bool,
    #[command(flatten, next_help_heading = "With --serve")]
    listen: Listen,
}

#[derive(Serialize)]
struct Made<'a> {
    table: &'a str,
    samples: &'a str,
    store: &'a str,
    #[serde(flatten)]
    stats: &'a TableStats,
}

impl Demo {
    pub(crate) async fn run(self, context: &Context) -> Result<()> {
        let temporary = || tempfile::TempDir::with_prefix("featwatch-demo-").context("cannot make a temporary folder");
        if self.serve {
            let folder = temporary()?;
            let url = folder.path().to_str().context("the temporary folder is not UTF-8")?;
            return serve_platform(url, self.listen, context).await;
        }
        let dir = match self.dir {
            Some(dir) => std::path::absolute(dir)?,
            None => temporary()?.keep(),
        };
        let dir = dir.to_str().context("the folder's path is not UTF-8")?;
        let [table, samples, url] = [TABLE, "samples.jsonl", "store"].map(|name| format!("{dir}/{name}"));
        let now = SystemClock.now_millis();
        write_sample_table(Path::new(&table), now)?;
        write_samples(&samples, now).with_context(|| format!("cannot write {samples}"))?;

        let service = Service::open(&url).await?;
        let collection = service.collect(&table.as_str().into(), &CollectOptions::default()).await?;
        let incident = explain_incident(&service, &table).await?;
        let stats = service.table(TABLE, Query::default()).await?;
        let coverage = ingest(service.stream(STREAM)?, &samples).await?;

        let command = format!("featwatch --store '{}'", url.replace('\'', r"'\''"));
        context.output(&Made { table: &table, samples: &samples, store: &url, stats: &stats }, || {
            format!(
                "Wrote an Iceberg table and a day of training samples in {dir}, and collected them.\n{collection}\n\n\
                 {}\n\n{incident}\n\n{coverage}\n\n\
                 Your own store was not touched. Next:\n  \
                 {command} show {TABLE} --column {SAMPLE_SPIKE_COLUMN}\n  \
                 {command} check\n  \
                 {command} explain {TABLE}\n  \
                 {command} coverage query --stream {STREAM} --feature {}",
                View::default().text(&stats),
                FEATURES[1].0,
            )
        })
    }
}

/// Adds made-up pipelines, with their history of incidents, to the store at `url` and serves it.
async fn serve_platform(url: &str, listen: Listen, context: &Context) -> Result<()> {
    let options = Options { config: platform::config()?, ..listen.options()? };
    platform::fill(url, &options.config).await?;
    let service = Service::open(url).await?;
    let table = format!("{url}/{TABLE}");
    write_sample_table(Path::new(&table), SystemClock.now_millis())?;
    explain_incident(&service, &table).await?;
    let note = format!("The data is made up and kept in {url}; your own store is not touched. ");
    serve_until_stopped(service.store().clone(), options, &note, context).await
}

/// Collects and checks the sample table at `location` as the schedule does, and describes its incident.
async fn explain_incident(service: &Service, location: &str) -> Result<String> {
    let config = json!({"tables": [{"name": TABLE, "source": location, "slices": ["device"], "owner": "growth"}]});
    let service = service.clone().with_config(Config::parse(&config.to_string())?);
    let options = CheckOptions { names: vec![TABLE.to_owned()], ..CheckOptions::default() };
    let report = service.collect_and_check(&options, &|_| ()).await?;
    report.errors.first().cloned().map_or(Ok(()), Err)?;
    Ok(incident_lines(&report).trim_end().to_owned())
}

fn write_samples(path: &str, now: i64) -> Result<()> {
    let mut out = BufWriter::new(File::create_new(path)?);
    let mut rng = fastrand::Rng::with_seed(7);
    for hour in (1..=SAMPLE_HOURS).rev().map(|age| Grain::Hour.floor(now) - age * HOUR_MILLIS) {
        for _ in 0..SAMPLES_PER_HOUR {
            let ts = hour + rng.i64(0..HOUR_MILLIS);
            let experiment = if rng.bool() { "control" } else { "treatment" };
            let mut sample = json!({"ts": ts, "experiment": experiment, "label": u8::from(rng.f64() < 0.05)});
            for (feature, share) in FEATURES {
                sample[feature] = json!((rng.f64() < share).then(|| rng.u8(..)));
            }
            writeln!(out, "{sample}")?;
        }
    }
    Ok(out.flush()?)
}

/// Ingests the samples, and describes their coverage.
async fn ingest(stream: Stream, samples: &str) -> Result<String> {
    let mut ingest = stream.ingest(IngestOptions::default())?;
    ingest.file(Path::new(samples)).await?;
    ingest.finish().await?;
    let (records, features) = stream.feature_totals(TimeRange::default()).await?;
    let mut text = table(["Feature", "Coverage"]);
    text.add_rows(
        features.into_iter().map(|(name, covered)| [name, percent(Some(covered.all() as f64 / records.all() as f64))]),
    );
    Ok(format!("{STREAM}: {} samples\n\n{}", records.all(), align_right(text, [1])))
}
