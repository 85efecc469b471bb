//! Seeded histories of healthy tables, and faults to put into them.

use fastrand::Rng;
use kvstore_api::{DAY_MILLIS, HOUR_MILLIS};
use stats_checks::{Check, Policy, backtest};
use stats_core::{Column, Grain, Period, TableStats};

/// The start of every history, which is a Monday.
pub const START: i64 = 1_754_265_600_000;
/// Days before the month that is scored.
const TRAINING_DAYS: usize = 35;

/// A standard normal number, by the Box-Muller transform.
pub fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

fn log_uniform(random: &mut Rng, low: f64, high: f64) -> f64 {
    low * (high / low).powf(random.f64())
}

fn binomial(random: &mut Rng, rows: u64, rate: f64) -> u64 {
    let mean = rows as f64 * rate;
    if mean > 30.0 {
        return ((mean + normal(random) * (mean * (1.0 - rate)).sqrt()).round() as u64).min(rows);
    }
    // Rare events: skip from one to the next.
    let gaps = std::iter::repeat_with(|| ((1.0 - random.f64()).ln() / (1.0 - rate).ln()).floor() + 1.0);
    gaps.scan(0.0, |row, gap| {
        *row += gap;
        Some(*row)
    })
    .take_while(|&row| rate > 0.0 && row <= rows as f64)
    .count() as u64
}

/// A healthy table. It has 10^4 to 10^7 rows a period, with quieter weekends and nights, up to 0.5% growth a day and 2
/// to 8% of noise. Of its columns, 40% are never null and the rest have rates from 0.1% to 50%, which wander by 1 to
/// 10% of themselves besides sampling noise; a fifth of those are a fifth higher at weekends.
pub fn healthy(seed: u64, grain: Grain, columns: usize, days: usize) -> TableStats {
    let random = &mut Rng::with_seed(seed);
    let size = log_uniform(random, 1e4, 1e7);
    let noise = 0.02 + 0.06 * random.f64();
    let weekend = 0.5 + 0.5 * random.f64();
    let growth = 0.005 * random.f64();
    let (step, swing) = if grain == Grain::Hour { (HOUR_MILLIS, 0.7 * random.f64()) } else { (DAY_MILLIS, 0.0) };
    let mut habit = |_| {
        let rate = if random.f64() < 0.4 { 0.0 } else { log_uniform(random, 0.001, 0.5) };
        (rate, log_uniform(random, 0.01, 0.1), if random.f64() < 0.2 { 1.2 } else { 1.0 })
    };
    let habits: Vec<_> = (0..columns).map(&mut habit).collect();
    let period = |since: i64| {
        let day = since as f64 / DAY_MILLIS as f64;
        let is_weekend = day % 7.0 >= 5.0;
        let season = (1.0 - swing * (std::f64::consts::TAU * day).cos()) * if is_weekend { weekend } else { 1.0 };
        let rows = (size * season * (growth * day + noise * normal(random)).exp()) as u64;
        let nulls = habits.iter().map(|&(rate, wander, at_weekends): &(f64, f64, f64)| {
            let odds =
                rate / (1.0 - rate) * (wander * normal(random)).exp() * if is_weekend { at_weekends } else { 1.0 };
            Some(binomial(random, rows, odds / (1.0 + odds)))
        });
        Period {
            start: START + since,
            grain,
            dropped: false,
            rows: Some(rows),
            nulls: nulls.collect(),
            ranges: Vec::new(),
        }
    };
    TableStats {
        name: format!("table_{seed}"),
        columns: (1..=columns as i32).map(|id| Column { id, name: format!("feature_{id}"), data_type: None }).collect(),
        periods: (0..days as i64 * DAY_MILLIS).step_by(step as usize).map(period).collect(),
        record: None,
    }
}

/// The start of each period from the scored month on in which `check` would have failed.
fn alarms(stats: &TableStats, column: Option<&str>, check: Option<Check>) -> Vec<i64> {
    let from = START + TRAINING_DAYS as i64 * DAY_MILLIS;
    let keep = |result: &stats_checks::CheckResult| {
        result.is_problem() && result.ts >= from && check.is_none_or(|check| check == result.test.check)
    };
    let mut periods: Vec<_> = backtest(stats, &Policy::default(), column, START + 999 * DAY_MILLIS, keep)
        .iter()
        .map(|result| result.ts)
        .collect();
    periods.dedup();
    periods
}

/// Periods with any failure per month of a healthy table of 500 columns.
pub fn false_alarms(grain: Grain, tables: u64) -> f64 {
    let count = |seed| alarms(&healthy(seed, grain, 500, TRAINING_DAYS + 30), None, None).len();
    (0..tables).map(count).sum::<usize>() as f64 / tables as f64
}

/// Something that goes wrong in a table, and that a check should catch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// A column's null rate rises by 5 to 40 points.
    NullStep,
    /// It rises by 0.2 to 1 point a day.
    NullRamp,
    /// One period never arrives.
    Missing,
    /// One period has half its rows.
    Halved,
    /// One period has twice its rows.
    Doubled,
}

impl Fault {
    /// Every fault.
    pub const ALL: [Self; 5] = [Self::NullStep, Self::NullRamp, Self::Missing, Self::Halved, Self::Doubled];

    /// Puts the fault into a new table at a random time. Returns after how many periods it is caught, if within 30 days.
    pub fn delay(self, seed: u64, grain: Grain) -> Option<usize> {
        let random = &mut Rng::with_seed(!seed);
        let mut stats = healthy(seed + 1000, grain, 1, TRAINING_DAYS + if self == Self::NullRamp { 37 } else { 8 });
        // Only one column is judged, but under the thresholds of 500.
        stats.columns.resize(500, Column { id: 0, name: String::new(), data_type: None });
        let per_day = if grain == Grain::Hour { 24 } else { 1 };
        let at = TRAINING_DAYS * per_day + random.usize(..7 * per_day);
        let began = stats.periods[at].start;
        let step = 0.05 + 0.35 * random.f64();
        let slope = (0.002 + 0.008 * random.f64()) / per_day as f64;
        let mut add_nulls = |share: &dyn Fn(f64) -> f64| {
            for (n, period) in stats.periods[at..].iter_mut().enumerate() {
                period.nulls[0] = period
                    .rows
                    .zip(period.nulls[0])
                    .map(|(rows, nulls)| rows.min(nulls + (share(n as f64 + 1.0) * rows as f64) as u64));
            }
        };
        match self {
            Self::NullStep => add_nulls(&|_| step),
            Self::NullRamp => add_nulls(&|n| n * slope),
            Self::Missing => drop(stats.periods.remove(at)),
            Self::Halved => stats.periods[at].rows = stats.periods[at].rows.map(|rows| rows / 2),
            Self::Doubled => stats.periods[at].rows = stats.periods[at].rows.map(|rows| rows * 2),
        }
        let found = match self {
            Self::NullStep | Self::NullRamp => alarms(&stats, Some("feature_1"), Some(Check::NullRate)),
            Self::Missing | Self::Halved | Self::Doubled => {
                stats.columns.clear();
                alarms(
                    &stats,
                    None,
                    Some(if self == Self::Missing { Check::MissingPartition } else { Check::RowCount }),
                )
            }
        };
        let first = found.into_iter().find(|&ts| ts >= began)?;
        Some(((first - began) * per_day as i64 / DAY_MILLIS) as usize).filter(|&delay| delay <= 30 * per_day)
    }
}
