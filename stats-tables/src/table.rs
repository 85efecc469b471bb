//! A table to compute statistics of.

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use serde::Serialize;
use stats_core::{Error, Grain, Result, Source, TableSettings, TableStats};
use stats_lake::moment::Moment;
use stats_lake::work::detached;

use crate::options::{Depth, ScanOptions, ScanReport};
use crate::profile::RowRecipe;
use crate::request::ScanRequest;
use crate::scan::{FoundPeriod, Scan, scan};

/// A table as it was when it was opened. Dropping the future of any operation stops its work.
#[derive(Clone, Debug)]
pub struct Table {
    pub(crate) data: stats_lake::Table,
    /// How a later run can open it again.
    pub(crate) source: Option<Source>,
    /// Set by [`Self::in_period`].
    pub(crate) period: Option<Moment>,
    /// If its files are only staged, the table that they are meant to join.
    pub(crate) published: Option<stats_lake::Table>,
}

/// A table's statistics, and how they were found.
#[derive(Clone, Debug, Serialize)]
pub struct Inspection {
    /// Every period, with ranges.
    #[serde(flatten)]
    pub stats: TableStats,
    /// How they were found.
    pub scan: ScanReport,
}

impl Table {
    pub(crate) fn new(data: stats_lake::Table, source: Option<Source>) -> Self {
        Self { data, source, period: None, published: None }
    }

    /// Opens the folder of an Iceberg table, a Delta table or some Parquet files, one Parquet file, or an Iceberg
    /// metadata file: a path, or a `file://`, `s3://`, `gs://` or `abfss://` URL.
    pub async fn open(location: &str) -> Result<Self> {
        let data = stats_lake::Table::open(location).await?;
        let source = Source::Location(data.origin().to_owned());
        Ok(Self::new(data, Some(source)))
    }

    /// Makes a table of Arrow batches, which must all have the same columns. See [`Self::from_reader`].
    ///
    /// ```
    /// # use std::sync::Arc;
    /// use arrow_array::{ArrayRef, Float64Array, RecordBatch};
    /// use stats_core::{Grain, time};
    /// use stats_tables::{ScanOptions, Table};
    ///
    /// # #[tokio::main]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let scores: ArrayRef = Arc::new(Float64Array::from(vec![Some(0.5), None]));
    /// let batch = RecordBatch::try_from_iter([("score", scores)])?;
    /// let table = Table::from_batches("users", [batch])?.in_period(time::parse_time("2025-08-01")?, Grain::Day)?;
    /// let stats = table.inspect(&ScanOptions::default()).await?.stats;
    /// assert_eq!(stats.periods[0].null_rate(0), Some(0.5));
    /// # Ok(())
    /// # }
    /// ```
    pub fn from_batches(name: &str, batches: impl IntoIterator<Item = RecordBatch>) -> Result<Self> {
        let mut batches = batches.into_iter().peekable();
        let first = batches.peek().ok_or_else(|| Error::invalid(format!("{name} needs a batch, even an empty one")))?;
        let schema = first.schema();
        Self::from_reader(name, RecordBatchIterator::new(batches.map(Ok), schema))
    }

    /// Makes a table of all the batches of `reader`. It has the figures that the same rows have in a Parquet folder.
    ///
    /// The batches are read at once, and kept in memory as Parquet. That blocks, so async code should give large ones
    /// to a thread that may. The rows can be placed in time in three ways:
    ///
    /// - By [`ScanOptions::time_column`]. The batches are then the whole table, so collecting them marks the stored
    ///   periods that they lack as dropped.
    /// - By [`Self::in_period`], which leaves the other stored periods alone.
    /// - Otherwise they are a snapshot, dated at the present hour.
    pub fn from_reader(name: &str, reader: impl RecordBatchReader) -> Result<Self> {
        Ok(Self::new(stats_lake::Table::from_batches(name, reader)?, None))
    }

    /// Puts all rows of a table of Arrow batches into the period of this `grain` that holds the time `millis`.
    /// Collecting it then replaces that one period, and leaves the other stored periods alone.
    pub fn in_period(self, millis: i64, grain: Grain) -> Result<Self> {
        if !self.data.is_in_memory() {
            return Err(Error::invalid(format!(
                "only Arrow batches can be given a period, and {} is a stored table",
                self.name()
            )));
        }
        Ok(Self { period: Some(Moment { millis: grain.floor(millis), grain }), ..self })
    }

    /// Its name in its catalog, the name of its folder, or the name that its batches were given.
    pub fn name(&self) -> &str {
        self.data.name()
    }

    /// Computes the statistics of every period. A damaged data file makes its period unknown: see [`ScanReport::failure`].
    pub async fn inspect(&self, options: &ScanOptions) -> Result<Inspection> {
        self.refuse_two_times(options.time_column.as_deref())?;
        let request = ScanRequest::of_everything(self.adapt(options.clone()), self.period);
        let data = self.data.clone();
        let Scan { columns, periods, report, .. } = detached(move |abandoned| scan(&data, &request, abandoned)).await?;
        let periods = periods.into_iter().map(FoundPeriod::into_figures).collect();
        let mut stats = TableStats { name: self.name().to_owned(), columns, periods, record: None };
        stats.hide_pandas_index();
        Ok(Inspection { stats, scan: report })
    }

    /// Its folder, or its name together with its catalog.
    pub fn origin(&self) -> &str {
        self.data.origin()
    }

    /// The columns whose values may be stored: those that `slices` names and, unless that list is empty, those that the
    /// table is partitioned by.
    pub async fn sliced_columns(&self, settings: &TableSettings) -> Result<Vec<String>> {
        let data = self.data.clone();
        let listing = detached(move |abandoned| data.list(None, abandoned)).await?;
        let outline = listing.outline();
        let (recipe, _) = RowRecipe::new(outline, outline.partition_fields.iter(), settings, false);
        Ok(recipe.slices.into_iter().map(|field| field.name).collect())
    }

    /// Refuses a time column for rows that have been given a period.
    pub(crate) fn refuse_two_times(&self, time_column: Option<&str>) -> Result<()> {
        let names_no_column = |name: &str| {
            [TableSettings::NO_TIME_COLUMN, TableSettings::AUTOMATIC_TIME_COLUMN]
                .contains(&name.to_lowercase().as_str())
        };
        match time_column.filter(|name| self.period.is_some() && self.published.is_none() && !names_no_column(name)) {
            Some(name) => Err(Error::invalid(format!("give either a period or the time column {name}, not both"))),
            None => Ok(()),
        }
    }

    /// Batches have no metadata, and their rows are at hand. So they are always read deep enough for exact counts.
    pub(crate) fn adapt(&self, options: ScanOptions) -> ScanOptions {
        let least_depth = if self.data.is_in_memory() { Depth::Counts } else { Depth::Metadata };
        ScanOptions { depth: options.depth.max(least_depth), ..options }
    }
}
