//! Walks through a series, and learns only from the values that are as expected.
//!
//! A value that fails is set aside, so a fault never widens its own range. A moderate change that lasts is adopted as
//! the new normal. A loss of most of the data never is, unless a person has accepted it.

use stats_core::time::DAY;

use super::band::{Band, Detector, LevelShift, Measure};
use super::departures::{Departure, Departures, NewLevel};
use super::fit::Fit;
use super::samples::Sample;
use super::screen::Screen;
use super::watch::{MOST_LOST, Watch};

/// Before its nights and weekends are known, a table is obviously broken only with less than this share of its rows.
const OBVIOUSLY_FEW_ROWS: f64 = 0.05;

/// What is known about a series besides its values.
#[derive(Default)]
pub(crate) struct Prior {
    /// The first period of an open finding, and the range that it failed. That range stands in once the history
    /// before the finding has expired.
    pub(crate) open: Option<(i64, Band)>,
    /// The periods whose level a person has accepted, each with the share of the usual data that was left in it.
    pub(crate) accepted: Vec<(i64, f64)>,
}

/// What the values before a sample say about it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Assessment {
    /// The range decides.
    Decided(Band),
    /// It is within the range, but has too few rows for any value to be outside.
    TooFewRows(Band),
    /// It is within the range, but nearer to the failure before it than to the expected value.
    NotYetBack(Band),
    /// There are too few earlier values, and it is not obviously broken.
    TooLittleHistory { found: usize, needed: usize },
}

pub(crate) struct Baseline {
    detector: Detector,
    watch: Watch,
    prior: Prior,
    /// Oldest first.
    trusted: Vec<Sample>,
    /// Of the trusted values. It is made when first needed, and lasts while no other value is trusted.
    fit: Option<Fit>,
    screen: Screen,
    departures: Departures,
    /// While a streak of departures lasts, the move from the expected value to its last failure.
    last_failure: Option<LevelShift>,
    seen: usize,
    /// The share of the data that the levels adopted so far have left. It stops a loss in several moderate steps.
    share_left: f64,
    adopted_at: Option<i64>,
}

impl Baseline {
    pub(crate) fn new(detector: Detector, watch: Watch, prior: Prior) -> Self {
        Self {
            detector,
            watch,
            prior,
            trusted: Vec::new(),
            fit: None,
            screen: Screen::EMPTY,
            departures: Departures::default(),
            last_failure: None,
            seen: 0,
            share_left: 1.0,
            adopted_at: None,
        }
    }

    /// The time of the first value in the streak of departures that is going on.
    pub(crate) fn streak_began(&self) -> Option<i64> {
        self.departures.streak().map(|streak| streak.began)
    }

    /// The time of the value with which the latest new level was adopted.
    pub(crate) fn adopted_at(&self) -> Option<i64> {
        self.adopted_at
    }

    /// Takes in the first values of the series.
    pub(crate) fn learn_all(&mut self, samples: &[Sample]) {
        let is_calm = self.prior.open.is_none() && Screen::passes_all(&self.detector, self.watch, samples);
        self.trusted.reserve(samples.len() + 1);
        if is_calm {
            self.seen += samples.len();
            self.trusted.extend_from_slice(samples);
        } else {
            samples.iter().for_each(|sample| self.learn(sample));
        }
    }

    /// Takes in the next value of the series.
    #[inline]
    pub(crate) fn learn(&mut self, sample: &Sample) {
        self.seen += 1;
        let is_ordinary = self.trusted.len() >= self.detector.min_history()
            && self.departures.streak().is_none()
            && !self.screen.stands_out(&self.detector, self.watch, &self.trusted, sample);
        if is_ordinary { self.trust(sample) } else { self.examine(sample) }
    }

