//! Whether a period's values are distributed as those of the periods before it.

use std::f64::consts::LN_2;

use stats_core::Grain;
use stats_core::time::DAY;

use super::series::Judge;
use super::timeline::Point;
use crate::detector::{Detector, Measure, Sample};
use crate::distances::Distances;
use crate::policy::{DEFAULT_WINDOW, DriftMeasure, DriftRule};
use crate::profiles::{Figure, Figures, Shift, Wanted};
use crate::result::{Check, CheckResult, Expected, Outcome, Status, Test, show};

pub(super) const NO_PROFILE: &str =
    "The period has no current profile: turn profiles on for the table, and collect it.";
/// Drift is measured on deciles. With fewer values than this, a decile has too few.
const MIN_VALUES: u64 = 100;
const MIN_PERIODS: usize = 3;
/// How many periods show how much a column usually drifts.
const HISTORY: usize = 4 * DEFAULT_WINDOW;
/// A column that always moves, such as an id or a time, must move this many times as far as usual.
const TIMES_USUAL: f64 = 1.5;

/// One column in one period.
#[derive(Clone, Copy)]
pub(super) struct ProfiledColumn<'a> {
    pub(super) test: &'a Test,
    pub(super) column: i32,
    pub(super) point: &'a Point<'a>,
    /// How many columns get this same test. The more there are, the higher its limit must be to avoid alarms by chance.
    pub(super) among: usize,
}

/// Why there is no verdict.
enum Undecided {
    /// A figure has yet to be measured.
    Pending,
    /// The column has nothing to compare, whatever the period.
    Incomparable(&'static str),
    Unknown(String),
}

struct Drifted {
    shift: Shift,
    measure: DriftMeasure,
    value: f64,
}

impl Judge<'_> {
    pub(super) fn automatic_drift(&mut self, figures: &mut Figures, place: ProfiledColumn<'_>) {
        let result = self.unusual_drift(figures, place);
        let result = result.and_then(|it| self.unless_still_changed(it, figures, place, DriftMeasure::JensenShannon));
        result.into_iter().for_each(|result| self.push(result));
    }

    /// The check that needs no rule. Most columns pass its first step, and the further ones read much more.
    fn unusual_drift(&self, figures: &mut Figures, place: ProfiledColumn<'_>) -> Option<CheckResult> {
        let drifted = match self.drifted(figures, place, DriftMeasure::JensenShannon, DEFAULT_WINDOW) {
            Ok(drifted) => drifted,
            Err(Undecided::Unknown(note)) => return Some(self.unknown(place, note)),
            Err(Undecided::Pending | Undecided::Incomparable(_)) => return None,
        };
        let mut limit = self.automatic.min_drift().hypot(drifted.by_chance(place.among)).min(1.0);
        if drifted.value <= limit || place.point.open {
            return Some(self.verdict(place, &drifted, limit, self.automatic.severity().status(true)));
        }

        let history = self.earlier_drifts(figures, place)?;
        let detector = self.automatic.detector(Measure::Rate, self.timeline.step().max(DAY));
        let detector = detector.min_change(Detector::MIN_RATE_CHANGE).among(place.among);
        let sample = Sample { ts: place.point.period.start, value: drifted.value, rows: f64::from(u32::MAX) };
        let Some(usual) = detector.band(&history, &sample) else {
            let note = format!("{}, but too few periods show whether it always moves.", self.sentence(&drifted));
            return Some(CheckResult { observed: Some(drifted.value), ..self.unknown(place, note) });
        };
        limit = limit.max(usual.high).max(TIMES_USUAL * usual.expected).min(1.0);

        let mut result = self.verdict(place, &drifted, limit, self.automatic.severity().status(true));
        result.expected.value = Some(usual.expected);
        if result.is_problem() && self.resembles_most(figures, place, limit)? {
            let note = format!("{}, but those were the exception: it is as before.", self.sentence(&drifted));
            result = CheckResult { observed: result.observed, ..self.noted(place.test, result.ts, Status::Pass, note) };
        }
        Some(result)
    }

