//! The commands that compute, store and show tables' statistics.

mod collect;
mod demo;
mod distribution;
mod inspect;
mod render;
mod source;
mod stored;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

use crate::context::{Context, printable};

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Write a sample table and samples, collect them in a store of their own, and show the result
    Demo(demo::Demo),
    /// Compute a table's statistics and print them, without a store
    Inspect(inspect::Inspect),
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
        Command::Demo(demo) => demo.run(context).await,
        Command::Inspect(inspect) => inspect.run(context).await,
        Command::Collect(collect) => collect.run(context).await,
        Command::Show(show) => show.run(context).await,
        Command::Tables => stored::tables(context).await,
        Command::Schema { name } => stored::schema(&name, context).await,
    };
    result.map(|()| ExitCode::SUCCESS)
}

fn print_notes(notes: impl IntoIterator<Item = impl AsRef<str>>) {
    notes.into_iter().for_each(|note| eprintln!("note: {}", printable(note.as_ref())));
}
