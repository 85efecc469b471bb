//! The queries of a stream: choosing the hours and experiments, and adding their counts up.

use std::sync::Arc;

use kvstore_api::{DAY_MILLIS, HOUR_MILLIS};
use stats_core::{Error, Result, names};

use super::answer::{Coverage, FeatureCounts, FeatureTable};
use super::expression::Expression;
use super::program::Program;
use super::request::{Query, Rollup};
use super::scan::{BucketCounts, QueryScan};
use crate::limits::MAX_QUERY_COUNTS;
use crate::storage::{ReadSet, StreamSnapshot};
use crate::{Counts, Stream, TimeRange, cpu};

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
        let row = |BucketCounts { experiment, hour, total, covered }| FeatureCounts {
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
        let mut total = Counts::default();
        let mut covered = vec![Counts::default(); features.len()];
        let hours = std::mem::take(&mut snapshot.hours);
        for hours in cpu::batches(hours, MAX_QUERY_COUNTS / 4, |(_, manifest)| manifest.len() * programs.len()) {
            let part = StreamSnapshot { hours: hours.into_iter().collect(), ..snapshot.clone() };
            for bucket in QueryScan::run(self, part, programs.clone(), &[], None).await? {
                total += bucket.total;
                covered.iter_mut().zip(bucket.covered.into_iter().flatten()).for_each(|(sum, counts)| *sum += counts);
            }
        }
        Ok((total, features.into_iter().zip(covered).collect()))
    }

    /// The hours of `range`, and the stored spelling of `experiments`, each of which the stream must know.
    async fn select(&self, range: TimeRange, experiments: &[String]) -> Result<(StreamSnapshot, Vec<String>)> {
        let span = range.hours()?;
        let snapshot = self.published(ReadSet { hours: &|hour, _| span.contains(&hour), ..ReadSet::NAMES }).await?;
        if experiments.iter().all(|name| snapshot.hours.values().any(|hour| hour.contains_key(name))) {
            return Ok((snapshot, experiments.to_vec()));
        }
        // The meaning of a name must not depend on the range, so it is looked up among the experiments of all hours.
        let known = self.experiments(TimeRange::default()).await?;
        let stored_spelling = |typed: &String| match names::find(typed, known.iter().map(String::as_str)) {
            Some(position) => Ok(known[position].clone()),
            None => Err(names::unknown("experiment", typed, &known)),
        };
        Ok((snapshot, experiments.iter().map(stored_spelling).collect::<Result<_>>()?))
    }

    async fn count(
        &self,
        snapshot: StreamSnapshot,
        programs: Vec<Program>,
        experiments: &[String],
        cache_from_records: Option<u64>,
    ) -> Result<Vec<BucketCounts>> {
        let selected = |name: &&String| experiments.is_empty() || experiments.contains(name);
        let counts = snapshot.hours.values().flat_map(|hour| hour.keys()).filter(selected).count() * programs.len();
        if counts > MAX_QUERY_COUNTS {
            return Err(Error::invalid(format!(
                "the query needs {counts} hourly counts and the limit is {MAX_QUERY_COUNTS}; \
                 ask for fewer expressions, experiments or hours"
            )));
        }
        QueryScan::run(self, snapshot, programs, experiments, cache_from_records).await
    }
}

fn single_features(snapshot: &StreamSnapshot) -> Result<(Vec<String>, Vec<Program>)> {
    let known = snapshot.features();
    let with_program =
        |(name, _): &(&str, _)| Ok((name.to_string(), Program::resolve(&Expression::feature(name), &known)?));
    known.iter().map(with_program).collect()
}

/// Adds up `counted`, which is by experiment and then by hour, into periods.
fn roll_up(counted: Vec<BucketCounts>, expressions: &[&Expression], rollup: Rollup) -> Vec<Coverage> {
    let hours = || counted.iter().map(|bucket| bucket.hour);
    let whole_range = (hours().min().unwrap_or_default(), hours().max().unwrap_or_default() + HOUR_MILLIS);
    let period = |hour: i64| match rollup {
        Rollup::Hour => (hour, hour + HOUR_MILLIS),
        Rollup::Day => (hour - hour % DAY_MILLIS, hour - hour % DAY_MILLIS + DAY_MILLIS),
        Rollup::Range => whole_range,
    };
    let texts: Vec<Arc<str>> = expressions.iter().map(|expression| expression.as_str().into()).collect();
    let mut rows = Vec::new();
    for buckets in counted.chunk_by(|a, b| a.experiment == b.experiment && period(a.hour) == period(b.hour)) {
        let experiment = Arc::<str>::from(buckets[0].experiment.as_str());
        let (hour, end) = period(buckets[0].hour);
        let total = buckets.iter().map(|bucket| bucket.total).sum();
        rows.extend(texts.iter().enumerate().map(|(index, feature)| {
            let covered = buckets.iter().map(|bucket| bucket.covered[index]).sum();
            Coverage { experiment: experiment.clone(), hour, end, feature: feature.clone(), total, covered }
        }));
    }
    rows
}
