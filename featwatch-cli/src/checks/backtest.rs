//! `featwatch backtest`.

use std::fs::File;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use featwatch::answers::{SeriesFile, SeriesPoint, backtest_series};
use featwatch::checks::Status;
use featwatch::time::format_time;
use featwatch::{Config, Hint};

use super::results::results_table;
use crate::context::{ConfigOption, Context};
use crate::output::{self, tell_notes};

#[derive(Debug, Args)]
pub(crate) struct BacktestArgs {
    /// A CSV file with the columns ts and value (- for standard input), or the name of a stored table or stream
    #[arg(value_name = "FILE|NAME")]
    source: String,
    /// Only this column, feature or metric
    #[arg(long)]
    column: Option<String>,
    #[command(flatten)]
    config: ConfigOption,
}

pub(super) async fn run(options: BacktestArgs, context: &Context) -> Result<()> {
    let path = Path::new(&options.source);
    let source = &options.source;
    // A table is often named after a folder that lies right here.
    let is_file = source == "-" || path.exists() && !path.is_dir() || source.to_lowercase().ends_with(".csv");
    if is_file {
        ensure!(options.column.is_none(), "--column applies to a stored table, and {source} is a file");
        file(path, context)
    } else {
        table(source, options.column.as_deref(), options.config.load()?, context).await
    }
}

fn file(path: &Path, context: &Context) -> Result<()> {
    let read = || -> Result<_> {
        Ok(if path == "-" { SeriesFile::read(std::io::stdin()) } else { SeriesFile::read(File::open(path)?) }?)
    };
    let SeriesFile { samples, rows_without_value } =
        read().with_context(|| format!("cannot read {}", path.display()))?;
    tell_notes((rows_without_value > 0).then(|| format!("{rows_without_value} rows without a value are left out")));
    let points = backtest_series(&samples);
    context.output(&points, || {
        let mut table = output::table(["TIME", "VALUE", "EXPECTED", "FROM", "TO"]);
        for SeriesPoint { ts, value, expected, .. } in points.iter().filter(|point| point.anomaly) {
            let figures = [expected.value, expected.low, expected.high]
                .map(|figure| (figure.unwrap_or(f64::NAN) as f32).to_string());
            table.add_row([format_time(*ts), value.to_string()].into_iter().chain(figures));
        }
        let count = |status| points.iter().filter(|point| point.status == status).count();
        let rows = if table.is_empty() { String::new() } else { table.trim_fmt() + "\n" };
        let all = points.len();
        let anomalies = count(Status::Fail);
        let unknown = count(Status::Unknown);
        format!("{rows}{anomalies} of {all} points are anomalies; the first {unknown} have too little history.")
    })
}

async fn table(name: &str, column: Option<&str>, config: Config, context: &Context) -> Result<()> {
    let backtest = context.service().await?.with_config(config).backtest(name, column).await;
    let backtest = match backtest {
        Err(error) if error.hints().contains(&Hint::ListTables) => {
            Err(error.context(format_args!("{name:?} is neither a file nor a table or stream")))
        }
        other => other,
    }?;
    context.output(&backtest, || {
        let problems: Vec<_> =
            backtest.points.iter().filter(|point| point.anomaly).map(|point| &point.result).collect();
        let periods = problems.chunk_by(|a, b| a.ts == b.ts).count();
        format!("{}Checks would have fired in {periods} of {} periods.", results_table(problems), backtest.periods)
    })
}
