//! The signals of profiles, keys and slices.

use super::watcher::{Signal, Watcher};
use super::{STABLE_MEAN, UNSTABLE_AMOUNT, UNSTABLE_MEAN};
use crate::check::Check;
use crate::detector::Scale::{self, Loss, Novelty, Share};
use crate::judge::series::Direction::{self, Both, Rise};
use crate::judge::slices::slices_of;
use crate::profiles::readings::{OF_COLUMNS, OF_KEYS, Reading, TraitsAt};

/// The typical size of fewer numbers says little.
const FEWEST_SIZED: u64 = 10;

/// How a figure is measured, and which of its changes are a problem.
fn nature(check: Check) -> (Scale, Direction) {
    use Check::*;
    match check {
        Nans | Infinities | Empty | NullLike | NullElements | DuplicateKeys => (Loss, Rise),
        Unseen => (Novelty, Rise),
        TopShare | BeyondRange | Centroid => (Share, Rise),
        TypicalSize | Length => (STABLE_MEAN, Both),
        Mean | Deviation => (UNSTABLE_MEAN, Both),
        Distinct => (UNSTABLE_AMOUNT, Both),
        _ => (Share, Both),
    }
}

impl Watcher<'_> {
    pub(super) fn keys_and_profiles(&mut self) {
        let (points, traits) = (self.points, self.traits);
        let of_keys = OF_KEYS.map(|check| (None, check));
        let of_column =
            |(_, column)| OF_COLUMNS.into_iter().chain([Check::Distinct]).map(move |check| (Some(column), check));
        for (column, check) in of_keys.into_iter().chain(self.columns().into_iter().flat_map(of_column)) {
            let (scale, direction) = nature(check);
            let signal = Signal::of(column, check, scale, direction);
            // While a finding is open, its periods must not pass for what is usual.
            let began = self
                .finding_began(&signal)
                .filter(|_| matches!(check, Check::Unseen | Check::BeyondRange | Check::Centroid));
            let healthy = began.map_or(usize::MAX, |began| points.partition_point(|point| point.period.start < began));
            self.watch(signal, |at| {
                TraitsAt { now: traits[at]?, earlier: &traits[..at.min(healthy)] }
                    .read(check, column.map_or(0, |it| it.id))
            });
        }
    }

    pub(super) fn slices(&mut self) {
        let points = self.points;
        let columns = self.columns();
        for series in slices_of(self.stats, self.traits) {
            let signal = |column, check, scale, direction| Signal {
                slice: Some(&series.name),
                ..Signal::of(column, check, scale, direction)
            };
            if self.is_wanted(series.by) {
                self.watch(signal(series.by, Check::SliceRows, Share, Both), |at| {
                    Reading::share(series.periods[at]?.rows()?, points[at].period.rows?)
                });
            }
            for (index, column) in columns.iter().filter(|(_, column)| column.id != series.by.id) {
                let read = |check, at: usize| series.periods[at]?.read(check, column.id, *index);
                self.watch(signal(column, Check::SliceMissing, Loss, Rise), |at| read(Check::SliceMissing, at));
                self.watch(signal(column, Check::SliceSize, UNSTABLE_MEAN, Both), |at| {
                    read(Check::TypicalSize, at).filter(|reading| reading.among >= FEWEST_SIZED)
                });
            }
        }
    }
}
