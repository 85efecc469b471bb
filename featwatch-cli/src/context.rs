//! What every command shares: the global options, the store, and the ways to print.

use std::fmt::{self, Display};
use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use clap::Args;
use comfy_table::{ContentArrangement, Table, presets};
use featwatch::{DEFAULT_STATS_DATASET, KVStore, Store};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

#[derive(Args, Clone)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Context {
    /// Where history is kept: a folder, or a bigtable://, dynamodb://, cassandra:// or redis:// URL
    /// [default: a folder in your data directory]
    #[arg(long, global = true, env = "FEATWATCH_STORE", hide_env_values = true, value_name = "URL")]
    pub(crate) store: Option<String>,
    /// The physical table within the store (Chronon's table_stats_dataset)
    #[arg(long, global = true, env = "FEATWATCH_STATS_DATASET", default_value = DEFAULT_STATS_DATASET)]
    #[arg(value_name = "NAME")]
    pub(crate) stats_dataset: String,
    /// Print one JSON document on standard output
    #[arg(long, global = true)]
    pub(crate) json: bool,
}

/// Leaves out the store's URL, which may hold a password.
impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("stats_dataset", &self.stats_dataset).finish_non_exhaustive()
    }
}

impl Context {
    /// The user's store, created on first use.
    pub(crate) async fn store(&self) -> Result<Arc<dyn KVStore>> {
        Ok(Arc::new(self.open().await?))
    }

    /// The user's store, with the operations that look after it.
    pub(crate) async fn open(&self) -> Result<Store> {
        let url = match &self.store {
            Some(url) => url.clone(),
            None => {
                let data = dirs::data_dir().context("there is no user data folder: pass --store")?;
                data.join("featwatch").to_str().context("the user data folder is not UTF-8: pass --store")?.to_owned()
            }
        };
        Ok(featwatch::open_dataset(&url, &self.stats_dataset).await?)
    }

    /// Prints `value` as JSON under `--json`, and otherwise what `text` makes.
    pub(crate) fn output<T: Display>(&self, value: &impl Serialize, text: impl FnOnce() -> T) -> Result<()> {
        if self.json { print_json(value) } else { print(text()) }
    }
}

/// Prints a line on standard output. Unlike `println!`, it does not panic when the reader has gone.
pub(crate) fn print(text: impl Display) -> Result<()> {
    write_line(|out| write!(out, "{text}"))
}

pub(crate) fn print_json(value: &impl Serialize) -> Result<()> {
    write_line(|out| Ok(serde_json::to_writer(out, value)?))
}

fn write_line(write: impl FnOnce(&mut BufWriter<io::StdoutLock>) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| writeln!(out)).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Users' text with its control characters escaped, so that it cannot steer the terminal.
pub(crate) fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// An empty table in the style of every command.
pub(crate) fn table<T: ToString>(header: impl IntoIterator<Item = T>) -> Table {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Disabled);
    table.set_header(header.into_iter().map(|title| title.to_string()).collect::<Vec<_>>());
    table
}

/// A progress bar on standard error, drawn only on a terminal. Without a length it is a spinner with a count.
pub(crate) fn progress(message: &'static str, length: Option<u64>) -> ProgressBar {
    let (bar, template) = match length {
        Some(length) => (ProgressBar::new(length), "{msg} {wide_bar} {human_pos}/{human_len} {eta}"),
        None => (ProgressBar::no_length(), "{spinner} {msg} {human_pos}"),
    };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = bar.with_style(style).with_message(message).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(120));
    }
    bar
}