    /// Periods that failed are part of the next ones' window, and so can make them pass. While a finding is open, a pass
    /// is therefore compared with the periods before it began. `None` while a figure has yet to be measured.
    fn unless_still_changed(
        &self,
        result: CheckResult,
        figures: &mut Figures,
        ProfiledColumn { test, column, point, .. }: ProfiledColumn<'_>,
        measure: DriftMeasure,
    ) -> Option<CheckResult> {
        let finding =
            self.circumstances.memory.ongoing(test).filter(|it| result.status == Status::Pass && it.ts < result.ts);
        let Some((finding, limit)) = finding.and_then(|it| Some((it, it.evidence.expected.high?))) else {
            return Some(result);
        };
        let earlier = figures.before(result.ts, self.timeline.grain, usize::MAX);
        let (healthy, changed) = earlier.split_at(earlier.partition_point(|start| *start < finding.began));
        let healthy = healthy[healthy.len().saturating_sub(DEFAULT_WINDOW)..].to_vec();
        let figures = [healthy, vec![finding.ts]].map(|window| figures.get(column, result.ts, Wanted::Drift(window)));
        let distance = |figure: Figure| Some(measure.of(figure.shift()?.distances?));
        let (Some(from_healthy), Some(from_failed)) = (distance(figures[0]?), distance(figures[1]?)) else {
            return Some(result);
        };
        if from_healthy <= limit || from_failed > from_healthy {
            return Some(result);
        }
        let since = self.timeline.grain.label(finding.began);
        let shown = show(Check::Drift, from_healthy, &[]);
        let sentence = format!("The {} from the periods before {since} is still {shown}", measure.title());
        if test.rule.is_some() || changed.len() >= DEFAULT_WINDOW {
            return Some(
                result.ending(Outcome::NewNormal, format!("The change has lasted, and is the new normal. {sentence}.")),
            );
        }
        let status = if point.open { Status::Unknown } else { finding.status };
        let mut result = CheckResult { observed: Some(from_healthy), expected: finding.evidence.expected, ..result };
        result.grounds.began = finding.began;
        Some(result.overruled(status, format!("{sentence}.")))
    }

    pub(super) fn drift_rule(&mut self, figures: &mut Figures, place: ProfiledColumn<'_>, rule: &DriftRule) {
        let result = match self.drifted(figures, place, rule.measure, rule.window()) {
            Ok(drifted) if drifted.value > rule.max() && drifted.value <= drifted.by_chance(place.among) => {
                let values = drifted.shift.values[1];
                let sentence = self.sentence(&drifted);
                let note = format!("{sentence}, but with {values} values that may be chance.");
                CheckResult { observed: Some(drifted.value), ..self.unknown(place, note) }
            }
            Ok(drifted) => self.verdict(place, &drifted, rule.max(), rule.severity.status(true)),
            Err(Undecided::Pending) => return,
            Err(Undecided::Incomparable(note)) => self.unknown(place, note.to_owned()),
            Err(Undecided::Unknown(note)) => self.unknown(place, note),
        };
        self.unless_still_changed(result, figures, place, rule.measure)
            .into_iter()
            .for_each(|result| self.push(result));
    }

    fn drifted(
        &self,
        figures: &mut Figures,
        ProfiledColumn { column, point, .. }: ProfiledColumn<'_>,
        measure: DriftMeasure,
        periods: usize,
    ) -> Result<Drifted, Undecided> {
        let start = point.period.start;
        let needed = periods.min(MIN_PERIODS);
        if !figures.is_profiled(start) {
            return Err(Undecided::Unknown(NO_PROFILE.to_owned()));
        }
        let figure = figures.get(column, start, Wanted::Drift(figures.before(start, self.timeline.grain, periods)));
        let shift = figure.ok_or(Undecided::Pending)?.shift();
        let shift = shift.ok_or(Undecided::Incomparable("The column has no profile; lists and maps have none."))?;
        let fewest = shift.values[0].min(shift.values[1]);
        let note = match shift.distances {
            None if fewest > 0 => {
                let note = "The values cannot be compared: text needs frequent_values, and values that repeat.";
                return Err(Undecided::Incomparable(note));
            }
            _ if shift.periods < needed => {
                format!("Too little history: {} of the {needed} earlier periods needed.", shift.periods)
            }
            Some(distances) if fewest >= MIN_VALUES => {
                return Ok(Drifted { shift, measure, value: measure.of(distances) });
            }
            _ => format!("Too few values to compare: {fewest} of the {MIN_VALUES} needed."),
        };
        Err(Undecided::Unknown(note))
    }