    /// Judges the next value of the series, without taking it in.
    pub(crate) fn assess(&mut self, sample: &Sample) -> Assessment {
        let band = match self.fitted_band(sample) {
            Some(band) => self.with_precedent(band, sample),
            None => match self.band_without_history(sample) {
                Some(band) => band,
                None => {
                    return Assessment::TooLittleHistory {
                        found: self.trusted.len(),
                        needed: self.detector.min_history(),
                    };
                }
            },
        };
        let is_nearer = |failure: LevelShift| {
            (sample.value - failure.apply(band.expected)).abs() < (sample.value - band.expected).abs()
        };
        if self.watch.is_problem(sample.value, &band) {
            Assessment::Decided(band)
        } else if self.watch.is_blind(&band) {
            Assessment::TooFewRows(band)
        } else if self.last_failure.is_some_and(is_nearer) {
            Assessment::NotYetBack(band)
        } else {
            Assessment::Decided(band)
        }
    }

    #[inline]
    fn trust(&mut self, sample: &Sample) {
        self.trusted.push(*sample);
        self.fit = None;
    }

    fn examine(&mut self, sample: &Sample) {
        match self.assess(sample) {
            Assessment::Decided(band) if self.watch.is_problem(sample.value, &band) => {
                self.last_failure = Some(LevelShift::between(self.detector.measure, band.expected, sample.value));
                self.set_aside(sample, &band);
            }
            Assessment::NotYetBack(band) => self.set_aside(sample, &band),
            Assessment::TooFewRows(_) if self.last_failure.is_some() => {}
            _ => {
                match self.fitted_band(sample).filter(|band| self.watch.is_problem(sample.value, band)) {
                    Some(band) => self.departures.add(self.departure(sample, &band, true)),
                    None => self.departures.end_streak(),
                }
                self.trust(sample);
                if self.last_failure.take().is_some() {
                    self.adopt_habit(sample.ts);
                }
            }
        }
    }

    fn departure(&self, sample: &Sample, band: &Band, is_trusted: bool) -> Departure {
        Departure { sample: *sample, expected: band.expected, position: self.seen, is_trusted }
    }

    fn set_aside(&mut self, sample: &Sample, band: &Band) {
        self.departures.add(self.departure(sample, band, false));
        if self.share_left_after(sample.value, band.expected, sample.ts).is_some()
            && let Some(new) = self.departures.new_level(&self.detector, self.seen)
            && let Some(share_left) = self.share_left_after(new.level, new.old_level, sample.ts)
        {
            self.share_left = share_left;
            self.adopted_at = Some(sample.ts);
            self.adopt(new);
        }
    }

    /// What [`Self::share_left`] would be with `level` as the normal one. `None` if that would be a loss of most data.
    fn share_left_after(&self, level: f64, old_level: f64, ts: i64) -> Option<f64> {
        let share = self.watch.share_left(level, old_level);
        let streak = self.streak_began().unwrap_or(ts)..=ts;
        let covers = |(period, accepted): &(i64, f64)| streak.contains(period) && share >= MOST_LOST * accepted;
        if self.prior.accepted.iter().any(covers) {
            return Some(1.0);
        }
        Some((self.share_left * share).min(1.0)).filter(|left| *left >= MOST_LOST)
    }

    /// Moves the history to the new level, so that its seasons and its noise still count.
    fn adopt(&mut self, new: NewLevel) {
        let shift = LevelShift::between(self.detector.measure, new.old_level, new.level);
        let mut history = self.detector.recent(&self.trusted).to_vec();
        for sample in history.iter_mut().take_while(|sample| sample.ts < new.samples[0].ts) {
            let moved = shift.apply(sample.value);
            sample.value = match self.watch {
                Watch::NullRate | Watch::Coverage => moved.clamp(0.0, 1.0),
                Watch::Rows => moved.round(),
                Watch::Number => moved,
            };
        }
        history.extend(new.samples);
        self.replace_history(history);
        self.departures = Departures::default();
        self.last_failure = None;
    }

    /// Hourly traffic often has brief swings. Those that are over, and come on many days, are normal for the series.
    fn adopt_habit(&mut self, ts: i64) {
        let Self { detector, watch, trusted, departures, .. } = self;
        if detector.measure == Measure::Rate || detector.period >= DAY {
            return;
        }
        let is_mild = |departure: &Departure| !watch.has_lost_most(departure.sample.value, departure.expected);
        let habit = departures.take_habit(detector.recent(trusted)[0].ts, ts, is_mild);
        if !habit.is_empty() {
            self.replace_history([self.detector.recent(&self.trusted), &habit].concat());
        }
    }

