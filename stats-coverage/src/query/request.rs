//! What a query asks for.

use stats_core::Result;

use super::expression::Expression;
use crate::time_range::TimeRange;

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
        Self {
            expressions,
            experiments: Vec::new(),
            range: TimeRange::default(),
            rollup: Rollup::default(),
            cache_from_records: Some(2_000_000),
        }
    }

    /// Like [`new`](Self::new), from the expressions' texts.
    pub fn parse(expressions: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        expressions.into_iter().map(|text| Expression::parse(text.as_ref())).collect::<Result<_>>().map(Self::new)
    }
}