    /// How far each earlier period was from its own window.
    fn earlier_drifts(&self, figures: &mut Figures, place: ProfiledColumn<'_>) -> Option<Vec<Sample>> {
        let grain = self.timeline.grain;
        let starts = figures.before(place.point.period.start, grain, HISTORY);
        let drift = |&ts: &i64| figures.get(place.column, ts, Wanted::Drift(figures.before(ts, grain, DEFAULT_WINDOW)));
        let drifts: Vec<_> = starts.iter().map(drift).collect();
        let sample = |(ts, figure)| Some(Sample { ts, value: distance(figure)?, rows: f64::from(u32::MAX) });
        Some(starts.into_iter().zip(drifts.into_iter().collect::<Option<Vec<_>>>()?).filter_map(sample).collect())
    }

    /// Whether the period is like half of the last two windows' periods, each on its own. After a fault has ended, the
    /// window still holds it.
    fn resembles_most(&self, figures: &mut Figures, place: ProfiledColumn<'_>, limit: f64) -> Option<bool> {
        let start = place.point.period.start;
        let earlier = figures.before(start, self.timeline.grain, 2 * DEFAULT_WINDOW).into_iter();
        let drifts: Vec<_> =
            earlier.map(|other| figures.get(place.column, start, Wanted::Drift(vec![other]))).collect();
        let distances: Vec<_> =
            drifts.into_iter().collect::<Option<Vec<_>>>()?.into_iter().filter_map(distance).collect();
        let alike = distances.iter().filter(|distance| **distance <= limit).count();
        Some(alike > 0 && 2 * alike >= distances.len())
    }

    fn verdict(&self, place: ProfiledColumn<'_>, drifted: &Drifted, limit: f64, if_broken: Status) -> CheckResult {
        let is_above = drifted.value > limit;
        let basis = if place.test.rule.is_some() { "allowed" } else { "expected" };
        let side = if is_above { "above" } else { "within" };
        let sentence = self.sentence(drifted);
        let mut note = format!("{sentence}, {side} the {basis} range of up to {}.", show(Check::Drift, limit, &[]));
        let status = match (is_above, place.point.open) {
            (false, _) => Status::Pass,
            (true, true) => {
                note += " The period has not ended, and its first rows may not be typical.";
                Status::Unknown
            }
            (true, false) => if_broken,
        };
        if let Some([from, to]) = drifted.shift.medians.filter(|[from, to]| is_above && from != to) {
            note += &format!(
                " The median went from {} to {}.",
                show(Check::Quantile, from, &[]),
                show(Check::Quantile, to, &[])
            );
        }
        let result = self.noted(place.test, place.point.period.start, status, note);
        CheckResult { observed: Some(drifted.value), expected: Expected::between(None, Some(limit)), ..result }
    }

    fn sentence(&self, Drifted { shift, measure, value }: &Drifted) -> String {
        let window = match (self.timeline.grain, shift.periods) {
            (Grain::Hour, 1) => "this hour of the day before".to_owned(),
            (Grain::Hour, days) => format!("this hour of the {days} days before"),
            (grain, 1) => format!("the {grain} before"),
            (grain, periods) => format!("the {periods} {grain}s before"),
        };
        format!("The {} from {window} is {}", measure.title(), show(Check::Drift, *value, &[]))
    }

    fn unknown(&self, place: ProfiledColumn<'_>, note: String) -> CheckResult {
        self.noted(place.test, place.point.period.start, Status::Unknown, note)
    }
}

/// The Jensen-Shannon distance, if it rests on enough values.
fn distance(figure: Figure) -> Option<f64> {
    Some(
        figure
            .shift()
            .filter(|shift| shift.values.iter().all(|values| *values >= MIN_VALUES))?
            .distances?
            .jensen_shannon,
    )
}

impl Drifted {
    /// What sampling alone gives, in any of `columns` columns, less than once in a thousand periods.
    ///
    /// Between two samples of one distribution, PSI is a chi-squared variable over their effective size, and the other
    /// measures follow from it. The bound on its tail is Laurent and Massart's.
    fn by_chance(&self, columns: usize) -> f64 {
        let freedom = self.shift.bins.saturating_sub(1) as f64;
        let rarity = (1000.0 * columns.max(1) as f64).ln();
        let chi_squared = freedom + 2.0 * (freedom * rarity).sqrt() + 2.0 * rarity;
        let psi = chi_squared * self.shift.values.iter().map(|values| 1.0 / *values as f64).sum::<f64>();
        self.measure.of(Distances { psi, jensen_shannon: (psi / 8.0 / LN_2).sqrt(), hellinger: (psi / 8.0).sqrt() })
    }
}
