//! The ways to print. None of them panics when its reader has gone or its disk is full.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::time::Duration;

use anyhow::{Context as _, Result};
use comfy_table::{CellAlignment, ContentArrangement, Table, presets};
use featwatch::wording;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

pub(crate) const UNKNOWN: &str = "unknown";

/// Prints a line on standard error. A message that cannot be printed must not stop the work.
pub(crate) fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

pub(crate) fn tell_notes(notes: impl IntoIterator<Item = impl AsRef<str>>) {
    notes.into_iter().for_each(|note| tell(format_args!("note: {}", printable(note.as_ref()))));
}

/// Prints a line on standard output.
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

/// The table as text, with these columns aligned to the right.
pub(crate) fn align_right(mut table: Table, columns: impl IntoIterator<Item = usize>) -> String {
    for index in columns {
        let Some(column) = table.column_mut(index) else { break };
        column.set_cell_alignment(CellAlignment::Right);
    }
    table.trim_fmt()
}

pub(crate) fn count(count: Option<u64>) -> String {
    count.map_or(UNKNOWN.into(), wording::thousands)
}

pub(crate) fn percent(share: Option<f64>) -> String {
    share.map_or(UNKNOWN.into(), wording::percent)
}

/// A user's value, safe to print and short enough for a table.
pub(crate) fn shortened(value: &str) -> String {
    wording::shortened(&printable(value), 32)
}
