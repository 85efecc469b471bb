//! The documents that both the API and the command line's `--json` give, where no library type is the answer itself.

use std::sync::Arc;

use featwatch::checks::{self, Check, CheckResult, Config, Distribution, Profiles};
use featwatch::coverage::{Counts, FeatureTable, Stream, StreamInfo, TimeRange};
use featwatch::stats::{Column, Grain, Period, Query, Reader, SchemaChange, TableStats};
use featwatch::wording::{counted, thousands};
use featwatch::{Error, KVStore, Result};
use serde::Serialize;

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
    pub error: Option<String>,
    /// Whether the newest period has left the table.
    #[serde(skip)]
    pub dropped: bool,
}

impl TableList {
    /// Lists every table. One that cannot be read is listed with its error.
    pub async fn read(store: &dyn KVStore) -> Result<Self> {
        let (reader, mut list) = (Reader::new(store), Self { tables: Vec::new(), failure: None });
        for names in reader.tables().await?.chunks(LIST_BATCH) {
            for (name, stats) in names.iter().zip(reader.read_many(names, Query::default()).await) {
                match stats {
                    Ok(stats) => list.tables.extend(stats.map(ListedTable::new)),
                    Err(error) => {
                        let (name, message) = (name.clone(), Some(error.to_string()));
                        list.tables.push(ListedTable { name, error: message, ..ListedTable::default() });
                        list.failure = list.failure.filter(Error::is_transient).or(Some(error));
                    }
                }
            }
        }
        Ok(list)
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

/// The answer of `show`.
#[derive(Debug, Serialize)]
pub struct Shown {
    /// The figures of each period.
    #[serde(flatten)]
    pub stats: TableStats,
    /// Of a single column that has profiles.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<Distribution>,
}

impl Shown {
    /// Narrows what `query` read to the column at `column`, if one is given, and adds its ranges and distribution.
    pub async fn of(store: &dyn KVStore, mut stats: TableStats, query: Query, column: Option<usize>) -> Result<Self> {
        let Some(index) = column else { return Ok(Self { stats, profile: None }) };
        Reader::new(store).focus(&mut stats, index, query.replaced).await?;
        // A table loses its profiles when it is replaced.
        let profile = match query.replaced {
            Some(_) => None,
            None => Profiles::open(store, &stats.name).await?.distribution(stats.columns[0].id, &stats.periods).await?,
        };
        Ok(Self { stats, profile })
    }
}

/// What a distribution covers, in a sentence or two.
pub fn describe(all: &Distribution) -> String {
    let (values, distinct) = (thousands(all.values), thousands(all.distinct));
    let mut text = format!("{values} values, about {distinct} distinct, in {}.", all.span);
    if all.unprofiled > 0 {
        text += &format!(" No current profile for {}.", counted(all.unprofiled, "other period"));
    }
    if all.quantiles.is_empty() && all.frequent_values.is_none() && all.values > all.nans {
        text += " For its values and their drift, name the column under frequent_values in featwatch.yaml.";
    }
    text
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
    /// When each earlier table of this name was replaced.
    pub replaced: Vec<i64>,
}

impl From<TableStats> for Schema {
    fn from(TableStats { name, columns, record, .. }: TableStats) -> Self {
        match record {
            Some(record) => Self {
                name,
                columns: record.schema,
                changes: record.history,
                replaced: record.set_aside.iter().map(|earlier| earlier.ts).collect(),
            },
            None => Self { name, columns, changes: Vec::new(), replaced: Vec::new() },
        }
    }
}

/// One entry in the answer of `backtest` for a stored table.
#[derive(Debug, Serialize)]
pub struct BacktestPoint {
    /// What was observed.
    pub value: Option<f64>,
    /// Whether the check would have fired.
    pub anomaly: bool,
    /// The verdict in full.
    #[serde(flatten)]
    pub result: CheckResult,
}

/// Every result of `column`; without one, each period's row count and whatever else would have fired.
pub async fn backtest(
    store: &dyn KVStore,
    stats: &TableStats,
    config: &Config,
    column: Option<&str>,
) -> Result<Vec<BacktestPoint>> {
    let now = store.now_millis();
    let is_row_count = |result: &CheckResult| result.test.check == Check::RowCount && result.test.rule.is_none();
    let keep = |result: &CheckResult| column.is_some() || result.is_problem() || is_row_count(result);
    let mut results = checks::backtest(stats, config, column, now, keep);
    let profiled = Profiles::open(store, &stats.name).await?.backtest(stats, config, column, now, |_| true).await?;
    results.extend(profiled.into_iter().filter(keep));
    results.sort_by_key(|result| result.ts);
    if let Some(column) = column.filter(|_| results.is_empty() && !stats.periods.is_empty()) {
        return Err(Error::invalid(format!("no column or metric of {} named {column:?} is checked", stats.name)));
    }
    let point = |result: CheckResult| BacktestPoint { value: result.observed, anomaly: result.is_problem(), result };
    Ok(results.into_iter().map(point).collect())
}

/// The answer of `coverage streams`.
pub async fn streams(store: &Arc<dyn KVStore>) -> featwatch::Result<Vec<StreamInfo>> {
    let mut streams = Vec::new();
    for name in Stream::list(store).await? {
        streams.push(Stream::new(store.clone(), &name)?.info().await?);
    }
    Ok(streams)
}

/// One entry in the answer of `coverage features`.
#[derive(Debug, Serialize)]
pub struct FeatureTotal {
    /// The feature's name.
    pub feature: String,
    /// All records.
    pub total: u64,
    /// The records that have the feature.
    pub covered: u64,
    /// Their share, if there are any records.
    pub coverage: Option<f64>,
}

/// Each feature of a stream with its coverage over `range`, in `experiments` or, with none, in all.
pub async fn features(
    stream: &Stream,
    range: TimeRange,
    experiments: &[String],
) -> featwatch::Result<Vec<FeatureTotal>> {
    let (records, features) = if experiments.is_empty() {
        stream.feature_totals(range).await?
    } else {
        let FeatureTable { features, rows } = stream.feature_table(range, experiments).await?;
        let covered = (0..).map(|index| rows.iter().map(|row| row.covered[index]).sum());
        (rows.iter().map(|row| row.total).sum(), features.into_iter().zip(covered).collect())
    };
    let total = records.all();
    let entry = |(feature, covered): (String, Counts)| {
        let coverage = (total > 0).then(|| covered.all() as f64 / total as f64);
        FeatureTotal { feature, total, covered: covered.all(), coverage }
    };
    Ok(features.into_iter().map(entry).collect())
}
