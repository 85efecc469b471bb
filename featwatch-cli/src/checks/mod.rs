//! The commands that judge statistics and look after alerts.

mod alerts;
mod backtest;
mod check;
mod collect;
mod series_file;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand};
use featwatch::checks::{CheckResult, Config};

use crate::context::{self, Context, printable};

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Judge what is new in the store, and send alerts
    Check(check::Options),
    /// Show what would have fired, in a ts,value CSV file or a stored table
    Backtest(backtest::Options),
    /// List the open incidents
    Incidents {
        /// Also list resolved ones
        #[arg(long)]
        all: bool,
    },
    /// Hold back alerts for a while
    #[command(subcommand)]
    Silence(alerts::SilenceCommand),
    /// Work with featwatch.yaml
    #[command(subcommand)]
    Config(ConfigCommand),
}

#[derive(Debug, Subcommand)]
pub(crate) enum ConfigCommand {
    /// Read a file and report the first mistake in it
    Validate {
        #[arg(default_value = Config::FILE_NAME)]
        file: PathBuf,
    },
    /// Print the file's JSON Schema
    Schema,
}

#[derive(Debug, Args)]
pub(crate) struct ConfigOption {
    /// Sources, rules, owners and alert channels [default: featwatch.yaml, if the working folder has one]
    #[arg(long, value_name = "FILE", env = "FEATWATCH_CONFIG")]
    config: Option<PathBuf>,
}

impl ConfigOption {
    pub(crate) fn load(&self) -> Result<Config> {
        let default = Some(Path::new(Config::FILE_NAME)).filter(|path| path.exists());
        Ok(self.config.as_deref().or(default).map(Config::load).transpose()?.unwrap_or_default())
    }
}

pub(crate) async fn run(command: Command, context: &Context) -> Result<ExitCode> {
    match command {
        Command::Check(options) => return check::run(options, context).await,
        Command::Backtest(options) => backtest::run(options, context).await?,
        Command::Incidents { all } => alerts::incidents(all, context).await?,
        Command::Silence(command) => alerts::silence(command, context).await?,
        Command::Config(ConfigCommand::Schema) => context::print(format_args!("{:#}", Config::json_schema()))?,
        Command::Config(ConfigCommand::Validate { file }) => {
            Config::load(&file)?;
            context.output(&serde_json::json!({"valid": true}), || format!("{} is valid", file.display()))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// A table of results, ending in a line break; nothing if there are none.
fn results_table<'a>(results: impl IntoIterator<Item = &'a CheckResult>) -> String {
    let mut table = context::table(["STATUS", "NAME", "PERIOD", "CHECK", "WHY"]);
    for result in results {
        let (status, period) = (result.status.to_string(), result.grain.label(result.ts));
        let cells = [status, result.table.to_string(), period, result.test.to_string(), result.message().to_string()];
        table.add_row(cells.map(|cell| printable(&cell)));
    }
    if table.is_empty() { String::new() } else { table.trim_fmt() + "\n" }
}
