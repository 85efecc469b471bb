//! Where the ticks of an axis go, and what they say.

use chrono::{DateTime, Datelike};
use featwatch::stats::Grain;
use featwatch::time::{DAY, HOUR, format_minute};
use featwatch::wording::{decimals, percent, thousands};
use maud::{Markup, html};

use super::geometry::position;

const MAX_TIME_TICKS: i64 = 8;
const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

/// What a chart's values are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AxisUnit {
    /// A count, drawn from zero.
    Count,
    /// A share from 0 to 1, drawn from zero.
    Rate,
    /// A share, drawn over the range that it takes.
    Share,
    /// From 0 to 1 without being a share, drawn from zero.
    Distance,
    /// Any number, drawn over the range that it takes.
    Number,
    /// Epoch milliseconds.
    Time,
}

impl AxisUnit {
    pub(super) fn show(self, value: f64) -> String {
        match self {
            Self::Count => thousands(value.round() as u64),
            Self::Rate | Self::Share => percent(value),
            Self::Distance => decimals(value, 3),
            Self::Number => value.to_string(),
            Self::Time => format_minute(value as i64),
        }
    }
}

/// A vertical axis. It starts at the tick `low`, and has `steps` more ticks that are `step` apart.
pub(super) struct ValueAxis {
    unit: AxisUnit,
    low: f64,
    step: f64,
    steps: u32,
}

impl ValueAxis {
    /// An axis that holds all the values, with about five steps of 1, 2 or 5 times a power of ten.
    pub(super) fn fit(unit: AxisUnit, values: impl Iterator<Item = f64>) -> Self {
        // Beyond this, differences overflow.
        let values = values.map(|value| value.clamp(-1e300, 1e300));
        let ends = values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (low, high) = ends.unwrap_or_default();
        // An axis has a least span, so that tiny changes do not look large.
        let (low, least_span) = match unit {
            AxisUnit::Count => (0.0, 4.0),
            AxisUnit::Rate | AxisUnit::Distance => (0.0, 0.01),
            AxisUnit::Share => (low.min(0.99), 0.01),
            AxisUnit::Number if high > low => (low, (low.abs() * 1e-12).max(1e-300)),
            AxisUnit::Number => (low, low.abs().max(1.0)),
            AxisUnit::Time => (low, 4.0 * DAY as f64),
        };
        let span = (high - low).max(least_span);
        let base = if unit == AxisUnit::Time { DAY as f64 } else { 1.0 };
        let power = 10_f64.powf((span / base / 5.0).log10().floor()) * base;
        let step =
            [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power * 5.000_001 >= span).unwrap_or(10.0) * power;
        // The small terms keep a rounding error from adding a step.
        let first = (low / step + 1e-9).floor();
        let steps = (((low + span) / step - 1e-9).ceil() - first).clamp(1.0, 7.0) as u32;
        Self { unit, low: first * step, step, steps }
    }

    /// The position of a value, in percent from the top. What lies beyond the axis is drawn at its end.
    pub(super) fn y(&self, value: f64) -> f64 {
        position((1.0 - (value - self.low) / (self.step * f64::from(self.steps))).clamp(0.0, 1.0))
    }

    pub(super) fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let values = (0..=self.steps).map(|index| self.low + self.step * f64::from(index));
        values.map(|value| (self.y(value), self.label(value)))
    }

    pub(super) fn grid(&self) -> Markup {
        html! {
            @for (y, label) in self.ticks() {
                svg y={ (y) "%" } { line.grid x2="100%" {} text.value x="-8" y="4" { (label) } }
            }
        }
    }

    fn label(&self, value: f64) -> String {
        let in_steps_of = |size: f64| {
            let places = (-(self.step / size).log10() - 1e-9).ceil().max(0.0) as usize;
            decimals(value / size, places)
        };
        let largest = self.low.abs().max((self.low + self.step * f64::from(self.steps)).abs());
        match self.unit {
            AxisUnit::Rate | AxisUnit::Share => in_steps_of(0.01) + "%",
            AxisUnit::Time => Grain::Day.label(value as i64),
            _ if value == 0.0 => "0".into(),
            _ if !(1e-4..1e15).contains(&largest) => format!("{value:.2e}"),
            _ => match [(1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")].iter().find(|(size, _)| largest >= *size) {
                Some((size, suffix)) => in_steps_of(*size) + suffix,
                None => in_steps_of(1.0),
            },
        }
    }
}

