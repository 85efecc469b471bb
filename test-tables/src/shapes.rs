//! Seeded columns whose values behave in different ways, and their profiles.

use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use kvstore_api::{DAY_MILLIS, KVStore, ManualClock, Store};
use stats_checks::{CheckResult, Policy, Profiles};
use stats_core::{EncodedProfile, Grain, PeriodProfiles, ProfileWriter};
use stats_sketches::{Profile, ValueBatch, ValueKind};

use crate::chronon;
use crate::simulation::{self, START, normal as gaussian};

/// How the values of a healthy column behave from day to day.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// Standard normal on every day.
    Steady,
    /// 100 to 300 values a day.
    Small,
    /// Mostly 0, and otherwise log-normal.
    Sparse,
    /// A few whole numbers.
    Discrete,
    /// Its mean is off by a fifth of a deviation on a typical day.
    Wandering,
    /// A deviation and a half higher on two days of the week.
    Weekend,
    /// Up by a fifth of a deviation each day.
    Trend,
    /// A number that counts up from row to row.
    Id,
    /// A time around noon of its own day.
    Timestamp,
    /// The day of the week, which is the same in all rows of a day.
    Weekday,
}

impl Shape {
    /// Every shape. None of them should raise an alarm.
    pub const HEALTHY: [Self; 10] = [
        Self::Steady,
        Self::Small,
        Self::Sparse,
        Self::Discrete,
        Self::Wandering,
        Self::Weekend,
        Self::Trend,
        Self::Id,
        Self::Timestamp,
        Self::Weekday,
    ];

    /// The values of one day.
    pub fn values(self, seed: u64, day: usize) -> Vec<f64> {
        let mut rng = Rng::with_seed(seed << 20 | day as u64);
        let today = day as f64;
        let count = if matches!(self, Self::Small) { rng.usize(100..300) } else { rng.usize(1500..2500) };
        let offset = 0.2 * gaussian(&mut rng);
        let value = |row: usize| match (self, gaussian(&mut rng)) {
            (Self::Steady | Self::Small, z) => z,
            (Self::Sparse, z) if row.is_multiple_of(8) => z.exp(),
            (Self::Sparse, _) => 0.0,
            (Self::Discrete, z) => (2.0 * z).abs().floor(),
            (Self::Wandering, z) => z + offset,
            (Self::Weekend, z) => z + if (day as u64 + seed) % 7 < 2 { 1.5 } else { 0.0 },
            (Self::Trend, z) => z + 0.2 * today,
            (Self::Id, _) => today * 2500.0 + row as f64,
            (Self::Timestamp, z) => (today + 0.5 + 0.3 * z) * DAY_MILLIS as f64,
            (Self::Weekday, _) => today % 7.0,
        };
        (0..count).map(value).collect()
    }

    /// The drift results of this column in a table of `width` columns on the `judged` days. `fault` may change a
    /// day's values.
    pub async fn backtest(
        self,
        seed: u64,
        judged: Range<usize>,
        width: usize,
        fault: impl Fn(usize, &mut Vec<f64>),
    ) -> Vec<CheckResult> {
        let days = judged.end;
        let now = START + days as i64 * DAY_MILLIS;
        let kv = Store::in_memory(Arc::new(ManualClock::at(now))).await.expect("a store");
        let mut stats = simulation::healthy(seed, Grain::Day, 1, days);
        chronon::write(&kv, &stats).await;
        for (day, period) in stats.periods.iter().enumerate() {
            let mut values = self.values(seed, day);
            fault(day, &mut values);
            store(&kv, &stats.name, period.start, 1, vec![profile_of(&values)]).await;
        }
        stats.columns.resize(width, stats_core::Column { id: 0, name: "other".into(), data_type: None });
        stats.columns[0].id = 1;
        let is_judged = |start| start >= START + judged.start as i64 * DAY_MILLIS;
        let mut profiles = Profiles::open(&kv, &stats.name).await.expect("profiles");
        let config = Policy::default();
        profiles.backtest(&stats, &config, Some(&stats.columns[0].name), now, is_judged).await.expect("results")
    }
}

/// Standard normal numbers, changed by `shape`.
pub fn numbers(seed: u64, count: usize, shape: impl Fn(f64) -> f64) -> Vec<f64> {
    let mut rng = Rng::with_seed(seed);
    (0..count).map(|_| shape(gaussian(&mut rng))).collect()
}

/// Normally distributed numbers.
pub fn normal(seed: u64, count: usize, mean: f64, deviation: f64) -> Vec<f64> {
    numbers(seed, count, |z| mean + deviation * z)
}

/// The profile of a column that holds `numbers`.
pub fn profile_of(numbers: &[f64]) -> Profile {
    let mut profile = Profile::new(ValueKind::Number);
    profile.add_batch(ValueBatch::Floats(numbers));
    profile
}

/// Stores the profiles of the field ids from 1 on.
pub async fn store(kv: &dyn KVStore, table: &str, start: i64, stamp: u64, profiles: impl IntoIterator<Item = Profile>) {
    let profiles = (1..).zip(profiles).map(|(id, profile)| EncodedProfile::new(id, profile)).collect();
    let mut writer = ProfileWriter::open(kv, table).await.expect("a writer");
    writer.write(vec![PeriodProfiles { start, stamp, profiles }]).await.expect("stored profiles");
}
