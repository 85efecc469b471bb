//! Which table to read, and how.

use std::fmt;
use std::sync::Arc;

use anyhow::Result;
use clap::{Args, ValueEnum};
use featwatch::stats::GrainSetting;
use featwatch::tables::{Depth, ScanOptions};
use featwatch::{Config, TableRef};
use indicatif::ProgressBar;

use crate::context::ConfigOption;
use crate::failure;
use crate::output::{progress, tell};

#[derive(Args, Debug)]
pub(super) struct TableArgs {
    #[command(flatten)]
    pub(super) name: TableName,
    #[command(flatten)]
    time: TimeArgs,
    /// In this run, read only Iceberg's manifests, Delta's log or a folder's footers, and leave unknown what they do
    /// not say
    #[arg(long)]
    metadata_only: bool,
    /// Also read the columns whose minimum, maximum or NaN count would be unknown or only a bound
    #[arg(long, conflicts_with = "metadata_only")]
    exact_ranges: bool,
}

#[derive(Args)]
pub(crate) struct TableName {
    /// The folder of an Iceberg or Delta table or of Parquet files (a path, s3://, gs:// or abfss://), a Parquet file, an
    /// Iceberg metadata.json, a name in the catalog, or the name of a table whose source is known
    pub(super) table: String,
    /// The catalog: https://… (REST), sqlite:///…, postgresql://… or glue://
    #[arg(long, value_name = "URL", env = "FEATWATCH_CATALOG", hide_env_values = true)]
    catalog: Option<String>,
    #[command(flatten)]
    config: ConfigOption,
}

#[derive(Args, Debug)]
pub(crate) struct TimeArgs {
    /// The column that places rows in time, `none` for one point per snapshot, or `auto` for a partition column
    /// [default: the table's setting, else auto]
    #[arg(long, value_name = "COLUMN")]
    time_column: Option<String>,
    /// The length of the periods, unless the table's time partitions are longer [default: the table's setting, else auto]
    #[arg(long, ignore_case = true)]
    grain: Option<GrainArg>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum GrainArg {
    Auto,
    Hour,
    Day,
}

impl TableName {
    pub(crate) fn table(&self) -> TableRef {
        TableRef { table: self.table.clone(), catalog: self.catalog.clone() }
    }

    /// A mistake in a file that merely lies in the working folder must not stop a job's counts. So unless it
    /// `is_needed` or was asked for, that is a warning.
    pub(crate) fn config(&self, is_needed: bool) -> Result<Config> {
        match self.config.load() {
            Err(error) if !is_needed && !self.config.is_given() => {
                tell(format_args!("warning: going on without {}", failure::describe(&error)));
                Ok(Config::default())
            }
            loaded => loaded,
        }
    }
}

impl TimeArgs {
    pub(crate) fn options(&self) -> ScanOptions {
        let grain = self.grain.map(|grain| match grain {
            GrainArg::Auto => GrainSetting::Auto,
            GrainArg::Hour => GrainSetting::Hour,
            GrainArg::Day => GrainSetting::Day,
        });
        ScanOptions { time_column: self.time_column.clone(), grain, ..ScanOptions::default() }
    }
}

impl TableArgs {
    /// The options, and the progress bar that they report to.
    pub(super) fn options(&self) -> (ScanOptions, ProgressBar) {
        let depth = match (self.metadata_only, self.exact_ranges) {
            (true, _) => Depth::Metadata,
            (_, true) => Depth::ExactRanges,
            _ => Depth::Counts,
        };
        let bar = progress("Reading", Some(0));
        let shown = bar.clone();
        let report = move |done, known| {
            shown.set_length(known);
            shown.set_position(done);
        };
        let progress = (!bar.is_hidden()).then(|| Arc::new(report) as _);
        (ScanOptions { depth, progress, ..self.time.options() }, bar)
    }
}

/// Leaves out the catalog's URL, which may hold a password.
impl fmt::Debug for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TableName").field("table", &self.table).finish_non_exhaustive()
    }
}
