//! The ways in which a column can be broken, and which of them show.

use stats_core::Scalar;
use stats_sketches::traits::is_null_word;

use super::coding::{Code, CodedColumn, Condition, FIRST, Measure, NAN, NULL, ZERO_VECTOR};
use super::tally::{MOST_PERIODS, NOW, Series, Share, Tally, UNUSUAL};
use super::term::Test;

/// More new categories than this make a filter too long to be of use.
const MOST_NEW_VALUES: usize = 200;

/// A kind of value that is commoner now than it usually is.
pub(super) struct Suspect {
    pub(super) condition: Condition,
    /// As [`Series::surprise`].
    pub(super) surprise: f64,
}

/// The symptoms that are worth a search, the likeliest first. `tallies` are by code.
pub(super) fn suspects(position: usize, column: &CodedColumn, tallies: &[Tally]) -> Vec<Suspect> {
    let all = tallies.iter().copied().sum();
    let with_series = |codes: Vec<Code>| (tally_of(&codes, tallies).shares_of(&all), codes);
    let candidates = kinds_of_value(column).into_iter().map(with_series).chain(new_values(column, tallies, &all));
    let suspect = |(series, codes): (Series, _)| Suspect {
        surprise: series.rise(),
        condition: Condition { column: position, codes },
    };
    let mut suspects: Vec<_> = candidates.map(suspect).filter(|suspect| suspect.surprise > 0.0).collect();
    // The sort is stable, so of two that select the same rows the more precise comes first.
    suspects.sort_by(|a, b| b.surprise.total_cmp(&a.surprise));
    // Nulls in a small slice can hide in what the whole column does from one period to the next.
    let first = suspects.first().map(|first| (first.condition.clone(), first.surprise > UNUSUAL));
    let Some((first, is_unusual)) = first else { return suspects };
    suspects.retain(|suspect| suspect.condition == first || !is_unusual && suspect.condition.codes == [NULL]);
    suspects
}

/// The symptom that another column has in most of the bad rows, and did not have before. `baseline` are the healthy
/// periods.
pub(super) fn shared(
    position: usize,
    column: &CodedColumn,
    tallies: &[Tally],
    baseline: &[usize],
) -> Option<Condition> {
    let all: Tally = tallies.iter().copied().sum();
    let now = all.bad_in(&[NOW]);
    let new_bad_rows = now.part - now.whole * all.bad_in(baseline).rate();
    let good_rows = now.whole - now.part;
    let is_shared = |codes: &Vec<Code>| {
        let own = tally_of(codes, tallies);
        let both = own.bad_in(&[NOW]).part;
        let shares = own.shares_of(&all);
        let has_grown = (shares.now() - shares.usual()) * now.whole >= new_bad_rows / 2.0;
        // Ids and times are new in every period, but in the good rows too.
        let spares_good_rows = good_rows > 0.0 && (own.rows(NOW) - both) / good_rows < both / now.part / 3.0;
        let is_broken = || match column.measure() {
            _ if is_blank(column, codes) => true,
            Some(Measure::Amount) => spares_good_rows && shares.rise() > UNUSUAL,
            _ => false,
        };
        both >= now.part / 2.0 && has_grown && is_broken()
    };
    let surprise = |codes: &Vec<Code>| tally_of(codes, tallies).shares_of(&all).rise();
    let codes =
        kinds_of_value(column).into_iter().filter(is_shared).min_by(|a, b| surprise(b).total_cmp(&surprise(a)))?;
    Some(Condition { column: position, codes })
}

/// Null, NaN, each single value, and all that lies below or above each edge.
fn kinds_of_value(column: &CodedColumn) -> Vec<Vec<Code>> {
    let mut singles = vec![NULL, NAN, ZERO_VECTOR];
    // The hour of a timestamp is no fault of it.
    if column.measure() == Some(Measure::Hour) {
        return vec![singles[..1].to_vec()];
    }
    singles.extend(column.single_values());
    let bins = column.bins();
    let above = bins.clone().skip(1).rev().map(|first| (first..bins.end).collect());
    let below = bins.clone().skip(1).map(|end| (FIRST..end).collect());
    singles.into_iter().map(|code| vec![code]).chain(above).chain(below).collect()
}

/// The categories that no earlier period has. An earlier period's share is that of the categories which it alone has.
fn new_values(column: &CodedColumn, tallies: &[Tally], all: &Tally) -> Option<(Series, Vec<Code>)> {
    let categories = column.measure().is_none().then(|| column.single_values())?;
    let only_in = |period: usize| {
        let is_own = |code: &&Code| {
            (0..MOST_PERIODS).all(|other| (tallies[usize::from(**code)].rows(other) > 0.0) == (other == period))
        };
        categories.iter().filter(is_own).copied().collect::<Vec<_>>()
    };
    let share = |period| Share { part: tally_of(&only_in(period), tallies).rows(period), whole: all.rows(period) };
    let mut codes = only_in(NOW);
    codes.sort_unstable();
    (2..=MOST_NEW_VALUES).contains(&codes.len()).then(|| (Series::of(share), codes))
}

/// Whether the codes stand for something that pipelines write in place of a value.
fn is_blank(column: &CodedColumn, codes: &[Code]) -> bool {
    match column.term(codes).test {
        Test::Null | Test::Nan | Test::ZeroVector => true,
        Test::OneOf(values) => matches!(&values[..], [Scalar::Bytes(text, _)] if text.is_empty() || is_null_word(text)),
        Test::Within(low, high) => [low, high].iter().all(|edge| edge.is_some_and(|edge| edge.value == 0.0)),
    }
}

fn tally_of(codes: &[Code], tallies: &[Tally]) -> Tally {
    codes.iter().map(|code| tallies[usize::from(*code)]).sum()
}
