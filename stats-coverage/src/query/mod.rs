//! Answering how many records match an expression.

mod answer;
mod cache;
mod expression;
mod program;
mod scan;

use std::sync::Arc;

use kvstore_api::{DAY_MILLIS, HOUR_MILLIS};
use stats_core::{Error, Result};

pub use self::answer::{Coverage, FeatureCounts, FeatureTable};
pub use self::expression::Expression;
use self::program::Program;
use self::scan::{Counted, Scan};
use crate::limits::MAX_QUERY_COUNTS;
use crate::storage::{Parts, Snapshot};
use crate::{Counts, Stream, TimeRange, cpu, names};

/// The periods that a query reports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rollup {
    /// Each hour that has records.
    #[default]
    Hour,
    /// Each UTC day that has records.
    Day,
    /// One period, from the first hour with records to the last.
    Range,
}

/// What to count.
#[derive(Clone, Debug)]
pub struct Query {
    /// Each gets its own rows.
    pub expressions: Vec<Expression>,
    /// Empty for all.
    pub experiments: Vec<String>,
    /// By default, all that is stored.
    pub range: TimeRange,
    /// By default, hours.
    pub rollup: Rollup,
    /// Counts of combinations are cached, in the store, for experiment-hours of at least this many records.
    /// `None` neither reads nor writes the cache. The answer is the same either way.
    pub cache_from_records: Option<u64>,
}

impl Query {
    /// Counts `expressions` by hour, for all experiments and all that is stored.
    pub fn new(expressions: Vec<Expression>) -> Self {
        let (range, rollup) = Default::default();
        Self { expressions, experiments: Vec::new(), range, rollup, cache_from_records: Some(2_000_000) }
    }

    /// Like [`new`](Self::new), from the expressions' texts.
    pub fn parse(expressions: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        expressions.into_iter().map(|text| Expression::parse(text.as_ref())).collect::<Result<_>>().map(Self::new)
    }
}

impl Stream {
    /// One row per experiment, period with records and distinct expression, in that order. Dropping the future stops
    /// the work.
    pub async fn query(&self, query: &Query) -> Result<Vec<Coverage>> {
        let mut expressions: Vec<&Expression> = query.expressions.iter().collect();
        expressions.sort_by_key(|expression| expression.as_str());
        expressions.dedup_by_key(|expression| expression.as_str());
        let (snapshot, experiments) = self.select(query.range, &query.experiments).await?;
        let known = snapshot.features();
        let programs =
            expressions.iter().map(|expression| Program::resolve(expression, &known)).collect::<Result<_>>()?;
        let counted = self.count(snapshot, programs, &experiments, query.cache_from_records).await?;
        Ok(roll_up(counted, &expressions, query.rollup))
    }

    /// The hourly counts of every feature, for `experiments` (empty for all). It reads only counters.
    pub async fn feature_table(&self, range: TimeRange, experiments: &[String]) -> Result<FeatureTable> {
        let (snapshot, experiments) = self.select(range, experiments).await?;
        let (features, programs) = single_features(&snapshot)?;
        let row = |Counted { experiment, hour, total, covered }| FeatureCounts {
            experiment,
            hour,
            total,
            covered: covered.into_iter().flatten().collect(),
        };
        let rows = self.count(snapshot, programs, &experiments, None).await?.into_iter().map(row).collect();
        Ok(FeatureTable { features, rows })
    }

