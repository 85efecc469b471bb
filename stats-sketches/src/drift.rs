//! How far one distribution is from another, by effect size.

use std::collections::HashSet;

use serde::Serialize;

use crate::distribution::CumulativeCounts;
use crate::frequent::FrequentValues;
use crate::{Profile, ValueKind};

const DECILES: [f64; 9] = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9];
/// A decile that this fraction of the baseline equals gets a bin of its own. Without one, a column that is mostly 0
/// could turn negative unnoticed.
const HEAVY: u64 = 20;
/// PSI takes a smaller share as this one, because an empty bin would make it infinite.
const LEAST_SHARE: f64 = 1e-4;
/// A frequent value gets a bin when its share is this many times what either side's counts may be off by.
const CLEAR: f64 = 4.0;

/// Three measures of the difference between two profiles. Each is 0 for the same distribution.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Drift {
    /// The population stability index, with no share taken as less than 0.0001. It has no upper limit.
    pub psi: f64,
    /// The Jensen-Shannon distance in base 2, up to 1.
    pub jensen_shannon: f64,
    /// The Hellinger distance, up to 1.
    pub hellinger: f64,
    /// What they are computed from. No bin is empty on both sides.
    pub bins: Vec<DriftBin>,
}

/// The share of each side's values in one bin.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DriftBin {
    /// A value, a range such as `(1, 2]`, or `(other)`. It may be a user's text.
    pub label: String,
    /// The share in the baseline.
    pub baseline: f64,
    /// The share in the current profile.
    pub current: f64,
}

/// A bin's label, and its count on each side.
type BinCounts = (String, [u64; 2]);

impl Drift {
    /// Compares numbers in bins between the baseline's deciles, and codes and text by the frequent ones. NaN is a bin.
    ///
    /// `None` when the drift is not known: a side has no values, the kinds do not compare, or the values are not
    /// numbers and the frequent ones are not kept or make up less than half of both sides.
    pub fn between(baseline: &Profile, current: &Profile) -> Option<Self> {
        let sides = [baseline, current];
        let kind = baseline.kind.with(current.kind);
        if baseline.count == 0 || current.count == 0 || kind == ValueKind::Mixed {
            return None;
        }
        let distributions = sides.map(Profile::distribution);
        let all_numbers = sides.iter().zip(&distributions).all(|(side, its)| its.total() + side.nans == side.count);
        let are_codes =
            kind == ValueKind::Number && sides.iter().zip(&distributions).all(|(side, its)| are_codes(side, its));
        let mut counts = if all_numbers && !are_codes {
            let mut counts = by_deciles(kind, &distributions);
            counts.push(("NaN".to_owned(), sides.map(|side| side.nans)));
            counts
        } else {
            by_values([baseline.frequent.as_ref()?, current.frequent.as_ref()?], sides.map(|side| side.count))?
        };
        counts.retain(|(_, counts)| *counts != [0, 0]);
        let totals = [0, 1].map(|side| counts.iter().map(|(_, counts)| counts[side] as f64).sum::<f64>());
        let bin = |(label, [before, now]): BinCounts| DriftBin {
            label,
            baseline: before as f64 / totals[0],
            current: now as f64 / totals[1],
        };
        Some(Self::over(counts.into_iter().map(bin).collect()))
    }

    fn over(bins: Vec<DriftBin>) -> Self {
        let sum = |term: fn(f64, f64) -> f64| bins.iter().map(|bin| term(bin.baseline, bin.current)).sum::<f64>();
        let distance = |twice_its_square: f64| (twice_its_square / 2.0).clamp(0.0, 1.0).sqrt();
        fn information(share: f64, other: f64) -> f64 {
            if share > 0.0 { share * (2.0 * share / (share + other)).log2() } else { 0.0 }
        }
        Self {
            psi: sum(|p, q| {
                let p = p.max(LEAST_SHARE);
                let q = q.max(LEAST_SHARE);
                (q - p) * (q / p).ln()
            }),
            jensen_shannon: distance(sum(|p, q| information(p, q) + information(q, p))),
            hellinger: distance(sum(|p, q| (p.sqrt() - q.sqrt()).powi(2))),
            bins,
        }
    }
}

