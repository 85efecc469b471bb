//! One column's stored profiles, and the figures that are measured on them.

use std::collections::BTreeMap;

use stats_core::{ColumnProfiles, Result};
use stats_sketches::{Drift, Profile, ValueKind};

use super::figures::{Figure, Question, Shift, Wanted};
use crate::distances::Distances;

/// Enough for the overlapping windows of a week of hours.
const DECODED_KEPT: usize = 200;
/// From this Jensen-Shannon distance on, a message may want the medians.
const NOTICEABLE: f64 = 0.05;

#[derive(Default)]
pub(crate) struct Sketches {
    /// One for each stretch of periods that was read.
    pub(crate) stored: Vec<ColumnProfiles>,
    decoded: BTreeMap<i64, Option<Profile>>,
}

impl Sketches {
    fn period(&mut self, start: i64) -> Result<Option<&Profile>> {
        if !self.decoded.contains_key(&start) {
            if self.decoded.len() == DECODED_KEPT {
                self.decoded.pop_first();
            }
            let profile = self.stored.iter().find_map(|stretch| stretch.period(start).transpose()).transpose()?;
            self.decoded.insert(start, profile);
        }
        Ok(self.decoded[&start].as_ref())
    }

    /// The profile of these periods together, if any has one, and how many of them have values.
    pub(crate) fn merged(&mut self, starts: &[i64]) -> Result<(Option<Profile>, usize)> {
        let mut merged = None::<Profile>;
        let mut with_values = 0;
        for start in starts {
            let Some(profile) = self.period(*start)? else { continue };
            with_values += usize::from(profile.count() > 0);
            match &mut merged {
                Some(merged) => merged.merge(profile),
                None => merged = Some(profile.clone()),
            }
        }
        Ok((merged, with_values))
    }

    pub(crate) fn measure(&mut self, question: &Question) -> Result<Figure> {
        let number = |number: Option<f64>| number.map_or(Figure::Absent, Figure::Number);
        Ok(match &question.ask {
            Wanted::Distinct => number(self.period(question.period)?.map(|profile| profile.distinct() as f64)),
            Wanted::Quantile(rank) => number(self.period(question.period)?.and_then(|profile| profile.quantile(*rank))),
            Wanted::Drift(window) => {
                let (earlier, periods) = self.merged(window)?;
                let current = self.period(question.period)?;
                current.map_or(Figure::Absent, |current| Figure::Shift(shift(earlier.as_ref(), periods, current)))
            }
        })
    }
}

fn shift(earlier: Option<&Profile>, periods: usize, current: &Profile) -> Shift {
    let drift = earlier.and_then(|earlier| Drift::between(earlier, current));
    let has_moved =
        current.kind() == ValueKind::Number && drift.as_ref().is_some_and(|it| it.jensen_shannon >= NOTICEABLE);
    Shift {
        periods,
        values: [earlier.map_or(0, Profile::count), current.count()],
        bins: drift.as_ref().map_or(0, |drift| drift.bins.len()),
        distances: drift.map(|Drift { psi, jensen_shannon, hellinger, .. }| Distances {
            psi,
            jensen_shannon,
            hellinger,
        }),
        medians: earlier
            .filter(|_| has_moved)
            .and_then(|earlier| Some([earlier.quantile(0.5)?, current.quantile(0.5)?])),
    }
}