    /// The records in `range`, and how many of them have each feature. No limit applies to the range.
    pub async fn feature_totals(&self, range: TimeRange) -> Result<(Counts, Vec<(String, Counts)>)> {
        let (mut snapshot, _) = self.select(range, &[]).await?;
        let (features, programs) = single_features(&snapshot)?;
        let (mut total, mut covered) = (Counts::default(), vec![Counts::default(); features.len()]);
        let hours = std::mem::take(&mut snapshot.hours);
        for hours in cpu::batches(hours, MAX_QUERY_COUNTS / 4, |(_, manifest)| manifest.len() * programs.len()) {
            let part = Snapshot { hours: hours.into_iter().collect(), ..snapshot.clone() };
            for cell in Scan::run(self, part, programs.clone(), &[], None).await? {
                total += cell.total;
                covered.iter_mut().zip(cell.covered.into_iter().flatten()).for_each(|(sum, counts)| *sum += counts);
            }
        }
        Ok((total, features.into_iter().zip(covered).collect()))
    }

    /// The hours of `range`, and the stored spelling of `experiments`, each of which the stream must know.
    async fn select(&self, range: TimeRange, experiments: &[String]) -> Result<(Snapshot, Vec<String>)> {
        let span = range.hours()?;
        let snapshot = self.published(Parts { hours: &|hour, _| span.contains(&hour), ..Parts::NAMES }).await?;
        let experiments: Vec<String> = experiments.iter().map(|name| names::normalize(name)).collect();
        if !experiments.iter().all(|name| snapshot.hours.values().any(|hour| hour.contains_key(name))) {
            let known = self.experiments(TimeRange::default()).await?;
            if let Some(name) = experiments.iter().find(|name| !known.contains(name)) {
                return Err(names::unknown("experiment", name, known.iter().map(String::as_str)));
            }
        }
        Ok((snapshot, experiments))
    }

    async fn count(
        &self,
        snapshot: Snapshot,
        programs: Vec<Program>,
        experiments: &[String],
        cache_from_records: Option<u64>,
    ) -> Result<Vec<Counted>> {
        let selected = |name: &&String| experiments.is_empty() || experiments.contains(name);
        let counts = snapshot.hours.values().flat_map(|hour| hour.keys()).filter(selected).count() * programs.len();
        if counts > MAX_QUERY_COUNTS {
            return Err(Error::invalid(format!(
                "the query needs {counts} hourly counts and the limit is {MAX_QUERY_COUNTS}; \
                 ask for fewer expressions, experiments or hours"
            )));
        }
        Scan::run(self, snapshot, programs, experiments, cache_from_records).await
    }
}

fn single_features(snapshot: &Snapshot) -> Result<(Vec<String>, Vec<Program>)> {
    let known = snapshot.features();
    let with_program =
        |(name, _): &(&str, _)| Ok((name.to_string(), Program::resolve(&Expression::feature(name), &known)?));
    known.iter().map(with_program).collect()
}

/// Adds up `counted`, which is by experiment and then by hour, into periods.
fn roll_up(counted: Vec<Counted>, expressions: &[&Expression], rollup: Rollup) -> Vec<Coverage> {
    let hours = || counted.iter().map(|cell| cell.hour);
    let whole_range = (hours().min().unwrap_or_default(), hours().max().unwrap_or_default() + HOUR_MILLIS);
    let period = |hour: i64| match rollup {
        Rollup::Hour => (hour, hour + HOUR_MILLIS),
        Rollup::Day => (hour - hour % DAY_MILLIS, hour - hour % DAY_MILLIS + DAY_MILLIS),
        Rollup::Range => whole_range,
    };
    let texts: Vec<Arc<str>> = expressions.iter().map(|expression| expression.as_str().into()).collect();
    let mut rows = Vec::new();
    for cells in counted.chunk_by(|a, b| a.experiment == b.experiment && period(a.hour) == period(b.hour)) {
        let (experiment, (hour, end)) = (Arc::<str>::from(cells[0].experiment.as_str()), period(cells[0].hour));
        let total = cells.iter().map(|cell| cell.total).sum();
        rows.extend(texts.iter().enumerate().map(|(index, feature)| {
            let covered = cells.iter().map(|cell| cell.covered[index]).sum();
            Coverage { experiment: experiment.clone(), hour, end, feature: feature.clone(), total, covered }
        }));
    }
    rows
}
