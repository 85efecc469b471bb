//! The commands that compute, store and show tables' statistics.

mod collect;
mod distribution;
mod init;
mod inspect;
mod render;
mod slices;
mod source;
mod stored;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

pub(crate) use self::collect::tell_collection_notes;
pub(crate) use self::render::View;
pub(crate) use self::source::{TableName, TimeArgs};
use crate::context::Context;

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Compute a table's statistics and print them, without a store
    Inspect(inspect::Inspect),
    /// Print a featwatch.yaml that suits a table, and say which of its values that would store
    Init(init::Init),
    /// Compute the statistics of a table, or of a catalog's namespace, and store what has changed
    Collect(collect::Collect),
    /// Show a table's stored statistics
    Show(stored::Show),
    /// List the tables in the store
    Tables,
    /// List a table's columns, and when any were added, dropped, renamed or retyped
    Schema {
        /// The table's name in the store
        name: String,
    },
}

pub(crate) async fn run(command: Command, context: &Context) -> Result<ExitCode> {
    let result = match command {
        Command::Inspect(inspect) => inspect.run(context).await,
        Command::Init(init) => init.run(context).await,
        Command::Collect(collect) => collect.run(context).await,
        Command::Show(show) => show.run(context).await,
        Command::Tables => stored::tables(context).await,
        Command::Schema { name } => stored::schema(&name, context).await,
    };
    result.map(|()| ExitCode::SUCCESS)
}
