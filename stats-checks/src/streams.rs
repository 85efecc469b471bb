//! Reads coverage streams into the shape of table statistics, so that one judge serves both.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use kvstore_api::KVStore;
use stats_core::time::{HOUR, WEEK};
use stats_core::{Column, Grain, Period, Result, TableStats};
use stats_coverage::{Query, Stream, TimeRange};

use crate::judge::Experiment;
use crate::policy::{CoverageRule, Policy, features_of};

/// The detector's four weeks, and one in which late records are noticed.
pub(crate) const HISTORY: i64 = 5 * WEEK;
/// One read asks for about this many hourly counts, which bounds its memory and keeps it within a query's limit.
const COUNTS_PER_READ: usize = 2_000_000;

/// What the store's streams use, so that a table's schema change can name whom it affects.
#[derive(Debug)]
pub(crate) struct StreamFeatures(Vec<StreamUses>);

#[derive(Debug)]
struct StreamUses {
    name: String,
    features: Vec<String>,
    rules: Vec<CoverageRule>,
}

impl StreamFeatures {
    /// A stream that cannot be read uses nothing here. Its own check reports the error.
    pub(crate) async fn read(store: &Arc<dyn KVStore>, policy: &Policy, streams: &[String]) -> Self {
        let mut uses = Vec::new();
        for name in streams {
            let features = async { Stream::new(Arc::clone(store), name)?.features().await }.await.unwrap_or_default();
            let rules = policy.stream_settings(&**store, name).await.ok().and_then(|settings| settings.rules);
            uses.push(StreamUses { name: name.clone(), features, rules: rules.unwrap_or_default() });
        }
        Self(uses)
    }

    /// The streams that have a feature of this name, and their rules that use it.
    pub(crate) fn naming(&self, column: &str) -> Vec<String> {
        let names_it = |rule: &&CoverageRule| features_of(&rule.coverage).iter().flatten().any(|name| name == column);
        let mut users = Vec::new();
        for StreamUses { name, features, rules } in &self.0 {
            if features.iter().any(|feature| feature == column) {
                users.push(format!("the stream {name}"));
            }
            users.extend(rules.iter().filter(names_it).map(|rule| format!("the rule {} of {name}", rule.key())));
        }
        users
    }
}

/// Reads the last weeks of a stream's experiments.
pub(crate) struct ExperimentReader {
    stream: Stream,
    pub(crate) features: Vec<String>,
    /// The expressions of the rules, but for those that name an unknown feature.
    expressions: Query,
    pub(crate) last_hour: i64,
}

impl ExperimentReader {
    /// `None` if the stream has no hour up to the time `until`. Later hours are left out.
    pub(crate) async fn open(
        store: &Arc<dyn KVStore>,
        name: &str,
        rules: &[CoverageRule],
        until: i64,
    ) -> Result<Option<Self>> {
        let stream = Stream::new(Arc::clone(store), name)?;
        let Some(last_hour) = stream.last_hour(until).await? else { return Ok(None) };
        let features = stream.features().await?;
        let mut expressions = Query::parse(rules.iter().map(|rule| &rule.coverage))?;
        let is_known = |name: &str| features.iter().any(|known| known == name);
        expressions.expressions.retain(|expression| expression.features().all(is_known));
        Ok(Some(Self { stream, features, expressions, last_hour }))
    }

    /// The experiments with records in this long before the last hour.
    pub(crate) async fn experiments(&self, span: i64) -> Result<Vec<String>> {
        self.stream.experiments(TimeRange { from: Some(self.last_hour - span), to: Some(self.last_hour) }).await
    }

    pub(crate) fn experiments_per_read(&self) -> usize {
        (COUNTS_PER_READ / (self.counts_per_hour() * (HISTORY / HOUR + 1) as usize)).max(1)
    }

    /// Gives an experiment for each of `names`. With very many features, it reads a few days at a time.
    pub(crate) async fn read(&self, names: &[String]) -> Result<Vec<Experiment>> {
        let mut experiments: Vec<_> = names.iter().map(|name| self.without_hours(name)).collect();
        let positions: HashMap<_, _> = names.iter().map(String::as_str).zip(0..).collect();
        let span = (COUNTS_PER_READ / (self.counts_per_hour() * names.len())).max(1) as i64 * HOUR;
        for from in (self.last_hour - HISTORY..=self.last_hour).step_by(span as usize) {
            let range = TimeRange { from: Some(from), to: Some(self.last_hour.min(from + span - HOUR)) };
            let table = self.stream.feature_table(range, names).await?;
            // An ingest may have added features since the reader was opened.
            let columns: HashMap<_, _> = table.features.iter().zip(0..).collect();
            let columns: Vec<Option<usize>> = self.features.iter().map(|name| columns.get(name).copied()).collect();
            for hour in &table.rows {
                let rows = hour.total.all();
                let nulls =
                    columns.iter().map(|column| rows.checked_sub(hour.covered.get((*column)?)?.all())).collect();
                let period = Period { rows: Some(rows), nulls, ..Period::empty(hour.hour, Grain::Hour, 0) };
                experiments[positions[&*hour.experiment]].stats.periods.push(period);
            }
            if !self.expressions.expressions.is_empty() {
                let query = Query { experiments: names.to_vec(), range, ..self.expressions.clone() };
                for row in self.stream.query(&query).await? {
                    let hours = experiments[positions[&*row.experiment]].expressions.entry(Arc::clone(&row.feature));
                    hours.or_default().extend(row.coverage().map(|share| (row.hour, share)));
                }
            }
        }
        Ok(experiments)
    }

    fn counts_per_hour(&self) -> usize {
        self.features.len().max(self.expressions.expressions.len()).max(1)
    }

    fn without_hours(&self, name: &str) -> Experiment {
        let column = |(id, name): (i32, &String)| Column { id, name: name.clone(), data_type: None };
        let columns = (0..).zip(&self.features).map(column).collect();
        // Without a record, the judge would guess the grain from the spacing of the hours.
        let stats =
            TableStats { name: name.to_owned(), columns, periods: Vec::new(), record: Some(Default::default()) };
        Experiment { stats, expressions: BTreeMap::new() }
    }
}
