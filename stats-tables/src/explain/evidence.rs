//! How well a slice explains a change.

use super::tally::{MOST_PERIODS, NOW, Share, Tally, UNUSUAL, median};

/// Within a slice, rows must have gone bad at least this many times as often as outside it.
const CONTRAST: f64 = 2.0;
/// A slice's rows must have changed by this factor.
const ROW_FACTOR: f64 = 1.5;

/// What a search looks for.
pub(super) trait Objective: Sync {
    /// The evidence for a slice, as a natural logarithm of odds. It is 0 for a slice that is out of the question.
    fn score(&self, slice: &Tally) -> f64;

    /// Whether the best slice that was found is more than the ups and downs of healthy data.
    fn is_convincing(&self, slice: &Tally) -> bool;
}

/// A slice in which more rows have gone bad than in the rest.
pub(super) struct BadRows<'a> {
    pub(super) all: Tally,
    /// The healthy periods.
    pub(super) baseline: &'a [usize],
}

/// A slice that has lost or gained rows.
pub(super) struct MovedRows {
    pub(super) all: Tally,
    /// How many rows of earlier periods were counted for each one of the period that is explained.
    pub(super) scale: f64,
}

/// The earlier periods that have at most a quarter of the rise in bad rows.
pub(super) fn baseline(all: &Tally) -> Vec<usize> {
    let rates = all.bad_rates();
    let highest = rates.usual() + (rates.now() - rates.usual()).max(0.0) / 4.0;
    let is_healthy = |period: &usize| all.rows(*period) > 0.0 && all.bad_in(&[*period]).rate() <= highest;
    (NOW + 1..MOST_PERIODS).filter(is_healthy).collect()
}

impl BadRows<'_> {
    /// The bad rows that a part has now, and the rate that it had. With few rows, that is near the rate of all.
    fn now_and_before(&self, part: &Tally) -> (Share, f64) {
        let [before, all_before] = [part, &self.all].map(|tally| tally.bad_in(self.baseline));
        let rows_for_each_bad_one = (all_before.whole + 1.0) / (all_before.part + 0.5);
        (part.bad_in(&[NOW]), (before.part + 1.0) / (before.whole + rows_for_each_bad_one))
    }

    /// The bad rows of a part beyond those that its earlier rate gives.
    pub(super) fn excess(&self, part: &Tally) -> f64 {
        let (now, before) = self.now_and_before(part);
        now.part - now.whole * before
    }

    /// Whether a part's rate of bad rows has become [`CONTRAST`] times what it was.
    pub(super) fn has_multiplied(&self, part: &Tally) -> bool {
        let (now, before) = self.now_and_before(part);
        now.rate() >= CONTRAST * before
    }

    /// The share of the change that comes from a slice having more or fewer rows, at the rates that there were before.
    pub(super) fn share_of_mix(&self, slice: &Tally) -> f64 {
        let [inside, outside, all] = [*slice, self.all - *slice, self.all].map(|tally| tally.bad_in(self.baseline));
        let growth = slice.rows(NOW) / self.all.rows(NOW) - inside.whole / all.whole;
        growth * (inside.rate() - outside.rate()) / (self.all.bad_in(&[NOW]).rate() - all.rate())
    }
}

impl Objective for BadRows<'_> {
    fn score(&self, slice: &Tally) -> f64 {
        let parts = [*slice, self.all - *slice].map(|part| self.now_and_before(&part));
        let expected = parts.map(|(now, before)| now.whole * before);
        let excess = [0, 1].map(|part| parts[part].0.part - expected[part]);
        let could_break = [0, 1].map(|part| parts[part].0.whole - expected[part]);
        let has_contrast = excess[0] * could_break[1] > CONTRAST * excess[1] * could_break[0];
        if excess[0] <= 0.0 || !has_contrast {
            return 0.0;
        }
        // A change that is the same everywhere breaks an equal share of the good rows, or multiplies every rate alike.
        // The slice must beat both.
        let against = |rate: &dyn Fn(f64) -> f64| {
            parts.iter().map(|(now, before)| now.evidence_against(rate(*before))).sum::<f64>()
        };
        let broken = (excess[0] + excess[1]).max(0.0) / (could_break[0] + could_break[1]);
        let factor = (parts[0].0.part + parts[1].0.part) / (expected[0] + expected[1]);
        let evidence = against(&|rate| rate + (1.0 - rate) * broken).min(against(&|rate| rate * factor));
        // The worst corner of a broken slice has much evidence too, but leaves a part of the change out.
        let share = excess[0] / (excess[0] + excess[1].max(0.0));
        evidence * share * share
    }

    fn is_convincing(&self, slice: &Tally) -> bool {
        // The best of many slices stands out further by chance than the whole does.
        self.all.bad_rates().rise() > UNUSUAL || slice.bad_rates().rise() > 2.0 * UNUSUAL
    }
}

impl MovedRows {
    /// The rows that a slice would have now, if it had kept its size beside the rest.
    pub(super) fn expected(&self, slice: &Tally) -> f64 {
        let usual = slice.shares_of(&self.all).usual();
        (self.all.rows(NOW) - slice.rows(NOW)) * usual / (1.0 - usual)
    }

    /// Whether the table's row count shows at least half of a slice's change. If not, its rows are in other slices.
    pub(super) fn shows_in_total(&self, slice: &Tally) -> bool {
        let change = |part: &Tally| part.rows(NOW) * self.scale - self.usual_rows(part);
        change(&self.all) / change(slice) >= 0.5
    }

    fn usual_rows(&self, part: &Tally) -> f64 {
        median(self.periods().map(|period| part.rows(period)))
    }

    fn periods(&self) -> impl DoubleEndedIterator<Item = usize> {
        (NOW + 1..MOST_PERIODS).filter(|period| self.all.rows(*period) > 0.0)
    }

    /// How far a part's rows are from their usual number, as the logarithm of a factor.
    fn movement(&self, part: &Tally) -> f64 {
        ((part.rows(NOW) * self.scale + 1.0) / (self.usual_rows(part) + 1.0)).ln().abs()
    }
}

impl Objective for MovedRows {
    fn score(&self, slice: &Tally) -> f64 {
        let rest = self.all - *slice;
        // A slice that some healthy periods lack may come and go by itself.
        let mut older_half = self.periods().rev().take(self.periods().count().div_ceil(2));
        let is_lasting = older_half.all(|period| slice.rows(period) > 0.0 && rest.rows(period) > 0.0);
        // When a slice loses rows, the rest gains in share.
        if !is_lasting || rest.rows(NOW) == 0.0 || self.movement(slice) < self.movement(&rest) {
            return 0.0;
        }
        let shares = slice.shares_of(&self.all);
        let now = Share { part: slice.rows(NOW), whole: self.all.rows(NOW) };
        if shares.surprise() > 1.0 { now.evidence_against(shares.usual()) } else { 0.0 }
    }

    fn is_convincing(&self, slice: &Tally) -> bool {
        let factor = slice.rows(NOW) / self.expected(slice);
        factor.max(1.0 / factor) >= ROW_FACTOR && slice.shares_of(&self.all).surprise() > UNUSUAL
    }
}
