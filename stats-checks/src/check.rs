//! The things that can be checked.

use crate::detector::Watch;
use crate::named_enum::named_enum;

named_enum! {
    /// What was checked.
    Check {
        /// Whether the next period has arrived in time.
        Freshness = "freshness",
        /// Whether a period is absent between two others.
        MissingPartition = "missing_partition",
        /// The columns and their types.
        Schema = "schema",
        /// A period's number of rows.
        RowCount = "row_count",
        /// A column's share of nulls.
        NullRate = "null_rate",
        /// A column's lowest value.
        Minimum = "minimum",
        /// A column's highest value.
        Maximum = "maximum",
        /// A custom metric.
        Metric = "metric",
        /// The share of a stream's samples that have a feature.
        Coverage = "coverage",
        /// How far a column's distribution is from that of earlier periods.
        Drift = "drift",
        /// A column's number of distinct values.
        Distinct = "distinct",
        /// A quantile of a column's numbers.
        Quantile = "quantile",
        /// Whether a table's source can be collected.
        Source = "source",
        /// Whether the stored statistics can be read, so that the other checks can run.
        Statistics = "statistics",
        /// Whether all the figures of a period's profiles are like those of earlier periods.
        Values = "values",
        /// Whether a period has the very figures of the one before it.
        RepeatedPartition = "repeated_partition",
        /// Whether a column has far fewer nulls than ever, as when a default is filled in.
        FilledNulls = "filled_nulls",
        /// The share of NaNs, or of vectors that have one.
        Nans = "nans",
        /// The share of infinities.
        Infinities = "infinities",
        /// The share of zeros, or of vectors of zeros.
        Zeros = "zeros",
        /// The share of negative numbers.
        Negatives = "negatives",
        /// The share of empty texts, lists or maps.
        Empty = "empty",
        /// The share of texts such as `null`.
        NullLike = "null_like",
        /// The share of lists or maps that have a null.
        NullElements = "null_elements",
        /// The geometric mean of the numbers' sizes, or the mean norm of vectors.
        TypicalSize = "typical_size",
        /// The share of the commonest value.
        TopShare = "top_share",
        /// The share of texts with a small letter.
        LowerCase = "lower_case",
        /// The share of texts with a capital.
        UpperCase = "upper_case",
        /// The share of texts with a digit.
        Digits = "digits",
        /// The share of texts with a character beyond ASCII.
        NonAscii = "non_ascii",
        /// The share of texts with white space at an end.
        Padding = "padding",
        /// The mean length of texts, lists or maps.
        Length = "length",
        /// The share of texts that no recent period had.
        Unseen = "unseen",
        /// The share of numbers beyond the usual range of earlier periods.
        BeyondRange = "beyond_range",
        /// The mean.
        Mean = "mean",
        /// The standard deviation.
        Deviation = "deviation",
        /// How far the centroid of the vectors' directions has moved.
        Centroid = "centroid",
        /// The share of rows that repeat a key.
        DuplicateKeys = "duplicate_keys",
        /// The share of keys that the period before lacked.
        NewKeys = "new_keys",
        /// The share of the keys of the period before that are gone.
        LostKeys = "lost_keys",
        /// The share of keys whose value differs from that in the period before.
        ChangedValues = "changed_values",
        /// A slice's share of the rows.
        SliceRows = "slice_rows",
        /// A column's share of nulls and NaNs within a slice.
        SliceMissing = "slice_missing",
        /// A column's typical size within a slice.
        SliceSize = "slice_size",
    }
}

impl Check {
    /// Whether it is about the subject as it is now, and not about the figures of one period.
    pub(crate) fn is_about_now(self) -> bool {
        matches!(self, Self::Freshness | Self::Schema | Self::Source | Self::Statistics)
    }

    /// Whether the rows of its period can tell where its problem lies.
    pub fn can_be_explained(self) -> bool {
        !self.is_about_now() && !matches!(self, Self::MissingPartition | Self::Metric | Self::Values)
    }

    /// What its figure stands for.
    pub(crate) fn watch(self) -> Watch {
        match self {
            Self::RowCount => Watch::Rows,
            Self::NullRate => Watch::NullRate,
            Self::Coverage => Watch::Coverage,
            _ => Watch::Number,
        }
    }

    /// What messages call its figure.
    pub fn noun(self) -> &'static str {
        match self {
            Self::RowCount => "row count",
            Self::Minimum => "minimum",
            Self::Maximum => "maximum",
            Self::Coverage => "coverage",
            Self::Distinct => "distinct count",
            Self::Quantile => "quantile",
            Self::NullRate | Self::FilledNulls => "null rate",
            Self::Nans => "share with NaN",
            Self::Infinities => "share of infinities",
            Self::Zeros => "share of zeros",
            Self::Negatives => "share of negative numbers",
            Self::Empty => "share of empty values",
            Self::NullLike => "share of words such as \"null\"",
            Self::NullElements => "share with a null element",
            Self::SliceSize | Self::TypicalSize => "typical size",
            Self::TopShare => "share of the commonest value",
            Self::LowerCase => "share with small letters",
            Self::UpperCase => "share with capitals",
            Self::Digits => "share with digits",
            Self::NonAscii => "share with characters beyond ASCII",
            Self::Padding => "share with spaces at an end",
            Self::Length => "mean length",
            Self::Unseen => "share of values not seen before",
            Self::BeyondRange => "share beyond the usual range",
            Self::Mean => "mean",
            Self::Deviation => "standard deviation",
            Self::Centroid => "move of the centroid",
            Self::DuplicateKeys => "share of rows that repeat a key",
            Self::NewKeys => "share of new keys",
            Self::LostKeys => "share of keys that are gone",
            Self::ChangedValues => "share of keys whose value has changed",
            Self::SliceRows => "share of the rows",
            Self::SliceMissing => "share of missing values",
            _ => "value",
        }
    }

    /// Whether its figure is a share, from 0 to 1.
    pub fn is_share(self) -> bool {
        use Check::*;
        matches!(
            self,
            NullRate
                | Coverage
                | FilledNulls
                | Nans
                | Infinities
                | Zeros
                | Negatives
                | Empty
                | NullLike
                | NullElements
                | TopShare
                | LowerCase
                | UpperCase
                | Digits
                | NonAscii
                | Padding
                | Unseen
                | BeyondRange
                | DuplicateKeys
                | NewKeys
                | LostKeys
                | Centroid
                | ChangedValues
                | SliceRows
                | SliceMissing
        )
    }

    /// Whether it can be about one slice of a table.
    pub(crate) fn is_by_slice(self) -> bool {
        matches!(
            self,
            Self::SliceRows | Self::SliceMissing | Self::SliceSize | Self::RowCount | Self::NullRate | Self::Metric
        )
    }

    /// Whether a holiday may move its figure, although nothing is broken.
    pub(crate) fn follows_calendar(self) -> bool {
        use Check::*;
        matches!(
            self,
            MissingPartition
                | RowCount
                | Minimum
                | Maximum
                | Drift
                | Distinct
                | Zeros
                | TypicalSize
                | TopShare
                | Unseen
                | BeyondRange
                | Mean
                | Deviation
                | Centroid
                | NewKeys
                | LostKeys
                | ChangedValues
                | SliceRows
                | SliceSize
        )
    }
}
