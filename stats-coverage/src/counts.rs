//! Numbers of records, by label and by feature.

use std::ops::{AddAssign, Range, Sub};

use serde::{Deserialize, Serialize};

/// A record's label. Segments hold their records in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    /// 0 or false.
    Negative,
    /// 1 or true.
    Positive,
    /// Null or missing.
    Unlabelled,
}

/// A number of records, by label.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Records labelled 0.
    pub negative: u64,
    /// Records labelled 1.
    pub positive: u64,
    /// Records without a label.
    pub unlabelled: u64,
}

impl Counts {
    /// Records of any label.
    pub fn all(&self) -> u64 {
        self.negative.saturating_add(self.positive).saturating_add(self.unlabelled)
    }

    /// Whether these can be some of `whole`.
    pub(crate) fn is_within(&self, whole: &Self) -> bool {
        self.negative <= whole.negative && self.positive <= whole.positive && self.unlabelled <= whole.unlabelled
    }

    /// Counts within each label's rows of a segment that holds `self` records.
    pub(crate) fn per_label(&self, count: impl Fn(Range<usize>) -> u64) -> Self {
        let positives = self.negative as usize;
        let unlabelled = (self.negative + self.positive) as usize;
        Self {
            negative: count(0..positives),
            positive: count(positives..unlabelled),
            unlabelled: count(unlabelled..self.all() as usize),
        }
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.negative = self.negative.saturating_add(other.negative);
        self.positive = self.positive.saturating_add(other.positive);
        self.unlabelled = self.unlabelled.saturating_add(other.unlabelled);
    }
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum += part);
        sum
    }
}

impl Sub for Counts {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            negative: self.negative - other.negative,
            positive: self.positive - other.positive,
            unlabelled: self.unlabelled - other.unlabelled,
        }
    }
}

/// A feature's place in its stream's list of names.
pub(crate) type FeatureId = u32;

/// How many records have each feature, in the order of ids. A feature that none has is left out.
#[derive(Clone, Debug, Default)]
pub(crate) struct Counters(pub Vec<(FeatureId, Counts)>);

impl Counters {
    pub(crate) fn plus(self, Self(mut all): Self) -> Self {
        all.extend(self.0);
        all.sort_by_key(|(feature, _)| *feature);
        all.dedup_by(|next, kept| {
            if next.0 == kept.0 {
                kept.1 += next.1;
            }
            next.0 == kept.0
        });
        Self(all)
    }

    /// `None` unless `part` can be some of these.
    pub(crate) fn minus(mut self, part: &Self) -> Option<Self> {
        for (feature, counts) in &part.0 {
            let at = self.0.binary_search_by_key(feature, |(id, _)| *id).ok()?;
            self.0[at].1 = counts.is_within(&self.0[at].1).then(|| self.0[at].1 - *counts)?;
        }
        self.0.retain(|(_, counts)| counts.all() > 0);
        Some(self)
    }

    pub(crate) fn of(&self, feature: FeatureId) -> Counts {
        self.0.binary_search_by_key(&feature, |(id, _)| *id).map_or_else(|_| Counts::default(), |at| self.0[at].1)
    }
}
