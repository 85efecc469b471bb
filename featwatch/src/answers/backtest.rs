//! What the checks would have said of the past.

use serde::Serialize;
use stats_checks::policy::Rule;
use stats_checks::{
    Check, CheckResult, Detector, Expected, Measure, Policy, Profiles, Sample, Status, SubjectKind, backtest,
    backtest_stream, subjects_named, usual_step,
};
use stats_core::{Error, Period, Query, Reader, Result, TableStats, names};

use super::distribution::Distribution;
use crate::service::Service;

/// The answer of `backtest` for a stored table or stream.
#[derive(Debug, Serialize)]
#[serde(transparent)]
pub struct Backtest {
    /// Oldest first.
    pub points: Vec<BacktestPoint>,
    /// How many periods were replayed.
    #[serde(skip)]
    pub periods: usize,
}

impl Backtest {
    fn new(results: Vec<CheckResult>, periods: usize) -> Self {
        let point =
            |result: CheckResult| BacktestPoint { value: result.observed, anomaly: result.is_problem(), result };
        Self { points: results.into_iter().map(point).collect(), periods }
    }
}

/// One result of a [`Backtest`].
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

/// One entry in the answer of `backtest` for a series of numbers.
#[derive(Debug, Serialize)]
pub struct SeriesPoint {
    /// Its time.
    pub ts: i64,
    /// Its number.
    pub value: f64,
    /// Whether a check would have fired.
    pub anomaly: bool,
    /// The verdict.
    pub status: Status,
    /// The range that the numbers before it led to expect.
    pub expected: Expected,
}

/// One column over some periods, with what the checks make of it.
#[derive(Debug)]
pub struct ColumnHistory {
    /// Only that column, with its ranges.
    pub stats: TableStats,
    /// The verdicts on its null rate, also outside those periods.
    pub null_rates: Vec<CheckResult>,
    /// Its values, if it has profiles.
    pub distribution: Option<Distribution>,
    /// The verdicts on its profiles, in the periods that the distribution lists.
    pub drifts: Vec<CheckResult>,
}

/// Judges each number of a series by those before it, as row counts are judged.
pub fn backtest_series(series: &[Sample]) -> Vec<SeriesPoint> {
    let detector = Detector::new(Measure::Amount, usual_step(series.iter().map(|sample| sample.ts)));
    let points = series.iter().zip(detector.bands(series)).map(|(sample, band)| {
        let status = match band {
            None => Status::Unknown,
            Some(band) if band.contains(sample.value) => Status::Pass,
            Some(_) => Status::Fail,
        };
        let expected = band.map(Expected::from).unwrap_or_default();
        SeriesPoint { ts: sample.ts, value: sample.value, anomaly: status == Status::Fail, status, expected }
    });
    points.collect()
}

impl Service {
    /// Replays the table with this name through its checks, or else the stream.
    pub async fn backtest(&self, name: &str, column: Option<&str>) -> Result<Backtest> {
        let found = subjects_named(&self.store, &[name.to_owned()]).await?;
        match found.first().map(|subject| subject.kind) {
            Some(SubjectKind::Stream) => self.backtest_stream(name, column).await,
            _ => self.backtest_table(name, column).await,
        }
    }

    /// Replays a stream's last five weeks through its checks. With `feature`, it gives every result of that feature or
    /// expression. Without, it gives what would have fired.
    pub async fn backtest_stream(&self, name: &str, feature: Option<&str>) -> Result<Backtest> {
        let keep = |result: &CheckResult| feature.is_some() || result.is_problem();
        let (results, hours) = backtest_stream(&self.store, self.config.policy(), name, feature, keep).await?;
        Ok(Backtest::new(results, hours))
    }

    /// Replays a table through its checks. With `column`, it gives every result of that column or metric. Without, it
    /// gives each period's row count and whatever else would have fired.
    pub async fn backtest_table(&self, name: &str, column: Option<&str>) -> Result<Backtest> {
        let settings = self.config.policy().table_settings(&*self.store, name).await?;
        let ranges = settings.needs_ranges();
        let stats = self.table(name, Query { ranges, ..Query::default() }).await?;
        let metrics = settings.rules.iter().flatten().filter_map(Rule::metric_name);
        let known: Vec<_> = stats.columns.iter().map(|column| column.name.as_str()).chain(metrics).collect();
        let column = column.map(|typed| names::find(typed, known.iter().copied()).map_or(typed, |at| known[at]));
        let policy = self.policy_of(name).await?;

        let now = self.store.now_millis();
        let is_row_count = |result: &CheckResult| result.test.check == Check::RowCount && result.test.rule.is_none();
        let keep = |result: &CheckResult| column.is_some() || result.is_problem() || is_row_count(result);
        let mut results = backtest(&stats, &policy, column, now, keep);
        let mut profiles = Profiles::open(&*self.store, name).await?;
        results.extend(profiles.backtest(&stats, &policy, column, now, |_| true).await?.into_iter().filter(keep));
        results.sort_by_key(|result| result.ts);
        if let Some(column) = column.filter(|_| results.is_empty() && !stats.periods.is_empty()) {
            return Err(Error::invalid(format!("no column or metric of {name} named {column:?} is checked")));
        }
        Ok(Backtest::new(results, stats.periods.len()))
    }

    /// The verdict on the row count of each of a table's periods.
    pub async fn row_count_history(&self, stats: &TableStats) -> Result<Vec<CheckResult>> {
        // A copy without columns spares a wide table the judging of each.
        let rows = TableStats {
            name: stats.name.clone(),
            columns: Vec::new(),
            periods: stats.periods.iter().map(Period::without_columns).collect(),
            record: stats.record.as_ref().map(|_| Default::default()),
        };
        let policy = self.policy_of(&stats.name).await?;
        Ok(backtest(&rows, &policy, None, self.store.now_millis(), |result| result.test.check == Check::RowCount))
    }

    /// One column in the periods that start from `from` to `to`.
    pub async fn column_history(
        &self,
        table: &str,
        column: &str,
        from: Option<i64>,
        to: Option<i64>,
    ) -> Result<ColumnHistory> {
        // A verdict depends on the periods before the range, and its threshold on the number of columns.
        let mut stats = self.table(table, Query::default()).await?;
        let index = stats.find_column(column)?;
        let name = Some(stats.columns[index].name.as_str());
        let policy = self.policy_of(table).await?;
        let now = self.store.now_millis();
        let null_rates = backtest(&stats, &policy, name, now, |result| result.test.check == Check::NullRate);

        let shown = Period::within(&stats.periods, from, to);
        let mut profiles = Profiles::open(&*self.store, table).await?;
        let distribution = Distribution::read(&mut profiles, stats.columns[index].id, shown).await?;
        let is_listed = |start| distribution.as_ref().is_some_and(|all| all.partition(start).is_some());
        let drifts = profiles.backtest(&stats, &policy, name, now, is_listed).await?;

        stats.periods = shown.to_vec();
        Reader::new(&*self.store).focus(&mut stats, index, None).await?;
        Ok(ColumnHistory { stats, null_rates, distribution, drifts })
    }

    /// The configuration and the stored settings of one table, together.
    async fn policy_of(&self, table: &str) -> Result<Policy> {
        self.config.policy().of_table(&*self.store, table).await
    }
}
