//! The `featwatch` command: parse, call, print.

// These macros panic when their output is closed or full.
#![deny(clippy::print_stderr, clippy::print_stdout)]

mod allocator;
mod checks;
mod context;
mod coverage;
mod demo;
mod failure;
mod logging;
mod output;
mod serve;
mod signal;
mod store;
mod tables;
mod time;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::context::Context;

/// Tells you whether your ML features are healthy.
#[derive(Debug, Parser)]
#[command(name = "featwatch", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(flatten)]
    context: Context,
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "\
Start with `featwatch demo`.

Times are dates (2025-08-01), RFC 3339, epoch milliseconds, or ages such as 7d or 1h30m. All are UTC.
Exit codes: 0 done, 1 a check failed, 2 bad usage or input, 3 a store or source could not be reached.";

#[derive(Debug, Subcommand)]
enum Command {
    /// Write a sample table and samples, collect them in a store of their own, and show the result
    Demo(demo::Demo),
    #[command(flatten)]
    Tables(tables::Command),
    /// Hourly coverage of features, by experiment and label
    #[command(subcommand)]
    Coverage(coverage::Command),
    #[command(flatten)]
    Checks(checks::Command),
    #[command(flatten)]
    Serve(serve::Command),
    /// Read and write the raw store
    #[command(subcommand)]
    Kv(store::kv::Command),
    /// Look after the store: its settings, its retention, a copy of it
    #[command(subcommand)]
    Store(store::admin::Command),
    /// Print a completion script for a shell
    Completions { shell: Shell },
}

fn main() -> ExitCode {
    let Cli { context, command } = Cli::parse();
    allocator::keep_freed_buffers();
    logging::start(context.verbose);
    let outcome = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(run(command, &context));
        // A read that hangs and was given up must not keep the process alive.
        runtime.shutdown_timeout(Duration::from_secs(1));
        outcome
    });
    outcome.unwrap_or_else(|error| failure::report(&error))
}

async fn run(command: Command, context: &Context) -> Result<ExitCode> {
    match command {
        Command::Demo(demo) => demo.run(context).await.map(|()| ExitCode::SUCCESS),
        Command::Tables(command) => tables::run(command, context).await,
        Command::Coverage(command) => coverage::run(command, context).await,
        Command::Checks(command) => checks::run(command, context).await,
        Command::Serve(command) => serve::run(command, context).await,
        Command::Kv(command) => store::kv::run(command, context).await.map(|()| ExitCode::SUCCESS),
        Command::Store(command) => store::admin::run(command, context).await.map(|()| ExitCode::SUCCESS),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "featwatch", &mut script);
            output::print(String::from_utf8(script)?)?;
            Ok(ExitCode::SUCCESS)
        }
    }
}
