use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use stats_core::{Result, Source, TableStats};
use stats_lake::storage::{Properties, Storage, path};
use stats_lake::work::detached;

use crate::scan::{Scan, ScanRequest, TableFormat};
use crate::{Catalog, ScanOptions, ScanReport, locate};

/// A table as it was when it was opened. Dropping the future of any operation stops its work.
#[derive(Clone)]
pub struct Table {
    pub(crate) format: Arc<dyn TableFormat>,
    pub(crate) name: String,
    /// Its folder, or its catalog and its name there.
    pub(crate) origin: String,
    /// How a later run can open it again.
    pub(crate) source: Option<Source>,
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
    /// Opens the folder of an Iceberg table, a Delta table or some Parquet files, or an Iceberg metadata file: a path,
    /// or a `file://`, `s3://` or `gs://` URL.
    pub async fn open(location: &str) -> Result<Self> {
        let (storage, location) = (Storage::new(Properties::new()), location.to_owned());
        let (format, origin) = detached(move |_| locate::open(storage.into(), &location)).await?;
        let name = path::split(&origin).1.to_owned();
        Ok(Self { format, name, source: Some(Source::Location(origin.clone())), origin })
    }

    /// Opens `table` as a name in the [`Catalog`] at the URL `catalog`, or without one as a location.
    pub async fn open_in(catalog: Option<&str>, table: &str) -> Result<Self> {
        match catalog {
            Some(url) => Catalog::connect(url).await?.table(table).await,
            None => Self::open(table).await,
        }
    }

    /// Its name in its catalog, or else the name of its folder.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Computes the statistics of every period.
    pub async fn inspect(&self, options: &ScanOptions) -> Result<Inspection> {
        let (table, options) = (self.format.clone(), options.clone());
        let request = ScanRequest {
            options,
            window: i64::MIN..=i64::MAX,
            checkpoint: None,
            had_no_time_column: false,
            last_time_column: None,
        };
        let Scan { columns, periods, report, .. } = detached(move |abandoned| table.scan(&request, abandoned)).await?;
        let periods = periods.into_iter().map(|(period, _)| period).collect();
        Ok(Inspection { stats: TableStats { name: self.name.clone(), columns, periods, record: None }, scan: report })
    }
}

/// Leaves out the storage settings, which may hold credentials.
impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table").field("name", &self.name).field("origin", &self.origin).finish_non_exhaustive()
    }
}