/// A few round times in `from..to`, each with its label.
pub(super) fn time_ticks(from: i64, to: i64) -> Vec<(i64, String)> {
    let date = |millis| DateTime::from_timestamp_millis(millis).unwrap_or_default();
    let month = |millis| MONTHS[date(millis).month0() as usize];
    let steps = [HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 4 * DAY, 7 * DAY, 14 * DAY];
    if let Some(step) = steps.into_iter().find(|step| (to - from) / step < MAX_TIME_TICKS) {
        // 1970 began on a Thursday, and weeks start on Mondays.
        let first = from + (4 * DAY - from).rem_euclid(step);
        let label = |millis: i64| match millis.rem_euclid(DAY) / HOUR {
            0 => format!("{} {}", month(millis), date(millis).day()),
            hour => format!("{hour:02}:00"),
        };
        return (first..to).step_by(step as usize).map(|millis| (millis, label(millis))).collect();
    }
    let grain = if to - from > 4 * 365 * DAY { Grain::Year } else { Grain::Month };
    let starts = std::iter::successors(Some(grain.next(from - 1)), |start| Some(grain.next(*start)));
    let starts: Vec<_> = starts.take_while(|start| *start < to).collect();
    let label = |millis| match grain {
        Grain::Year => grain.label(millis),
        _ => format!("{} {}", month(millis), date(millis).year()),
    };
    let every = starts.len().div_ceil(MAX_TIME_TICKS as usize).max(1);
    starts.into_iter().step_by(every).map(|millis| (millis, label(millis))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(unit: AxisUnit, values: &[f64]) -> Vec<String> {
        ValueAxis::fit(unit, values.iter().copied()).ticks().map(|(_, label)| label).collect()
    }

    #[test]
    fn ticks_are_round_and_carry_their_unit() {
        assert_eq!(labels(AxisUnit::Count, &[1.9e6]), ["0", "0.5M", "1M", "1.5M", "2M"]);
        assert_eq!(labels(AxisUnit::Share, &[0.41, 1.0]), ["40%", "60%", "80%", "100%"]);
        assert_eq!(labels(AxisUnit::Rate, &[0.0]), ["0%", "0.2%", "0.4%", "0.6%", "0.8%", "1%"]);
        assert_eq!(labels(AxisUnit::Share, &[1.0]).last().unwrap(), "100%");
    }

    #[test]
    fn any_values_fit_their_axis() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let mut number = || (rng.f64() - 0.5) * 10_f64.powi(rng.i32(-20..20));
            let values = [number(), number()];
            let scale = ValueAxis::fit(AxisUnit::Number, values.into_iter());
            let slack = scale.step * 1e-3;
            let high = scale.low + scale.step * f64::from(scale.steps);
            assert!(values.iter().all(|value| (scale.low - slack..=high + slack).contains(value)), "{values:?}");
        }
        for values in [[f64::MAX, f64::MIN], [0.0, 0.0], [5e-324, 0.0]] {
            let scale = ValueAxis::fit(AxisUnit::Number, values.into_iter());
            assert!(values.iter().all(|value| scale.y(*value).is_finite()), "{values:?}");
        }
    }

    #[test]
    fn any_span_has_a_few_time_ticks() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let from = rng.i64(0..500_000) * HOUR;
            let longest = 1 << rng.u32(1..20);
            let to = from + rng.i64(1..longest) * HOUR;
            let ticks = time_ticks(from, to);
            assert!((1..=8).contains(&ticks.len()) && ticks.iter().all(|(at, _)| (from..to).contains(at)), "{ticks:?}");
        }
    }
}
