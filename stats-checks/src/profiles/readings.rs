//! Reads one figure off the traits of a period. The automatic checks, metrics and `show` all get their figures here.

use stats_core::PeriodTraits;
use stats_sketches::traits::{
    CharacterClass, ColumnTraits, ListTraits, NumberTraits, Slice, Slicing, TextTraits, TypeTraits,
};

use crate::check::Check;

/// A period is compared with this many before it, for the figures that say how it differs from them.
pub(crate) const LOOK_BACK: usize = 14;
/// It takes this many to know most of what is usual.
const FEWEST_LOOKED_AT: usize = 3;

/// The figures that a column can have, from the most telling to the least.
pub(crate) const OF_COLUMNS: [Check; 21] = {
    use Check::*;
    [
        Nans,
        Infinities,
        Empty,
        NullLike,
        NullElements,
        Zeros,
        Negatives,
        TopShare,
        LowerCase,
        UpperCase,
        Digits,
        NonAscii,
        Padding,
        Length,
        TypicalSize,
        Unseen,
        BeyondRange,
        Centroid,
        ChangedValues,
        Mean,
        Deviation,
    ]
};
/// The figures of a table's key.
pub(crate) const OF_KEYS: [Check; 3] = [Check::DuplicateKeys, Check::LostKeys, Check::NewKeys];

/// A figure, and the number of values that it rests on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Reading {
    pub(crate) value: f64,
    pub(crate) among: u64,
}

impl Reading {
    pub(crate) fn share(part: u64, whole: u64) -> Option<Self> {
        Self::amount(part.min(whole) as f64 / whole as f64, whole)
    }

    pub(crate) fn amount(value: f64, among: u64) -> Option<Self> {
        (among > 0 && !value.is_nan()).then_some(Self { value, among })
    }
}

/// The traits of one period, and those of the periods before it, oldest first.
#[derive(Clone, Copy)]
pub(crate) struct TraitsAt<'a> {
    pub(crate) now: &'a PeriodTraits,
    pub(crate) earlier: &'a [Option<&'a PeriodTraits>],
}

impl<'a> TraitsAt<'a> {
    /// `None` if the column with this field id has no such figure. That of a key needs no column.
    pub(crate) fn read(self, check: Check, column: i32) -> Option<Reading> {
        if check == Check::ChangedValues || OF_KEYS.contains(&check) {
            return self.of_key(check, column);
        } else if let Some(lists) = self.now.rows.lists.get(&column) {
            return self.of_lists(check, column, lists);
        }
        let ColumnTraits { values, distinct, of_type } = self.now.columns.get(&column)?;
        match of_type {
            _ if check == Check::Distinct => Reading::amount((*distinct)? as f64, *values),
            TypeTraits::Numbers(numbers) => self.of_numbers(check, column, numbers, *values),
            TypeTraits::Text(text) => self.of_text(check, column, text, *values),
            TypeTraits::None => None,
        }
    }

    fn of_numbers(self, check: Check, column: i32, numbers: &NumberTraits, values: u64) -> Option<Reading> {
        let finite = numbers.finite;
        match check {
            Check::Nans => Reading::share(numbers.nans, values),
            Check::Infinities => Reading::share(numbers.infinities, values),
            Check::Zeros => Reading::share(numbers.zeros, values),
            Check::Negatives => Reading::share(numbers.negatives, values),
            Check::TopShare => Reading::share(numbers.top?, values),
            Check::TypicalSize => Reading::amount(numbers.typical_size()?, finite - numbers.zeros),
            Check::Mean => Reading::amount(numbers.mean()?, finite),
            Check::Deviation => Reading::amount(numbers.deviation()?, finite),
            Check::BeyondRange => {
                let earlier = self.looking_back(|period| match &period.columns.get(&column)?.of_type {
                    TypeTraits::Numbers(numbers) => Some(numbers),
                    _ => None,
                });
                Reading::amount(numbers.share_beyond(&earlier?)?, finite)
            }
            _ => None,
        }
    }

