//! Reads a table's column profiles, and measures on them what a judge or a person asks for.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use kvstore_api::KVStore;
use serde::Serialize;
use stats_core::sketches::JsonNumber;
use stats_core::{Grain, PeriodTraits, ProfileIndex, Reader, Result, TableStats};
use stats_sketches::Profile;

use crate::check::Check;
use crate::distances::Distances;
use crate::judge::backtest_profiles;
use crate::policy::{DEFAULT_WINDOW, Policy};
use crate::profiles::readings::{LOOK_BACK, OF_COLUMNS, TraitsAt};
use crate::profiles::{Figure, Figures, RememberedFigures, Sketches, Wanted};
use crate::result::CheckResult;

/// How many stored profiles, of about 16 KB at most, are read together.
const PROFILES_PER_READ: usize = 2048;
/// The traits of a period with many slices take megabytes.
const TRAITS_PER_READ: usize = 100;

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
        Ok(Self::with(store, table, Figures::new(stamps.unwrap_or_default(), RememberedFigures::default())))
    }

    pub(crate) fn with(store: &'a dyn KVStore, table: &str, figures: Figures) -> Self {
        Self { reader: Reader::new(store), table: table.to_owned(), figures }
    }

    /// As [`backtest`](crate::backtest), for all that rests on profiles, traits or ranges. It judges the periods whose
    /// start `is_wanted`. `stats` must have all the table's columns, since their number sets the thresholds.
    pub async fn backtest(
        &mut self,
        stats: &TableStats,
        config: &impl AsRef<Policy>,
        column: Option<&str>,
        now: i64,
        is_wanted: impl Fn(i64) -> bool,
    ) -> Result<Vec<CheckResult>> {
        self.settle(|figures| backtest_profiles(stats, config.as_ref(), column, now, &is_wanted, figures)).await
    }

    /// The starts of the profiled periods, oldest first.
    pub fn starts(&self) -> impl DoubleEndedIterator<Item = i64> {
        self.figures.starts()
    }

    /// The periods that the automatic drift check compares the one at `start` with.
    pub fn baseline_of(&self, start: i64, grain: Grain) -> Vec<i64> {
        self.figures.before(start, grain, DEFAULT_WINDOW)
    }

    /// For each group of periods, the merged profile of the column with this field id. `None` where it has none.
    pub async fn merged<const N: usize>(&self, column: i32, groups: [&[i64]; N]) -> Result<[Option<Merged>; N]> {
        let wanted: BTreeSet<_> = groups.into_iter().flatten().copied().collect();
        let index = self.reader.profile_index(&self.table, wanted.first().copied(), wanted.last().copied()).await?;
        let mut sketches = self.read(&index, &[column], &wanted).await?.pop().unwrap_or_default();
        let stored: BTreeSet<_> = sketches.stored.iter().flat_map(|part| part.starts()).collect();
        let mut all = [const { None }; N];
        for (merged, group) in all.iter_mut().zip(groups) {
            let starts: Vec<_> = group.iter().copied().filter(|start| stored.contains(start)).collect();
            let (profile, _) = sketches.merged(&starts).map_err(|error| self.unreadable(&error))?;
            *merged = profile.map(|profile| Merged { profile, starts });
        }
        Ok(all)
    }

    /// A few figures of the column with this field id, for each of these periods in which it has a profile.
    pub async fn summaries(&mut self, column: i32, starts: &[i64], grain: Grain) -> Result<Vec<PeriodSummary>> {
        let summarise = |figures: &mut Figures| {
            starts.iter().filter_map(|start| PeriodSummary::of(figures, column, *start, grain)).collect()
        };
        self.settle(summarise).await
    }

    /// The traits of the periods at `starts` that have any.
    pub async fn traits(&self, starts: &BTreeSet<i64>) -> Result<BTreeMap<i64, PeriodTraits>> {
        if starts.is_empty() || !self.figures.has_traits() {
            return Ok(BTreeMap::new());
        }
        self.reader
            .profile_index(&self.table, starts.first().copied(), starts.last().copied())
            .await?
            .traits(starts)
            .await
    }

    /// The figures of the column with this field id, in the last of the periods at `starts` and in all of them together.
    pub async fn figures_of(&self, column: i32, starts: &[i64]) -> Result<Vec<ColumnFigure>> {
        let Some(last) = starts.last() else { return Ok(Vec::new()) };
        let mut merged = PeriodTraits::default();
        for some in starts.chunks(TRAITS_PER_READ) {
            self.traits(&some.iter().copied().collect()).await?.values().for_each(|traits| merged.merge(traits));
        }
        let earlier = self.figures.before(*last, Grain::Day, LOOK_BACK);
        let recent = self.traits(&earlier.iter().chain([last]).copied().collect()).await?;
        let earlier: Vec<_> = earlier.iter().map(|start| recent.get(start)).collect();
        let figure = |check: Check| {
            let read = |now, earlier| TraitsAt { now, earlier }.read(check, column).map(|reading| reading.value);
            let figure = ColumnFigure {
                check,
                last: recent.get(last).and_then(|now| read(now, &earlier)),
                range: read(&merged, &[]),
            };
            figure.last.or(figure.range).map(|_| figure)
        };
        Ok(OF_COLUMNS.into_iter().filter_map(figure).collect())
    }

    /// Runs `judge` again and again, measuring in between what it asked for, until it asks for nothing new.
    pub(crate) async fn settle<T>(&mut self, mut judge: impl FnMut(&mut Figures) -> T) -> Result<T> {
        let table = self.table.clone();
        loop {
            let judgement = judge(&mut self.figures);
            if self.figures.is_settled() {
                return Ok(judgement);
            }
            let wanted = self.figures.take_wanted_traits();
            let traits = self.traits(&wanted).await?;
            self.figures.answer_traits(wanted, traits);
            let mut open = self.figures.take_open();
            if open.is_empty() {
                continue;
            }
            open.sort_by_key(|(_, question)| (question.column, question.period));
            let by_column: Vec<_> = open.chunk_by(|(_, a), (_, b)| a.column == b.column).collect();
            let all: BTreeSet<_> = open.iter().flat_map(|(_, question)| question.periods()).collect();
            let index = self.reader.profile_index(&table, all.first().copied(), all.last().copied()).await?;
            let mut rest = &by_column[..];
            while !rest.is_empty() {
                let mut starts = BTreeSet::new();
                let mut ids = Vec::new();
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

/// The profile of some periods together.
#[derive(Clone, Debug)]
pub struct Merged {
    /// Of all their values.
    pub profile: Profile,
    /// Their starts, oldest first.
    pub starts: Vec<i64>,
}

/// One of the figures that the automatic checks watch in a column.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ColumnFigure {
    /// The check that watches it.
    pub check: Check,
    /// In the last period.
    pub last: Option<f64>,
    /// In all the periods together, if it is one that adds up.
    pub range: Option<f64>,
}

/// A few figures of one column's profile in one period.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PeriodSummary {
    /// Its start.
    pub ts: i64,
    /// The estimated number of distinct values.
    pub distinct: u64,
    /// The 5th percentile.
    #[serde(serialize_with = "JsonNumber::optional_field")]
    pub p05: Option<f64>,
    /// The median.
    #[serde(serialize_with = "JsonNumber::optional_field")]
    pub p50: Option<f64>,
    /// The 95th percentile.
    #[serde(serialize_with = "JsonNumber::optional_field")]
    pub p95: Option<f64>,
    /// From the periods before it.
    pub drift: Option<Distances>,
}

impl PeriodSummary {
    fn of(figures: &mut Figures, column: i32, ts: i64, grain: Grain) -> Option<Self> {
        let shift =
            figures.get(column, ts, Wanted::Drift(figures.before(ts, grain, DEFAULT_WINDOW))).and_then(Figure::shift);
        let asks = [Wanted::Distinct, Wanted::Quantile(0.05), Wanted::Quantile(0.5), Wanted::Quantile(0.95)];
        let [distinct, p05, p50, p95] = asks.map(|ask| figures.get(column, ts, ask).and_then(Figure::number));
        Some(Self { ts, distinct: distinct? as u64, p05, p50, p95, drift: shift.and_then(|shift| shift.distances) })
    }
}
