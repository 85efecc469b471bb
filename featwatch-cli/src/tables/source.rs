//! Which table to read, and how.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use featwatch::tables::{Catalog, Depth, ScanOptions, Table};
use indicatif::ProgressBar;

use crate::context::progress;

#[derive(Args, Clone)]
pub(super) struct Source {
    /// The folder of an Iceberg or Delta table or of Parquet files (a path, s3:// or gs://), an Iceberg metadata.json,
    /// or a name in the catalog
    pub(super) table: String,
    /// The catalog: https://… (REST), sqlite:///…, postgresql://… or glue://
    #[arg(long, value_name = "URL", env = "FEATWATCH_CATALOG", hide_env_values = true)]
    catalog: Option<String>,
    /// The column that places rows in time, or `none` for one point per snapshot [default: a partition column]
    #[arg(long, value_name = "COLUMN")]
    time_column: Option<String>,
    /// Read only Iceberg's manifests, Delta's log or a folder's footers, and leave unknown what they do not say
    #[arg(long)]
    metadata_only: bool,
    /// Also read the columns whose minimum, maximum or NaN count would be unknown or only a bound
    #[arg(long, conflicts_with = "metadata_only")]
    exact_ranges: bool,
}

impl Source {
    /// The catalog, unless there is none or the table is given by its location.
    pub(super) async fn catalog(&self) -> Result<Option<Catalog>> {
        let path = Path::new(&self.table);
        // Any other folder may only happen to be named like a namespace; `./` in front makes it a location.
        let has_log = ["metadata", "_delta_log"].iter().any(|log| path.join(log).is_dir());
        let is_location = self.table.contains('/') || path.is_file() || has_log;
        match self.catalog.as_ref().filter(|url| !url.is_empty() && !is_location) {
            Some(url) => Ok(Some(Catalog::connect(url).await?)),
            None => Ok(None),
        }
    }

    pub(super) async fn open(&self) -> Result<Table> {
        Ok(match self.catalog().await? {
            Some(catalog) => catalog.table(&self.table).await?,
            None => Table::open(&self.table).await?,
        })
    }

    pub(super) fn options(&self) -> ScanOptions {
        let depth = match (self.metadata_only, self.exact_ranges) {
            (true, _) => Depth::Metadata,
            (_, true) => Depth::ExactRanges,
            _ => Depth::Counts,
        };
        ScanOptions { time_column: self.time_column.clone(), depth, progress: None }
    }

    /// The options, reporting to a new progress bar.
    pub(super) fn options_with_bar(&self) -> (ScanOptions, ProgressBar) {
        let bar = progress("Reading the table", Some(0));
        let shown = bar.clone();
        let report = move |done, known| {
            shown.set_length(known);
            shown.set_position(done);
        };
        (ScanOptions { progress: (!bar.is_hidden()).then(|| Arc::new(report) as _), ..self.options() }, bar)
    }
}

/// Leaves out the catalog's URL, which may hold a password.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").field("table", &self.table).finish_non_exhaustive()
    }
}
