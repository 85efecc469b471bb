//! At which times of the week a table has periods, so that its quiet weekends are not missing.

use stats_core::Grain;
use stats_core::time::{DAY, HOUR, WEEK};

/// How many periods show that a table is written regularly.
pub(super) const MIN_PERIODS: usize = 7;
/// The share of periods that must keep to the schedule for there to be one.
const REGULAR: f64 = 0.9;
const LEARNT_FROM: i64 = 8 * WEEK;

pub(super) struct WeeklyPattern {
    grain: Grain,
    /// For each time of the week, whether a period is usual.
    usual: Vec<bool>,
}

impl WeeklyPattern {
    /// The schedule of these ascending starts, or `None` if they keep to none.
    pub(super) fn learn(starts: &[i64], grain: Grain) -> Option<Self> {
        let last = *starts.last().filter(|_| grain != Grain::Snapshot)?;
        let starts = if grain > Grain::Day {
            starts
        } else {
            &starts[starts.partition_point(|start| last - start >= LEARNT_FROM)..]
        };
        let slots = match grain {
            Grain::Hour => WEEK / HOUR,
            Grain::Day => WEEK / DAY,
            _ => 1,
        };
        let mut schedule = Self { grain, usual: vec![true; slots as usize] };
        let mut present = vec![0_usize; slots as usize];
        let mut possible = vec![0_usize; slots as usize];
        starts.iter().for_each(|&start| present[schedule.slot(start)] += 1);
        let all = std::iter::successors(Some(starts[0]), |&start| Some(grain.next(start)));
        all.take_while(|&start| start <= last).for_each(|start| possible[schedule.slot(start)] += 1);
        schedule.usual = present.iter().zip(&possible).map(|(present, possible)| 3 * present >= 2 * possible).collect();

        let in_usual = |counts: &[usize]| {
            counts.iter().zip(&schedule.usual).filter(|(_, usual)| **usual).map(|(n, _)| *n as f64).sum::<f64>()
        };
        let kept = in_usual(&present);
        let found = starts.len() as f64;
        // A pattern learnt from a single week always fits that week. So a pattern with gaps needs two weeks to prove
        // it.
        let is_proven = last - starts[0] >= 2 * WEEK || found >= REGULAR * possible.iter().sum::<usize>() as f64;
        (is_proven && kept >= REGULAR * in_usual(&possible).max(found)).then_some(schedule)
    }

    fn slot(&self, start: i64) -> usize {
        let width = if self.grain == Grain::Hour { HOUR } else { DAY };
        start.div_euclid(width).rem_euclid(self.usual.len() as i64) as usize
    }

    /// The starts of the periods that should follow the one at `start`, without end.
    pub(super) fn after(&self, start: i64) -> impl Iterator<Item = i64> {
        let all = std::iter::successors(Some(self.grain.next(start)), |&start| Some(self.grain.next(start)));
        all.filter(|&start| self.usual[self.slot(start)])
    }
}
