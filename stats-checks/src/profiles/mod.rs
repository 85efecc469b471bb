//! Reads a table's column profiles, for the checks and for people.

mod distribution;
mod figures;
mod sketches;

use std::collections::BTreeSet;
use std::fmt;

pub use distribution::{Comparison, Distribution, PeriodSummary, Quantile, Span};
pub use figures::Distances;
pub(crate) use figures::{Ask, Figure, Figures, Remembered, Shift, WINDOW};
use kvstore_api::KVStore;
use sketches::Sketches;
use stats_core::{ProfileIndex, Reader, Result, TableStats};

use crate::judge::backtest_profiles;
use crate::{CheckResult, Config};

/// How many stored profiles, of about 16 KB at most, are read together.
const PROFILES_PER_READ: usize = 2048;

/// The column profiles of one stored table. It keeps what it has measured, so asking twice costs nothing.
pub struct Profiles<'a> {
    reader: Reader<'a>,
    table: String,
    pub(crate) figures: Figures,
}

impl<'a> Profiles<'a> {
    /// Finds out which of a table's periods are profiled, if any.
    pub async fn open(store: &'a dyn KVStore, table: &str) -> Result<Self> {
        let stamps = Reader::new(store).profile_stamps(&[table]).await.pop().transpose()?;
        Ok(Self::with(store, table, Figures::new(stamps.unwrap_or_default(), Remembered::default())))
    }

    pub(crate) fn with(store: &'a dyn KVStore, table: &str, figures: Figures) -> Self {
        Self { reader: Reader::new(store), table: table.to_owned(), figures }
    }

    /// As [`backtest`](crate::backtest), for drift, distinct counts and quantiles, in the periods that start at a time
    /// for which `is_wanted` holds. `stats` must have all the table's columns, since their number sets the thresholds.
    pub async fn backtest(
        &mut self,
        stats: &TableStats,
        config: &Config,
        column: Option<&str>,
        now: i64,
        is_wanted: impl Fn(i64) -> bool,
    ) -> Result<Vec<CheckResult>> {
        self.settle(|figures| backtest_profiles(stats, config, column, now, &is_wanted, figures)).await
    }

    /// Runs `judge` again and again, measuring in between what it asked for, until it asks for nothing new.
    pub(crate) async fn settle<T>(&mut self, mut judge: impl FnMut(&mut Figures) -> T) -> Result<T> {
        let table = self.table.clone();
        loop {
            let (judgement, mut open) = (judge(&mut self.figures), self.figures.take_open());
            if open.is_empty() {
                return Ok(judgement);
            }
            open.sort_by_key(|(_, question)| (question.column, question.period));
            let by_column: Vec<_> = open.chunk_by(|(_, a), (_, b)| a.column == b.column).collect();
            let all: BTreeSet<_> = open.iter().flat_map(|(_, question)| question.periods()).collect();
            let (index, mut rest) =
                (self.reader.profile_index(&table, all.first().copied(), all.last().copied()).await?, &by_column[..]);
            while !rest.is_empty() {
                let (mut starts, mut ids) = (BTreeSet::new(), Vec::new());
                for questions in rest {
                    starts.extend(questions.iter().flat_map(|(_, question)| question.periods()));
                    ids.push(questions[0].1.column);
                    if starts.len() * ids.len() >= PROFILES_PER_READ {
                        break;
                    }
                }
                for (questions, mut sketches) in rest.iter().zip(self.read(&index, &ids, &starts).await?) {
                    for (key, question) in *questions {
                        self.figures.answer(*key, sketches.measure(question).map_err(|error| self.unreadable(&error))?);
                    }
                }
                rest = &rest[ids.len()..];
            }
        }
    }

    /// The profiles of these field ids in these periods, with one read for each unbroken stretch of them.
    async fn read(&self, index: &ProfileIndex<'_>, ids: &[i32], starts: &BTreeSet<i64>) -> Result<Vec<Sketches>> {
        let all: Vec<_> = self.figures.starts().collect();
        let stretches = all.chunk_by(|a, b| starts.contains(a) == starts.contains(b));
        let reads = stretches
            .filter(|stretch| starts.contains(&stretch[0]))
            .map(|stretch| index.read(ids, stretch[0]..=stretch[stretch.len() - 1]));
        let reads: Vec<_> = reads.collect();
        let mut columns: Vec<_> = ids.iter().map(|_| Sketches::default()).collect();
        for stretch in futures::future::try_join_all(reads).await? {
            columns.iter_mut().zip(stretch).for_each(|(column, profiles)| column.stored.push(profiles));
        }
        Ok(columns)
    }

    fn unreadable(&self, error: &stats_core::Error) -> stats_core::Error {
        error.context(format_args!("cannot read the profiles of {}", self.table))
    }
}

impl fmt::Debug for Profiles<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Profiles").field("table", &self.table).finish_non_exhaustive()
    }
}
