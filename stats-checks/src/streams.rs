//! Reads coverage streams into the shape of table statistics, so that one judge serves both.

use std::collections::BTreeMap;
use std::sync::Arc;

use kvstore_api::KVStore;
use stats_core::time::{DAY, WEEK};
use stats_core::{Column, Grain, Period, TableStats};
use stats_coverage::{Query, Stream, TimeRange};

use crate::judge::Experiment;
use crate::policy::CoverageRule;
use crate::policy::{Policy, features_of};

/// The detector's four weeks, and one in which late records are noticed.
const HISTORY: i64 = 5 * WEEK;
/// An experiment without records in the stream's last day has ended.
const ACTIVE: i64 = DAY;
/// Bounds the memory that a stream of many experiments takes.
const EXPERIMENTS_PER_READ: usize = 8;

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

/// Hands each running experiment of a stream to `visit`.
pub(crate) async fn read_experiments(
    store: &Arc<dyn KVStore>,
    name: &str,
    rules: &[CoverageRule],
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
        query.experiments = names.to_vec();
        query.range = back(HISTORY);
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
            // Without a record, the judge would guess the grain from the spacing of the hours.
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