    fn of_text(self, check: Check, column: i32, text: &TextTraits, values: u64) -> Option<Reading> {
        let part = match check {
            Check::Empty => text.empty,
            Check::NullLike => text.null_like,
            Check::LowerCase => text.with_class(CharacterClass::Lower),
            Check::UpperCase => text.with_class(CharacterClass::Upper),
            Check::Digits => text.with_class(CharacterClass::Digit),
            Check::NonAscii => text.with_class(CharacterClass::NonAscii),
            Check::Padding => text.with_class(CharacterClass::Padding),
            Check::TopShare => text.sample.top()?,
            Check::Length => return Reading::amount(text.bytes as f64 / values as f64, values),
            Check::Unseen => {
                let earlier = self.looking_back(|period| match &period.columns.get(&column)?.of_type {
                    TypeTraits::Text(text) => Some(&text.sample),
                    _ => None,
                });
                return text.sample.unseen_in(&earlier?).and_then(|(share, draws)| Reading::amount(share, draws));
            }
            _ => return None,
        };
        Reading::share(part, values)
    }

    fn of_lists(self, check: Check, column: i32, lists: &ListTraits) -> Option<Reading> {
        match check {
            Check::Nans => Reading::share(lists.with_nans, lists.vectors),
            Check::Zeros => Reading::share(lists.zero_vectors, lists.vectors),
            Check::Empty => Reading::share(lists.empty, lists.lists),
            Check::NullElements => Reading::share(lists.with_nulls, lists.lists),
            Check::Length => Reading::amount(lists.elements as f64 / lists.lists as f64, lists.lists),
            Check::TypicalSize => Reading::amount(lists.mean_norm()?, lists.proper_vectors()),
            // It is a share of the furthest that a centroid can move, which is from a direction to its opposite.
            Check::Centroid => {
                let earlier = self.looking_back(|period| period.rows.lists.get(&column))?;
                Reading::amount(lists.centroid_shift(&earlier)? / 2.0, lists.proper_vectors())
            }
            _ => None,
        }
    }

    fn of_key(self, check: Check, column: i32) -> Option<Reading> {
        let key = self.now.rows.key.as_ref()?;
        if check == Check::DuplicateKeys {
            return Reading::share(key.duplicates, key.rows);
        }
        let step = key.since((*self.earlier.last()?)?.rows.key.as_ref()?);
        let [before, now] = step.compared;
        match check {
            Check::LostKeys => Reading::share(before - step.common(), before),
            Check::NewKeys => Reading::share(now - step.common(), now),
            _ => Reading::share(step.changed(column)?, step.common()),
        }
    }

    fn looking_back<T>(self, part: impl Fn(&'a PeriodTraits) -> Option<T>) -> Option<Vec<T>> {
        let recent = &self.earlier[self.earlier.len().saturating_sub(LOOK_BACK)..];
        Some(recent.iter().flatten().copied().filter_map(part).collect())
            .filter(|found: &Vec<_>| found.len() >= FEWEST_LOOKED_AT)
    }
}

/// One value of a slicing column, in one period.
#[derive(Clone, Copy)]
pub(crate) struct SliceAt<'a> {
    pub(crate) slicing: &'a Slicing,
    /// `None` if it is not among the period's slices.
    pub(crate) slice: Option<&'a Slice>,
}

impl SliceAt<'_> {
    pub(crate) fn rows(self) -> Option<u64> {
        self.slicing.rows_of(self.slice)
    }

    /// A figure of the column with this field id, which usually stands at `place` among the slicing's columns.
    pub(crate) fn read(self, check: Check, column: i32, place: usize) -> Option<Reading> {
        let Slice { rows, columns, .. } = self.slice?;
        let ids = &self.slicing.columns;
        let place = Some(place)
            .filter(|place| ids.get(*place) == Some(&column))
            .or_else(|| ids.iter().position(|id| *id == column));
        let figures = columns.get(place?)?;
        let nulls = figures.nulls?;
        match check {
            Check::NullRate => Reading::share(nulls, *rows),
            Check::SliceMissing => Reading::share(nulls + figures.numbers.map_or(0, |numbers| numbers.nans), *rows),
            Check::Nans => Reading::share(figures.numbers?.nans, rows - nulls),
            Check::Mean => Reading::amount(figures.numbers?.mean.into(), rows - nulls - figures.numbers?.nans),
            Check::TypicalSize => Reading::amount(figures.numbers?.typical_size.into(), figures.numbers?.sized),
            _ => None,
        }
    }
}
