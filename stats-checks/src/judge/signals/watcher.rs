//! Judges signals, one after another.

use std::sync::Arc;

use stats_core::wording::counted;
use stats_core::{Column, PeriodTraits, TableStats};

use crate::check::Check;
use crate::detector::{Envelope, Reach, Sample, Scale};
use crate::judge::series::{Direction, Judge};
use crate::judge::timeline::Point;
use crate::profiles::readings::Reading;
use crate::result::{CheckResult, Outcome, Status, Test};

pub(super) struct Signal<'a> {
    pub(super) check: Check,
    pub(super) column: Option<&'a Column>,
    pub(super) slice: Option<&'a Arc<str>>,
    pub(super) scale: Scale,
    pub(super) direction: Direction,
}

impl<'a> Signal<'a> {
    pub(super) fn of(column: impl Into<Option<&'a Column>>, check: Check, scale: Scale, direction: Direction) -> Self {
        Self { check, column: column.into(), slice: None, scale, direction }
    }

    fn test(&self) -> Test {
        Test { slice: self.slice.cloned(), ..Test::new(self.check, self.column.map(|column| &*column.name)) }
    }
}

/// What the signals have to say.
#[derive(Default)]
pub(super) struct Verdicts {
    /// New problems in the order in which they were watched, each with how far its figure has moved.
    pub(super) problems: Vec<(CheckResult, f64)>,
    /// The results of tests with an open finding. None of them may be left out.
    pub(super) followed: Vec<CheckResult>,
    /// For each period with traits, what to say if it has no problem.
    pub(super) summaries: Vec<CheckResult>,
}

pub(super) struct Watcher<'a> {
    pub(super) judge: &'a Judge<'a>,
    pub(super) stats: &'a TableStats,
    only_column: Option<&'a str>,
    envelope: &'a Envelope,
    /// Oldest first. A signal is read by an index into these.
    pub(super) points: &'a [&'a Point<'a>],
    pub(super) traits: &'a [Option<&'a PeriodTraits>],
    /// The index of each period that is judged, and how many of its signals could be.
    judged: Vec<(usize, usize)>,
    verdicts: Verdicts,
}

