//! Reads coverage streams into the shape of table statistics, so that one judge serves both.

use std::collections::BTreeMap;
use std::sync::Arc;

use kvstore_api::KVStore;
use stats_core::time::{DAY, WEEK};
use stats_core::{Column, Grain, Period, Result, TableStats};
use stats_coverage::{Expression, Query, Stream, TimeRange};

use crate::config::CoverageRule;
use crate::{Config, Kind, Subject};

/// The detector's four weeks, and one in which late records are noticed.
const HISTORY: i64 = 5 * WEEK;
/// An experiment without records in the stream's last day has ended.
const ACTIVE: i64 = DAY;
/// Bounds the memory that a stream of many experiments takes.
const EXPERIMENTS_PER_READ: usize = 8;

/// One experiment's hours. A sample that lacks a feature counts as a null of that column.
pub(crate) struct Experiment {
    pub(crate) stats: TableStats,
    /// The coverage of each rule's expression, by hour.
    pub(crate) expressions: BTreeMap<Arc<str>, BTreeMap<i64, f64>>,
}

/// Every stream's features, in order.
#[derive(Debug)]
pub(crate) struct Catalog(BTreeMap<Arc<str>, Vec<String>>);

impl Catalog {
    /// A stream that cannot be read has no features here; its own check reports the error.
    pub(crate) async fn read(store: &Arc<dyn KVStore>, subjects: &[Subject]) -> Self {
        let mut streams = BTreeMap::new();
        for Subject { kind, name } in subjects {
            if *kind == Kind::Stream {
                let features = async { Stream::new(Arc::clone(store), name)?.features().await }.await;
                streams.insert(Arc::clone(name), features.unwrap_or_default());
            }
        }
        Self(streams)
    }

    /// The streams that have a feature of this name, and their rules that use it.
    pub(crate) fn naming(&self, column: &str, config: &Config) -> Vec<String> {
        let mut users = Vec::new();
        for (name, features) in &self.0 {
            if features.iter().any(|feature| feature == column) {
                users.push(format!("the stream {name}"));
            }
            let names_it =
                |rule: &&CoverageRule| features_of(&rule.coverage).iter().flatten().any(|feature| feature == column);
            users.extend(
                config.stream(name).rules.into_iter().filter(names_it).map(|rule| format!("the rule {rule} of {name}")),
            );
        }
        users
    }
}

pub(crate) fn features_of(expression: &str) -> Result<Vec<String>, String> {
    Ok(Expression::parse(expression).map_err(|error| error.to_string())?.features().map(str::to_owned).collect())
}

/// Hands each running experiment of a stream to `visit`.
pub(crate) async fn read_experiments(
    store: &Arc<dyn KVStore>,
    name: &str,
    rules: &[&CoverageRule],
    mut visit: impl FnMut(Experiment),
) -> stats_coverage::Result<()> {
    let stream = Stream::new(Arc::clone(store), name)?;
    // Hours in the future are stray records.
    let Some(last) = stream.last_hour(store.now_millis()).await? else { return Ok(()) };
    let back = |millis: i64| TimeRange { from: Some(last - millis), to: Some(last) };
    for names in stream.experiments(back(ACTIVE)).await?.chunks(EXPERIMENTS_PER_READ) {
        let table = stream.feature_table(back(HISTORY), names).await?;
        let column = |(id, name): (i32, &String)| Column { id, name: name.clone(), data_type: None };
        let columns: Vec<_> = (0..).zip(&table.features).map(column).collect();

        let mut query = Query::parse(rules.iter().map(|rule| &rule.coverage))?;
        query
            .expressions
            .retain(|expression| expression.features().all(|name| table.features.iter().any(|known| known == name)));
        (query.experiments, query.range) = (names.to_vec(), back(HISTORY));
        let combinations = if query.expressions.is_empty() { Vec::new() } else { stream.query(&query).await? };

        for hours in table.rows.chunk_by(|a, b| a.experiment == b.experiment) {
            let periods = hours.iter().map(|hour| {
                let rows = hour.total.all();
                let nulls = hour.covered.iter().map(|covered| rows.checked_sub(covered.all())).collect();
                Period {
                    start: hour.hour,
                    grain: Grain::Hour,
                    dropped: false,
                    rows: Some(rows),
                    nulls,
                    ranges: Vec::new(),
                }
            });
            let name = hours[0].experiment.clone();
            let mut expressions = BTreeMap::<_, BTreeMap<_, _>>::new();
            for row in combinations.iter().filter(|row| *row.experiment == name) {
                expressions
                    .entry(Arc::clone(&row.feature))
                    .or_default()
                    .extend(row.coverage().map(|share| (row.hour, share)));
            }
            // With a record, the grain is taken as given.
            let stats = TableStats {
                name,
                columns: columns.clone(),
                periods: periods.collect(),
                record: Some(Default::default()),
            };
            visit(Experiment { stats, expressions });
        }
    }
    Ok(())
}
