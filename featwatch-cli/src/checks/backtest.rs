use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use featwatch::checks::{Config, Detector, Expected, Measure, Status, usual_step};
use featwatch::stats::{Query, Reader};
use featwatch_server::answers;
use serde::Serialize;

use super::{ConfigOption, results_table, series_file};
use crate::context::{self, Context};
use crate::time::format_time;

#[derive(Debug, Args)]
pub(crate) struct Options {
    /// A CSV file with the columns ts and value (- for standard input), or the name of a stored table
    #[arg(value_name = "FILE|NAME")]
    source: String,
    /// Of a table, only this column or metric
    #[arg(long)]
    column: Option<String>,
    #[command(flatten)]
    config: ConfigOption,
}

#[derive(Serialize)]
struct FilePoint {
    ts: i64,
    value: f64,
    anomaly: bool,
    status: Status,
    expected: Expected,
}

pub(super) async fn run(options: Options, context: &Context) -> Result<()> {
    let (path, source) = (Path::new(&options.source), &options.source);
    // A table is often named after a folder that lies right here.
    let is_file = source == "-" || path.exists() && !path.is_dir() || source.to_lowercase().ends_with(".csv");
    if is_file {
        ensure!(options.column.is_none(), "--column applies to a stored table, and {source} is a file");
        file(path, context)
    } else {
        table(source, options.column.as_deref(), &options.config.load()?, context).await
    }
}

fn file(path: &Path, context: &Context) -> Result<()> {
    let series = series_file::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let detector = Detector::new(Measure::Amount, usual_step(series.iter().map(|sample| sample.ts)));
    let points = series.iter().zip(detector.bands(&series)).map(|(sample, band)| {
        let status =
            band.map_or(Status::Unknown, |band| if band.contains(sample.value) { Status::Pass } else { Status::Fail });
        let expected = band.map(Expected::from).unwrap_or_default();
        FilePoint { ts: sample.ts, value: sample.value, anomaly: status == Status::Fail, status, expected }
    });
    let points: Vec<_> = points.collect();
    context.output(&points, || {
        let mut table = context::table(["TIME", "VALUE", "EXPECTED", "FROM", "TO"]);
        for FilePoint { ts, value, expected, .. } in points.iter().filter(|point| point.anomaly) {
            let figures = [expected.value, expected.low, expected.high]
                .map(|figure| (figure.unwrap_or(f64::NAN) as f32).to_string());
            table.add_row([format_time(*ts), value.to_string()].into_iter().chain(figures));
        }
        let count = |status| points.iter().filter(|point| point.status == status).count();
        let rows = if table.is_empty() { String::new() } else { table.trim_fmt() + "\n" };
        let (all, anomalies, unknown) = (points.len(), count(Status::Fail), count(Status::Unknown));
        format!("{rows}{anomalies} of {all} points are anomalies; the first {unknown} have too little history.")
    })
}

async fn table(name: &str, column: Option<&str>, config: &Config, context: &Context) -> Result<()> {
    let store = context.store().await?;
    let stats =
        Reader::new(&*store).read(name, Query { ranges: config.needs_ranges(name), ..Query::default() }).await?;
    let stats = stats.with_context(|| format!("{name:?} is neither a file nor a table in the store"))?;
    let points = answers::backtest(&*store, &stats, config, column).await?;
    context.output(&points, || {
        let problems: Vec<_> = points.iter().filter(|point| point.anomaly).map(|point| &point.result).collect();
        let periods = problems.chunk_by(|a, b| a.ts == b.ts).count();
        format!("{}Checks would have fired in {periods} of {} periods.", results_table(problems), stats.periods.len())
    })
}
