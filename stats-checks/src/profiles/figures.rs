//! What the checks ask of a table's profiles, and the answers.
//!
//! Judging is synchronous, and profiles are in the store. So a judge asks [`Figures`], which notes every question that
//! it cannot answer yet. The profiles are then read and measured, and the judge runs again.
//!
//! An answer is filed under a hash of its question and of the profiles behind it. The answers of the last run therefore
//! stay valid until those profiles change, and an unchanged table costs no decoding.

use std::collections::{BTreeMap, BTreeSet};

use stats_core::time::DAY;
use stats_core::{Grain, PeriodTraits, ProfileStamps};
use xxhash_rust::xxh3::Xxh3Default;

use crate::distances::Distances;

/// Keeps the stored answers well within the size of a value. The rest are measured again.
const MAX_REMEMBERED: usize = 80_000;

#[derive(Clone, Debug)]
pub(crate) struct Question {
    /// The field id.
    pub(crate) column: i32,
    pub(crate) period: i64,
    pub(crate) ask: Wanted,
}

#[derive(Clone, Debug)]
pub(crate) enum Wanted {
    Distinct,
    Quantile(f64),
    /// The drift from these periods together.
    Drift(Vec<i64>),
}

impl Question {
    /// The periods whose profiles answer it.
    pub(crate) fn periods(&self) -> impl Iterator<Item = i64> {
        let window = if let Wanted::Drift(window) = &self.ask { &window[..] } else { &[] };
        window.iter().copied().chain([self.period])
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Figure {
    /// The column has no profile in the period, or for a quantile no numbers.
    Absent,
    Number(f64),
    Shift(Shift),
}

/// How a period differs from earlier ones.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Shift {
    /// How many of the earlier periods had values.
    pub(crate) periods: usize,
    /// The number of values, earlier and now.
    pub(crate) values: [u64; 2],
    /// `None` if a side has no values, or they cannot be compared.
    pub(crate) distances: Option<Distances>,
    pub(crate) bins: usize,
    /// The earlier median and the present one. They are kept only for numbers, and only if the distribution has moved
    /// noticeably.
    pub(crate) medians: Option<[f64; 2]>,
}

impl Figure {
    pub(crate) fn number(self) -> Option<f64> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }

    pub(crate) fn shift(self) -> Option<Shift> {
        if let Self::Shift(shift) = self { Some(shift) } else { None }
    }
}

/// What one run leaves for the next.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct RememberedFigures {
    pub(crate) stamps: Vec<(i64, u64)>,
    pub(crate) answers: BTreeMap<u64, Figure>,
}

#[derive(Debug, Default)]
pub(crate) struct Figures {
    /// Each profiled period, oldest first, with a stamp that changes whenever its profiles do.
    stamps: Vec<(i64, u64)>,
    has_traits: bool,
    /// Of the periods that have been read, by their start.
    traits: BTreeMap<i64, Option<PeriodTraits>>,
    wanted_traits: BTreeSet<i64>,
    last: RememberedFigures,
    answers: BTreeMap<u64, Figure>,
    open: BTreeMap<u64, Question>,
}

impl Figures {
    pub(crate) fn new(stamps: ProfileStamps, last: RememberedFigures) -> Self {
        Self { has_traits: !stamps.is_empty(), stamps: stamps.profiled, last, ..Self::default() }
    }

    /// Asks for the traits of these periods.
    pub(crate) fn want_traits(&mut self, starts: impl Iterator<Item = i64>) {
        if self.has_traits {
            self.wanted_traits.extend(starts.filter(|start| !self.traits.contains_key(start)));
        }
    }

    pub(crate) fn traits(&self, start: i64) -> Option<&PeriodTraits> {
        self.traits.get(&start)?.as_ref()
    }

    pub(crate) fn take_wanted_traits(&mut self) -> BTreeSet<i64> {
        std::mem::take(&mut self.wanted_traits)
    }

    pub(crate) fn answer_traits(&mut self, wanted: BTreeSet<i64>, mut found: BTreeMap<i64, PeriodTraits>) {
        self.traits.extend(wanted.into_iter().map(|start| (start, found.remove(&start))));
    }

    /// `None` until it has been measured.
    pub(crate) fn get(&mut self, column: i32, period: i64, ask: Wanted) -> Option<Figure> {
        if !self.is_profiled(period) {
            return Some(Figure::Absent);
        }
        let question = Question { column, period, ask };
        let key = self.key(&question);
        match self.answers.get(&key).or_else(|| self.last.answers.get(&key)) {
            Some(&figure) => Some(*self.answers.entry(key).or_insert(figure)),
            None => {
                self.open.insert(key, question);
                None
            }
        }
    }

    fn key(&self, question: &Question) -> u64 {
        let ask = match question.ask {
            Wanted::Distinct => [0, 0],
            Wanted::Quantile(rank) => [1, rank.to_bits()],
            Wanted::Drift(_) => [2, 0],
        };
        let stamps = question.periods().flat_map(|start| [start as u64, stamp(&self.stamps, start).unwrap_or(0)]);
        let mut hasher = Xxh3Default::new();
        ask.into_iter()
            .chain([question.column as u64])
            .chain(stamps)
            .for_each(|word| hasher.update(&word.to_le_bytes()));
        hasher.digest()
    }

    /// Whether every question so far has its answer.
    pub(crate) fn is_settled(&self) -> bool {
        self.open.is_empty() && self.wanted_traits.is_empty()
    }

    pub(crate) fn take_open(&mut self) -> Vec<(u64, Question)> {
        std::mem::take(&mut self.open).into_iter().collect()
    }

    pub(crate) fn answer(&mut self, key: u64, figure: Figure) {
        self.answers.insert(key, figure);
    }

    /// The profiled periods, oldest first.
    pub(crate) fn starts(&self) -> impl DoubleEndedIterator<Item = i64> {
        self.stamps.iter().map(|(start, _)| *start)
    }

    pub(crate) fn has_traits(&self) -> bool {
        self.has_traits
    }

    pub(crate) fn is_profiled(&self, period: i64) -> bool {
        stamp(&self.stamps, period).is_some()
    }

    /// Whether a period was profiled since the last run. A first run starts from the present.
    pub(crate) fn is_new(&self, period: i64) -> bool {
        let now = stamp(&self.stamps, period);
        now.is_some() && !self.last.stamps.is_empty() && now != stamp(&self.last.stamps, period)
    }

    /// Whether a period had profiles at the last run, and has others now.
    pub(crate) fn has_changed(&self, period: i64) -> bool {
        stamp(&self.last.stamps, period).is_some() && self.is_new(period)
    }

    /// Up to `count` profiled periods before `period`, oldest first. For an hour, only that hour of other days.
    pub(crate) fn before(&self, period: i64, grain: Grain, count: usize) -> Vec<i64> {
        let earlier = self.stamps[..self.stamps.partition_point(|(start, _)| *start < period)].iter().rev();
        let alike =
            earlier.map(|(start, _)| *start).filter(|start| grain != Grain::Hour || (period - start) % DAY == 0);
        let mut starts: Vec<_> = alike.take(count).collect();
        starts.reverse();
        starts
    }

    pub(crate) fn remember(self) -> RememberedFigures {
        RememberedFigures { stamps: self.stamps, answers: self.answers.into_iter().take(MAX_REMEMBERED).collect() }
    }
}

fn stamp(stamps: &[(i64, u64)], period: i64) -> Option<u64> {
    stamps.binary_search_by_key(&period, |(start, _)| *start).ok().map(|index| stamps[index].1)
}
