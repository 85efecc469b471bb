//! What a series stands for, and so which of its changes are a problem.

use super::band::{Band, Measure};

/// With less than this share left, a table or column has lost most of what it had.
pub(super) const MOST_LOST: f64 = 0.5;

/// What a series stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Watch {
    /// Both a rise and a fall are a problem.
    Rows,
    /// Only a rise is.
    NullRate,
    /// Only a fall is.
    Coverage,
    /// Any other number. Both are a problem, but neither is a loss of data.
    Number,
}

impl Watch {
    pub(crate) fn measure(self) -> Measure {
        match self {
            Self::Rows | Self::Number => Measure::Amount,
            Self::NullRate | Self::Coverage => Measure::Rate,
        }
    }

    pub(super) fn is_problem(self, value: f64, band: &Band) -> bool {
        match self {
            Self::Rows | Self::Number => !band.contains(value),
            Self::NullRate => value > band.high,
            Self::Coverage => value < band.low,
        }
    }

    /// How much data a value means: the rows, or the share of rows that have a value. It is its own inverse.
    pub(super) fn presence(self, value: f64) -> f64 {
        if self == Self::NullRate { 1.0 - value } else { value }
    }

    /// The share of the `usual` data that is left at `value`.
    pub(crate) fn share_left(self, value: f64, usual: f64) -> f64 {
        let had = self.presence(usual);
        if self == Self::Number || had <= 0.0 { 1.0 } else { self.presence(value) / had }
    }

    pub(crate) fn has_lost_most(self, value: f64, usual: f64) -> bool {
        self.share_left(value, usual) < MOST_LOST
    }

    /// Whether a rate's range is so wide that it would pass the loss of every value.
    pub(super) fn is_blind(self, band: &Band) -> bool {
        let nothing = self.presence(0.0);
        self.measure() == Measure::Rate && self.presence(band.expected) > 0.0 && !self.is_problem(nothing, band)
    }
}
