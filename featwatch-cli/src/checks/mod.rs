//! The commands that judge statistics and look after alerts.

mod alerts;
mod audit;
mod backtest;
mod check;
mod decisions;
mod explain;
mod results;
mod settings;
mod verdict;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use featwatch::Config;

pub(crate) use self::results::incident_lines;
use crate::context::Context;
use crate::output::print;

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Judge what is new in the store, and send alerts
    Check(check::CheckArgs),
    /// Judge a branch, a snapshot or a staging folder before it is published
    Audit(audit::AuditArgs),
    /// Say why a table or stream broke: the slice, the other columns and the commit
    Explain(explain::ExplainArgs),
    /// Show what would have fired, in a ts,value CSV file or a stored table or stream
    Backtest(backtest::BacktestArgs),
    /// List the open incidents
    Incidents {
        /// Also list resolved ones
        #[arg(long)]
        all: bool,
    },
    /// Record that a finding is no fault, or is the new normal
    Accept(decisions::AcceptArgs),
    /// Delete a table's or stream's history, settings and incidents
    Forget(decisions::ForgetArgs),
    /// Hold back alerts for a while
    #[command(subcommand)]
    Silence(alerts::SilenceCommand),
    /// Show the settings of a table or stream: the stored ones, with the configuration laid over them
    Settings(settings::SettingsArgs),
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

pub(crate) async fn run(command: Command, context: &Context) -> Result<ExitCode> {
    match command {
        Command::Check(options) => return check::run(options, context).await,
        Command::Audit(args) => return audit::run(args, context).await,
        Command::Accept(args) => return decisions::accept(args, context).await,
        Command::Forget(args) => return decisions::forget(args, context).await,
        Command::Explain(args) => explain::run(args, context).await?,
        Command::Backtest(options) => backtest::run(options, context).await?,
        Command::Incidents { all } => alerts::incidents(all, context).await?,
        Command::Silence(command) => alerts::silence(command, context).await?,
        Command::Settings(options) => settings::run(options, context).await?,
        Command::Config(ConfigCommand::Schema) => print(format_args!("{:#}", Config::json_schema()))?,
        Command::Config(ConfigCommand::Validate { file }) => {
            Config::load(&file)?;
            context.output(&serde_json::json!({"valid": true}), || format!("{} is valid", file.display()))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