impl<'a> Watcher<'a> {
    pub(super) fn new(
        judge: &'a Judge<'a>,
        stats: &'a TableStats,
        only_column: Option<&'a str>,
        envelope: &'a Envelope,
        points: &'a [&'a Point<'a>],
        traits: &'a [Option<&'a PeriodTraits>],
        due: &[i64],
    ) -> Self {
        let judged =
            (0..points.len()).filter(|at| due.binary_search(&points[*at].period.start).is_ok()).map(|at| (at, 0));
        Self {
            judge,
            stats,
            only_column,
            envelope,
            points,
            traits,
            judged: judged.collect(),
            verdicts: Verdicts::default(),
        }
    }

    pub(super) fn is_wanted(&self, Column { name, .. }: &Column) -> bool {
        self.only_column.is_none_or(|only| only == name) && self.judge.automatic.watches(name)
    }

    /// The columns that are to be judged, each with its index.
    pub(super) fn columns(&self) -> Vec<(usize, &'a Column)> {
        self.stats.columns.iter().enumerate().filter(|(_, column)| self.is_wanted(column)).collect()
    }

    /// The first period of the signal's open findings, if it has any.
    pub(super) fn finding_began(&self, signal: &Signal) -> Option<i64> {
        let memory = Some(&self.judge.circumstances.memory).filter(|memory| memory.has_findings())?;
        memory.findings(&signal.test()).iter().map(|finding| finding.began).min()
    }

    /// Judges a signal, whose reading `read` gives for each index of [`Self::points`].
    pub(super) fn watch(&mut self, signal: Signal, read: impl Fn(usize) -> Option<Reading>) {
        let Self { judge, envelope, points, .. } = *self;
        let is_followed = self.finding_began(&signal).is_some();
        // The first rows of a period that has not ended may not be typical.
        let sample = |at: usize| {
            let Reading { value, among } = read(at).filter(|_| !points[at].open)?;
            Some(Sample { ts: points[at].period.start, value, rows: among as f64 })
        };
        for (at, decided) in &mut self.judged {
            let point = points[*at];
            let earlier = || (at.saturating_sub(envelope.memory())..*at).filter_map(sample);
            let next = sample(*at);
            // Most values are near both the oldest and the newest ones, and then the others need not be read.
            let is_near = |some: &mut dyn Iterator<Item = Sample>, next: &Sample| {
                let widen = |(count, low, high): (usize, f64, f64), it: Sample| {
                    (count + 1, low.min(it.value), high.max(it.value))
                };
                let (count, low, high) =
                    some.take(envelope.min_history()).fold((0, f64::INFINITY, f64::NEG_INFINITY), widen);
                count == envelope.min_history() && envelope.is_near(signal.scale, (low, high), next)
            };
            if !is_followed
                && next.is_some_and(|next| is_near(&mut earlier().rev(), &next) && is_near(&mut earlier(), &next))
            {
                *decided += 1;
                continue;
            }
            let reach = next.and_then(|next| envelope.reach(signal.scale, &earlier().collect::<Vec<_>>(), &next));
            *decided += usize::from(reach.is_some());
            match next.map(|next| next.value).zip(reach) {
                Some((value, reach)) if is_followed => {
                    self.verdicts.followed.push(judge.follow(&signal, point, value, &reach))
                }
                Some((value, reach)) if !reach.band.contains(value) => {
                    let problem =
                        Some(judge.signal_result(&signal, point, value, &reach)).filter(CheckResult::is_problem);
                    self.verdicts
                        .problems
                        .extend(problem.map(|it| (it, signal.scale.distance(value, reach.band.expected))));
                }
                None if is_followed => self.verdicts.followed.push(judge.without_figure(&signal.test(), point)),
                _ => {}
            }
        }
    }

    pub(super) fn finish(self, all: &mut Verdicts) {
        all.problems.extend(self.verdicts.problems);
        all.followed.extend(self.verdicts.followed);
        for (at, decided) in
            self.judged.into_iter().filter(|(at, _)| self.only_column.is_none() && self.traits[*at].is_some())
        {
            let Point { period, open, .. } = self.points[at];
            let (status, note) = match decided {
                _ if *open => {
                    (Status::Unknown, "The period has not ended, and its first rows may not be typical.".into())
                }
                0 => (Status::Unknown, "Too little history to judge the figures of its values.".to_owned()),
                count => (Status::Pass, format!("No problem shows in {}.", counted(count, "figure"))),
            };
            all.summaries.push(self.judge.noted(&Test::new(Check::Values, None), period.start, status, note));
        }
    }
}

impl Judge<'_> {
    fn signal_result(&self, signal: &Signal, point: &Point, value: f64, reach: &Reach) -> CheckResult {
        let mut result =
            self.compared(&signal.test(), point, value, reach.band.into(), signal.direction, self.automatic.severity());
        result.grounds.began = reach.streak_began.unwrap_or(result.ts);
        if signal.check == Check::RepeatedPartition {
            let which = if value > 0.0 { "the very counts and extremes of" } else { "other figures than" };
            result.note = Some(format!("The period has {which} the one before it.").into());
        }
        result
    }

    /// A value that would have failed the range of the open finding has not recovered, whatever is expected now.
    fn follow(&self, signal: &Signal, point: &Point, value: f64, reach: &Reach) -> CheckResult {
        let mut result = self.signal_result(signal, point, value, reach);
        let Some(finding) = self.circumstances.memory.ongoing(&result.test) else { return result };
        let failed = finding.evidence.expected;
        if result.is_problem() || result.ts <= finding.ts || !failed.is_below(value) && !failed.is_above(value) {
            return result;
        }
        if signal.scale.has_lost_most(value) {
            result.grounds.began = finding.began;
            return CheckResult { status: finding.status, expected: failed, ..result };
        }
        let note = format!("The change has lasted or keeps coming back, and is the new normal. {}", result.message());
        result.ending(Outcome::NewNormal, note)
    }
}
