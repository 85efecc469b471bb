//! Explains a loss of coverage: since when, in which experiments, and with which other features.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use stats_checks::{Check, CheckResult, Status, Subject, Test, backtest_stream};
use stats_core::wording::{listed, percent};
use stats_core::{Grain, Result};
use stats_coverage::{Expression, Query, TimeRange};

use super::question::Question;
use crate::service::Service;

const MOST_COMPANIONS: usize = 50;
/// How many experiments and features a sentence names.
const NAMED: usize = 5;

/// Where a feature of a stream has gone missing, in one hour.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct StreamExplanation {
    /// The stream's name.
    pub stream: String,
    /// The feature, or the expression of a rule. `None` if none was asked about and none fails.
    pub column: Option<String>,
    /// The start of the hour. `None` if the feature's coverage is as expected.
    pub ts: Option<i64>,
    /// The experiments in which it is not, those where that began first.
    pub causes: Vec<StreamCause>,
    /// The experiments in which it is as expected.
    pub healthy_experiments: Vec<String>,
    /// The features that went missing in the same records.
    pub companions: Vec<LostTogether>,
}

/// An experiment in which a feature has gone missing.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StreamCause {
    /// Its name, under `experiment`.
    pub slice: BTreeMap<&'static str, String>,
    /// The first of the hours in a row that have the loss.
    pub since: i64,
    /// The coverage that was expected, unless a rule has failed it.
    pub before: Option<f64>,
    /// The coverage in the hour.
    pub now: Option<f64>,
}

/// Another feature whose coverage fails in the same hour and experiments.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LostTogether {
    /// Its name.
    pub column: String,
    /// The share of the records without the explained feature that lack this one too. It is at least half.
    pub share: f64,
}

impl Service {
    pub(crate) async fn explain_stream(&self, stream: &Subject, question: &Question) -> Result<StreamExplanation> {
        let name = &*stream.name;
        let nothing =
            StreamExplanation { stream: name.to_owned(), column: question.column.clone(), ..Default::default() };
        let Some(feature) = question.column.as_deref() else { return Ok(nothing) };
        let is_judged = |result: &CheckResult| result.test.check == Check::Coverage && result.status != Status::Unknown;
        let (results, _) = backtest_stream(&self.store, self.config.policy(), name, Some(feature), is_judged).await?;
        // The newest hour shows best how far the loss has spread.
        let newest = results.last().map(|result| result.ts..=result.ts);
        let Some(span) = question.periods.last().cloned().or(newest) else { return Ok(nothing) };
        let is_asked = |result: &&CheckResult| result.is_problem() && Grain::Hour.touches(result.ts, &span);
        let Some(CheckResult { ts, test, .. }) = results.iter().rfind(is_asked) else { return Ok(nothing) };

        let in_hour = || results.iter().filter(|result| result.ts == *ts);
        let failures: BTreeMap<_, _> =
            in_hour().filter(|it| it.is_problem()).map(|it| (experiment(&it.test), it)).collect();
        let healthy: BTreeSet<_> =
            in_hour().map(|it| experiment(&it.test)).filter(|it| !failures.contains_key(it)).collect();
        let cause = |(experiment, failure): (&String, &&CheckResult)| {
            let earlier = results.iter().rev().filter(|result| result.test == failure.test && result.ts <= *ts);
            let since = earlier.take_while(|result| result.is_problem()).last().map_or(*ts, |result| result.ts);
            let slice = [("experiment", experiment.clone())].into();
            StreamCause { slice, since, before: failure.expected.value, now: failure.observed }
        };
        let mut causes: Vec<_> = failures.iter().map(cause).collect();
        causes.sort_by_key(|cause| cause.since);
        Ok(StreamExplanation {
            column: test.column.as_deref().map(str::to_owned),
            ts: Some(*ts),
            causes,
            healthy_experiments: healthy.into_iter().collect(),
            companions: self.lost_together(stream, test, *ts, failures.into_keys().collect()).await?,
            ..nothing
        })
    }

    /// Of the features that fail in the same hour and experiments, those that the same records lack.
    async fn lost_together(
        &self,
        stream: &Subject,
        failed: &Test,
        hour: i64,
        experiments: Vec<String>,
    ) -> Result<Vec<LostTogether>> {
        let tests = self.findings_at(stream, hour..=hour).await?.into_iter().map(|finding| finding.test);
        let is_other_feature =
            |test: &Test| test.check == Check::Coverage && test.rule.is_none() && test.column != failed.column;
        let others = tests.filter(|test| is_other_feature(test) && experiments.contains(&experiment(test)));
        let others: BTreeSet<Arc<str>> = others.filter_map(|test| test.column).collect();

        let own = failed.column.as_deref().unwrap_or_default();
        let own = if failed.rule.is_some() { own.to_owned() } else { spelled(own) };
        let lacks_own = format!("!({own})");
        let lacks_both = |other: &str| format!("{lacks_own} & !{}", spelled(other));
        let texts = others.iter().take(MOST_COMPANIONS).map(|other| lacks_both(other)).chain([lacks_own.clone()]);
        let range = TimeRange { from: Some(hour), to: Some(hour) };
        let query = Query { experiments, range, cache_from_records: None, ..Query::parse(texts)? };
        let rows = self.stream(&stream.name)?.query(&query).await?;
        // It is unknown once the hour's segments have been dropped.
        let count = |text: &str| {
            let of_text = rows.iter().filter(|row| *row.feature == *text);
            of_text.map(|row| Some(row.covered?.all() as f64)).sum::<Option<f64>>()
        };
        let together = |other: &Arc<str>| {
            let share = count(&lacks_both(other))? / count(&lacks_own)?;
            (share >= 0.5).then(|| LostTogether { column: other.to_string(), share })
        };
        Ok(others.iter().filter_map(together).collect())
    }
}

fn experiment(test: &Test) -> String {
    test.experiment.as_deref().unwrap_or_default().to_owned()
}

/// A feature's name as an expression has it.
fn spelled(feature: &str) -> String {
    Expression::feature(feature).as_str().to_owned()
}

impl StreamExplanation {
    /// A sentence to a line.
    pub fn lines(&self) -> Vec<String> {
        let (Some(feature), Some(ts)) = (&self.column, self.ts) else {
            return vec![match &self.column {
                Some(feature) => {
                    format!("The coverage of {feature} is as expected in every experiment that can be judged.")
                }
                None => format!("No feature of {} has a finding.", self.stream),
            }];
        };
        let experiment = |cause: &StreamCause| {
            let [before, now] = [cause.before, cause.now].map(|share| share.map(percent));
            let before = before.map(|before| format!(" against usually {before}")).unwrap_or_default();
            let since = Grain::Hour.label(cause.since);
            format!("{} since {since} ({}{before})", cause.slice["experiment"], now.unwrap_or_default())
        };
        let title = format!("As of {}, {feature} is missing in", Grain::Hour.label(ts));
        let companions = self.companions.iter().map(|it| format!("{} ({})", it.column, percent(it.share)));
        let lines = [
            listed(&title, self.causes.iter().map(experiment), NAMED),
            listed("It is as expected in", self.healthy_experiments.iter().cloned(), NAMED),
            listed("Missing in the same records", companions, NAMED),
        ];
        lines.into_iter().flatten().collect()
    }
}