/// Whether numbers are categories: few and whole, in a column that was named for frequent values.
fn are_codes(profile: &Profile, distribution: &CumulativeCounts) -> bool {
    let are_few = profile.frequent.as_ref().is_some_and(|frequent| frequent.error() == 0);
    are_few && distribution.0.iter().all(|(number, _)| number.fract() == 0.0)
}

/// How far a float may be from `edge` by rounding alone, as in a change between 32 and 64 bits.
fn rounding(edge: f64) -> f64 {
    (2.0 * f64::from(f32::EPSILON) * edge.abs()).min(1e-3)
}

fn by_deciles(kind: ValueKind, sides: &[CumulativeCounts; 2]) -> Vec<BinCounts> {
    let baseline = &sides[0];
    let mut edges: Vec<_> = DECILES.iter().filter_map(|rank| baseline.quantile(*rank)).collect();
    edges.dedup_by(|next, kept| *next - rounding(*next) <= *kept + rounding(*kept));
    let mut bins = Vec::new();
    let mut before = [0; 2];
    let mut lower = None::<String>;
    let mut close = |label, upto: [u64; 2]| {
        bins.push((label, [upto[0] - before[0], upto[1] - before[1]]));
        before = upto;
    };
    for (edge, name) in edges.iter().copied().zip(names(kind, &edges)) {
        let below = sides.each_ref().map(|it| it.below(edge - rounding(edge)));
        let up_to = sides.each_ref().map(|it| it.up_to(edge + rounding(edge)));
        let range = |sign, bracket| match &lower {
            None => format!("{sign} {name}"),
            Some(lower) => format!("({lower}, {name}{bracket}"),
        };
        if up_to[0] - below[0] >= baseline.total().div_ceil(HEAVY) {
            close(if kind == ValueKind::Boolean { kind.format(0.0) } else { range('<', ')') }, below);
            close(name.clone(), up_to);
        } else {
            close(range('≤', ']'), up_to);
        }
        lower = Some(name);
    }
    let rest = match lower {
        None => "numbers".to_owned(),
        Some(_) if kind == ValueKind::Boolean => kind.format(1.0),
        Some(lower) => format!("> {lower}"),
    };
    close(rest, sides.each_ref().map(CumulativeCounts::total));
    bins
}

/// Fractions are rounded to the fewest digits, from four on, that keep the edges apart.
fn names(kind: ValueKind, edges: &[f64]) -> Vec<String> {
    let rounded = |decimals: usize| -> Vec<f64> {
        let round = |edge: f64| format!("{edge:.decimals$e}").parse().ok().filter(|_| edge.fract() != 0.0);
        edges.iter().map(|edge| round(*edge).unwrap_or(*edge)).collect()
    };
    let short =
        (3..16).map(rounded).find(|edges| edges.is_sorted_by(|a, b| a < b)).filter(|_| kind == ValueKind::Number);
    short.as_deref().unwrap_or(edges).iter().map(|edge| kind.format(*edge)).collect()
}

fn by_values(sides: [&FrequentValues; 2], totals: [u64; 2]) -> Option<Vec<BinCounts>> {
    let share = |side: usize, count: u64| count as f64 / totals[side] as f64;
    let least = CLEAR * share(0, sides[0].error()).max(share(1, sides[1].error()));
    let mut seen = HashSet::new();
    let mut bins = Vec::new();
    for side in 0..2 {
        for frequent in sides[side].list() {
            if share(side, frequent.count) >= least && seen.insert(frequent.value.clone()) {
                let counts = sides.map(|side| side.count(&frequent.value));
                bins.push((frequent.value, counts));
            }
        }
    }
    let others = [0, 1].map(|side| totals[side].saturating_sub(bins.iter().map(|(_, counts)| counts[side]).sum()));
    bins.push(("(other)".to_owned(), others));
    (0..2).any(|side| share(side, others[side]) <= 0.5).then_some(bins)
}
