//! The checks that watch many small figures, each for a value far outside its past.
//!
//! A *signal* is one such figure, period after period. `counts` has those that every table has, and `traits` those of
//! profiles, keys and slices. `watcher` judges them, and `grouping` makes one result of those that fail together.

mod counts;
mod grouping;
mod traits;
mod watcher;

use stats_core::TableStats;
use stats_core::time::DAY;

use self::watcher::{Verdicts, Watcher};
use super::series::Judge;
use super::timeline::Point;
use crate::detector::{Envelope, Measure, Scale};
use crate::policy::AutomaticCheck;
use crate::profiles::Figures;
use crate::profiles::readings::LOOK_BACK;

/// A mean of many values matters once it has changed by a quarter, and a less stable figure by a half.
const STABLE_MEAN: Scale = Scale::Mean(1.25);
const UNSTABLE_MEAN: Scale = Scale::Mean(1.5);
const UNSTABLE_AMOUNT: Scale = Scale::Amount(1.5);
/// About how many signals a column has. With the number of columns, it sets how high the bar must be.
const SIGNALS_PER_COLUMN: usize = 10;

impl Judge<'_> {
    /// Judges the signals of the periods that are `due`, once `figures` has all that was asked of it.
    pub(super) fn signals(
        &mut self,
        stats: &TableStats,
        only_column: Option<&str>,
        due: &[&Point],
        figures: &mut Figures,
    ) {
        if !self.automatic.runs(AutomaticCheck::Values) {
            return;
        }
        let detector = self.automatic.detector(Measure::Amount, self.timeline.step().max(DAY));
        let envelope = Envelope::new(detector.among(stats.columns.len() * SIGNALS_PER_COLUMN));
        let due: Vec<_> = due.iter().map(|point| point.period.start).collect();
        let lanes = self.timeline.lanes(&due, envelope.memory() + LOOK_BACK);
        figures.want_traits(lanes.iter().flatten().map(|point| point.period.start));
        if !figures.is_settled() {
            return;
        }
        let mut verdicts = Verdicts::default();
        for lane in &lanes {
            let traits: Vec<_> = lane.iter().map(|point| figures.traits(point.period.start)).collect();
            let mut watcher = Watcher::new(self, stats, only_column, &envelope, lane, &traits, &due);
            // From the most telling to the least.
            watcher.counts();
            if traits.iter().any(Option::is_some) {
                watcher.keys_and_profiles();
                watcher.slices();
            }
            watcher.extremes();
            watcher.finish(&mut verdicts);
        }
        self.tell(verdicts);
    }
}
