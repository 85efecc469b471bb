//! The time by which things may be deleted for their age.
//!
//! A client's clock decides what it sees, but it may be wrong by a year. So the store's settings hold a *confirmed*
//! time, which follows the writers' clocks at a distance. A reading of a clock counts only once a later one has
//! followed it, and the confirmed time moves at most twice as fast as the readings do. A jump therefore confirms
//! nothing, and after a real pause the store catches up in about as long again.

use serde::{Deserialize, Serialize};

use crate::HOUR_MILLIS;

/// Writers note their clock at most this often.
const READING_INTERVAL: i64 = HOUR_MILLIS;
/// A clock that is no further ahead of the confirmed time agrees with it. A busy store lags by two readings.
const AGREEMENT: i64 = 3 * READING_INTERVAL;

/// A store that an earlier release made starts from the default, in which nothing is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ConfirmedTime {
    confirmed: Option<i64>,
    last_reading: Option<i64>,
}

impl ConfirmedTime {
    /// For a new store, which has nothing to lose yet.
    pub(super) fn starting_at(now: i64) -> Self {
        Self { confirmed: Some(now), last_reading: Some(now) }
    }

    /// The time that a client whose clock shows `now` may delete by.
    pub(super) fn for_deleting(self, now: i64) -> i64 {
        let confirmed = self.confirmed.unwrap_or(0);
        if now <= confirmed.saturating_add(AGREEMENT) { now } else { confirmed }
    }

    /// What is known after another reading. `None` if it is too soon for one.
    pub(super) fn after_reading(self, now: i64) -> Option<Self> {
        let Some(last) = self.last_reading else { return Some(Self { last_reading: Some(now), ..self }) };
        let elapsed = now.saturating_sub(last);
        let furthest = |confirmed: i64| confirmed.saturating_add(elapsed.max(0).saturating_mul(2));
        let agreed = last.min(now);
        // The reading with which a store was created may itself have been wrong.
        let settled = self.confirmed.filter(|confirmed| *confirmed != last);
        let confirmed = settled.map_or(agreed, |confirmed| furthest(confirmed).min(agreed).max(confirmed));
        (elapsed.saturating_abs() >= READING_INTERVAL)
            .then_some(Self { confirmed: Some(confirmed), last_reading: Some(now) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DAY_MILLIS;

    const START: i64 = 20_000 * DAY_MILLIS;
    const YEAR: i64 = 365 * DAY_MILLIS;

    /// The time to delete by at each reading.
    fn deleting_times(mut time: ConfirmedTime, readings: impl IntoIterator<Item = i64>) -> Vec<i64> {
        let read = |now| {
            time = time.after_reading(now).unwrap_or(time);
            time.for_deleting(now)
        };
        readings.into_iter().map(read).collect()
    }

    #[test]
    fn a_clock_that_is_a_year_ahead_among_right_ones_never_moves_it_past_them() {
        for start in [ConfirmedTime::starting_at(START), ConfirmedTime::default()] {
            let right = |hour: i64| START + hour * HOUR_MILLIS;
            let readings = (1..500).flat_map(|hour| [right(hour) + YEAR, right(hour) + YEAR + 1, right(hour)]);
            let times = deleting_times(start, readings);
            assert!((3..).zip(times).all(|(nth, time)| time <= right(nth / 3)));
        }
    }

    #[test]
    fn alone_it_gains_an_hour_for_each_hour_and_so_an_idle_store_catches_up() {
        let readings = (0..366 * 24).map(|hour| START + YEAR + hour * HOUR_MILLIS);
        let times = deleting_times(ConfirmedTime::starting_at(START), readings);
        assert_eq!(times[..3], [START, START + 2 * HOUR_MILLIS, START + 4 * HOUR_MILLIS]);
        assert_eq!(times.last(), Some(&(START + 2 * YEAR + 23 * HOUR_MILLIS)));
    }

    #[test]
    fn a_store_that_a_wrong_clock_created_forgets_that_time() {
        let times = deleting_times(ConfirmedTime::starting_at(START + YEAR), [START, START + YEAR]);
        assert_eq!(times, [START, START]);
    }

    #[test]
    fn a_daily_job_deletes_by_the_day_before() {
        let times = deleting_times(ConfirmedTime::default(), (0..5).map(|day| START + day * DAY_MILLIS));
        assert_eq!(times, [0, START, START + DAY_MILLIS, START + 2 * DAY_MILLIS, START + 3 * DAY_MILLIS]);
    }
}