    fn replace_history(&mut self, mut history: Vec<Sample>) {
        history.sort_by_key(|sample| sample.ts);
        self.trusted = history;
        self.fit = None;
        self.screen = Screen::EMPTY;
    }

    fn fitted_band(&mut self, sample: &Sample) -> Option<Band> {
        let history = self.detector.recent(&self.trusted);
        if history.len() < self.detector.min_history() {
            return None;
        }
        let fit = self.fit.get_or_insert_with(|| self.detector.fit(history));
        Some(self.detector.band_from(fit, history, sample))
    }

    /// Widens the range to hold what has happened at this time in each of the last two weeks or months.
    fn with_precedent(&self, band: Band, sample: &Sample) -> Band {
        let Some(precedent) = self.departures.precedent(sample.ts, band.expected) else { return band };
        let shift = LevelShift::between(self.detector.measure, band.expected, precedent);
        let wider =
            Band { low: band.low.min(shift.apply(band.low)), high: band.high.max(shift.apply(band.high)), ..band };
        match self.detector.measure {
            Measure::Rate => Band { low: wider.low.max(0.0), high: wider.high.min(1.0), ..wider },
            Measure::Amount => wider,
        }
    }

    /// A range that can decide although the history is too short for a fit.
    fn band_without_history(&self, sample: &Sample) -> Option<Band> {
        let Self { detector, watch, .. } = self;
        let remembered = self.prior.open.filter(|(began, _)| sample.ts >= *began && self.adopted_at < Some(*began));
        if let Some((_, band)) = remembered {
            let decides = !watch.is_problem(sample.value, &band) || watch.has_lost_most(sample.value, band.expected);
            return decides.then_some(band);
        }
        // The value is obviously broken if it has lost most of what even the worst earlier one had.
        let found = watch.presence(sample.value);
        let has_lost_most = |earlier: &Sample| found < MOST_LOST * watch.presence(earlier.value);
        if *watch == Watch::Number || !self.trusted.iter().all(has_lost_most) {
            return None;
        }
        let least = self.trusted.iter().map(|earlier| watch.presence(earlier.value)).reduce(f64::min)?;
        let limit = match detector.measure {
            Measure::Rate => {
                let earlier_rows: f64 = self.trusted.iter().map(|earlier| earlier.rows).sum();
                let rows = 1.0 / (1.0 / sample.rows + 1.0 / earlier_rows);
                (MOST_LOST * least).min(least - detector.sampling_margin(least * (1.0 - least), rows))
            }
            Measure::Amount => {
                let share = if detector.period <= DAY { OBVIOUSLY_FEW_ROWS } else { MOST_LOST };
                (share * least).min(least - detector.sampling_margin(least, 1.0)).ceil().max(1.0)
            }
        };
        let expected = watch.presence(least);
        (found < limit).then_some(match watch {
            Watch::NullRate => Band { expected, low: 0.0, high: 1.0 - limit },
            _ => Band { expected, low: limit, high: f64::INFINITY },
        })
    }
}

impl Detector {
    /// The range of each value of a series, judged only by those before it that were as expected. Amounts are taken
    /// for row counts, and rates for null rates.
    pub fn bands<'a>(&'a self, series: &'a [Sample]) -> impl Iterator<Item = Option<Band>> + 'a {
        let watch = if self.measure == Measure::Rate { Watch::NullRate } else { Watch::Rows };
        let is_signed = series.iter().any(|sample| sample.value < 0.0);
        let mut baseline = Baseline::new(*self, if is_signed { Watch::Number } else { watch }, Prior::default());
        series.iter().map(move |sample| {
            let assessment = baseline.assess(sample);
            baseline.learn(sample);
            match assessment {
                Assessment::Decided(band) | Assessment::TooFewRows(band) | Assessment::NotYetBack(band) => Some(band),
                Assessment::TooLittleHistory { .. } => None,
            }
        })
    }
}
