//! The commands that compute, store and show tables' statistics.

mod collect;
mod demo;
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

/// A hint at the one of `known` that was probably meant.
fn did_you_mean<'a>(typed: &str, known: impl IntoIterator<Item = &'a String>) -> String {
    let likeness = |name: &&String| strsim::jaro_winkler(&typed.to_lowercase(), &name.to_lowercase());
    let closest =
        known.into_iter().filter(|name| likeness(name) > 0.8).max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    closest.map(|name| format!(" (did you mean {name}?)")).unwrap_or_default()
}
