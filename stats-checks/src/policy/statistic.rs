//! The statistics that a metric can use, and what they are called.

use crate::check::Check;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Statistic {
    Rows,
    /// The figure that this check watches.
    Value(Check),
    /// The number of values behind the share that this check watches.
    Count(Check),
    Sum,
    Uniqueness,
    /// At this rank.
    Quantile(f64),
}

/// The statistics of the whole table, which stand without brackets.
pub(super) const OF_TABLE: [(&str, Statistic); 4] = [
    ("rows", Statistic::Rows),
    ("duplicate_keys", Statistic::Count(Check::DuplicateKeys)),
    ("new_keys", Statistic::Value(Check::NewKeys)),
    ("lost_keys", Statistic::Value(Check::LostKeys)),
];

/// The statistics of a column.
pub(super) const OF_COLUMN: [(&str, Statistic); 29] = {
    use Statistic::{Count, Quantile, Sum, Uniqueness, Value};
    [
        ("nulls", Count(Check::NullRate)),
        ("null_rate", Value(Check::NullRate)),
        ("nans", Count(Check::Nans)),
        ("minimum", Value(Check::Minimum)),
        ("maximum", Value(Check::Maximum)),
        ("mean", Value(Check::Mean)),
        ("sum", Sum),
        ("deviation", Value(Check::Deviation)),
        ("typical_size", Value(Check::TypicalSize)),
        ("quantile", Quantile(0.5)),
        ("distinct", Value(Check::Distinct)),
        ("uniqueness", Uniqueness),
        ("zeros", Count(Check::Zeros)),
        ("negatives", Count(Check::Negatives)),
        ("infinities", Count(Check::Infinities)),
        ("empty", Count(Check::Empty)),
        ("null_like", Count(Check::NullLike)),
        ("null_elements", Count(Check::NullElements)),
        ("lower_case", Count(Check::LowerCase)),
        ("upper_case", Count(Check::UpperCase)),
        ("digits", Count(Check::Digits)),
        ("non_ascii", Count(Check::NonAscii)),
        ("padding", Count(Check::Padding)),
        ("length", Value(Check::Length)),
        ("top_share", Value(Check::TopShare)),
        ("unseen", Value(Check::Unseen)),
        ("beyond_range", Value(Check::BeyondRange)),
        ("centroid", Value(Check::Centroid)),
        ("changed_values", Value(Check::ChangedValues)),
    ]
};

impl Statistic {
    pub(super) fn is_of_ranges(self) -> bool {
        matches!(self, Self::Count(Check::Nans) | Self::Value(Check::Minimum | Check::Maximum))
    }

    /// Whether every table has it, with or without profiles.
    pub(super) fn is_of_counts(self) -> bool {
        self.is_of_ranges() || matches!(self, Self::Rows | Self::Count(Check::NullRate) | Self::Value(Check::NullRate))
    }

    pub(super) fn is_of_slices(self) -> bool {
        matches!(
            self,
            Self::Rows
                | Self::Count(Check::NullRate | Check::Nans)
                | Self::Value(Check::NullRate | Check::Mean | Check::TypicalSize)
        )
    }

    /// Whether it is still rising in a period that has not ended.
    pub(super) fn accumulates(self) -> bool {
        matches!(self, Self::Rows | Self::Count(_) | Self::Sum | Self::Value(Check::Distinct))
    }
}
