//! The stored tables, their statistics and their schemas.

use serde::Serialize;
use stats_checks::{ColumnFigure, Profiles};
use stats_core::wording::did_you_mean;
use stats_core::{
    Column, Error, ErrorKind, Grain, Hint, Period, Query, Reader, Result, SchemaChange, SetAside, TableStats,
};

use super::distribution::Distribution;
use super::slices::ShownSlices;
use crate::service::Service;

/// How many tables' statistics are in memory while they are listed.
const LIST_BATCH: usize = 50;

/// The answer of `tables`.
#[derive(Debug, Serialize)]
pub struct TableList {
    /// By name.
    pub tables: Vec<ListedTable>,
    /// Why a table could not be read: an outage, if there was one.
    #[serde(skip)]
    pub failure: Option<Error>,
}

/// One table of a [`TableList`].
#[derive(Debug, Default, Serialize)]
pub struct ListedTable {
    /// Its name in the store.
    pub name: String,
    /// How many columns are monitored.
    pub columns: Option<usize>,
    /// How many periods are stored.
    pub periods: Option<usize>,
    /// The length of the newest period.
    pub grain: Option<Grain>,
    /// The start of the newest period.
    pub ts: Option<i64>,
    /// The row count of the newest period.
    pub rows: Option<u64>,
    /// Where it is collected from, unless another writer stores it.
    pub source: Option<String>,
    /// Why it could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
    /// Whether the newest period has left the table.
    #[serde(skip)]
    pub dropped: bool,
}

/// Which of a table's statistics to show.
#[derive(Clone, Debug, Default)]
pub struct ShowOptions {
    /// The periods, and whether to read all columns' ranges.
    pub query: Query,
    /// Only this column, with its ranges and its distribution.
    pub column: Option<String>,
}

/// The answer of `show`.
#[derive(Debug, Serialize)]
pub struct Shown {
    /// The figures of each period.
    #[serde(flatten)]
    pub stats: TableStats,
    /// Of a single column that has profiles.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<Distribution>,
    /// What the automatic checks watch in that column.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub figures: Vec<ColumnFigure>,
    /// Of the newest of the periods.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub slices: Vec<ShownSlices>,
}

/// The answer of `schema`.
#[derive(Debug, Serialize)]
pub struct Schema {
    /// The table's name.
    pub name: String,
    /// Its columns, those that it is partitioned by included.
    pub columns: Vec<Column>,
    /// Oldest first.
    pub changes: Vec<SchemaChange>,
    /// When each earlier history under this name was set aside.
    pub replaced: Vec<i64>,
    /// The same histories, each with its cause.
    pub set_aside: Vec<SetAside>,
}

impl Service {
    /// Lists every table. One that cannot be read is listed with its error.
    pub async fn tables(&self) -> Result<TableList> {
        let reader = Reader::new(&*self.store);
        let mut list = TableList { tables: Vec::new(), failure: None };
        for names in reader.tables().await?.chunks(LIST_BATCH) {
            for (name, stats) in names.iter().zip(reader.read_many(names, Query::default()).await) {
                match stats {
                    Ok(stats) => list.tables.extend(stats.map(ListedTable::new)),
                    Err(error) => {
                        list.tables.push(ListedTable {
                            name: name.clone(),
                            error: Some(error.clone()),
                            ..ListedTable::default()
                        });
                        list.failure = list.failure.filter(Error::is_transient).or(Some(error));
                    }
                }
            }
        }
        Ok(list)
    }

    /// A table's statistics. It is an [`ErrorKind::UnknownName`] error if the store has no such table.
    pub async fn table(&self, name: &str, query: Query) -> Result<TableStats> {
        let reader = Reader::new(&*self.store);
        if let Some(stats) = reader.read(name, query).await? {
            return Ok(stats);
        }
        let unknown = |message| Error::new(ErrorKind::UnknownName, message);
        if let Some(number) = query.replaced {
            let message = format!("{name:?} has no replaced history number {number}");
            return Err(unknown(message).with_hint(Hint::ListSetAside));
        }
        let near = did_you_mean(name, reader.tables().await?);
        let error = unknown(format!("the store has no table named {name:?}{near}"));
        Err(if near.is_empty() { error.with_hint(Hint::ListTables) } else { error })
    }

    /// A table's statistics, or one column's with its distribution.
    pub async fn show(&self, name: &str, options: &ShowOptions) -> Result<Shown> {
        let ShowOptions { query, column } = options;
        let mut stats = self.table(name, Query { ranges: query.ranges && column.is_none(), ..*query }).await?;
        if let Some(column) = column {
            let index = stats.find_column(column)?;
            Reader::new(&*self.store).focus(&mut stats, index, query.replaced).await?;
        }
        let mut shown = Shown { stats, profile: None, figures: Vec::new(), slices: Vec::new() };
        let stats = &shown.stats;
        // Only the current history has profiles to show.
        let Some(newest) = Period::newest(&stats.periods).filter(|_| query.replaced.is_none()) else {
            return Ok(shown);
        };
        let at = Some(newest.start);
        let traits =
            Reader::new(&*self.store).profile_index(name, at, at).await?.traits(&[newest.start].into()).await?;
        shown.slices = traits.iter().flat_map(|(ts, traits)| ShownSlices::all(stats, *ts, traits)).collect();
        if column.is_some() {
            let mut profiles = Profiles::open(&*self.store, name).await?;
            let starts: Vec<_> =
                stats.periods.iter().filter(|period| !period.dropped).map(|period| period.start).collect();
            shown.figures = profiles.figures_of(stats.columns[0].id, &starts).await?;
            shown.profile = Distribution::read(&mut profiles, stats.columns[0].id, &stats.periods).await?;
        }
        Ok(shown)
    }

    /// A table's columns and their history.
    pub async fn schema(&self, name: &str) -> Result<Schema> {
        let TableStats { name, columns, record, .. } = self.table(name, Query::WITHOUT_PERIODS).await?;
        let (columns, changes, set_aside) = match record {
            Some(record) => (record.schema, record.history, record.set_aside),
            None => (columns, Vec::new(), Vec::new()),
        };
        Ok(Schema { name, columns, changes, replaced: set_aside.iter().map(|earlier| earlier.ts).collect(), set_aside })
    }
}

impl ListedTable {
    fn new(stats: TableStats) -> Self {
        let newest = Period::newest(&stats.periods);
        Self {
            columns: Some(stats.columns.len()),
            periods: Some(stats.periods.len()),
            grain: newest.map(|period| period.grain),
            ts: newest.map(|period| period.start),
            rows: newest.and_then(|period| period.rows),
            dropped: newest.is_some_and(|period| period.dropped),
            source: stats.record.map(|record| record.origin),
            name: stats.name,
            error: None,
        }
    }
}
