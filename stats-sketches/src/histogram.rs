//! A profile's histogram.

use serde::Serialize;

use crate::Profile;

/// One bar of a histogram.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Bin {
    /// Where it starts.
    pub lower: f64,
    /// Where the next one starts. The last one holds this number too.
    pub upper: f64,
    /// The numbers in it. It is the difference of two ranks, each within [`RANK_ERROR`](crate::RANK_ERROR).
    pub count: u64,
}

impl Profile {
    /// `bins` bins of equal width between the least and the greatest finite number, with infinities in the outer ones.
    /// No more than `bins` distinct numbers get one bin each, of no width. Empty without finite numbers.
    pub fn histogram(&self, bins: usize) -> Vec<Bin> {
        let distribution = self.distribution();
        let mut numbers: Vec<_> = distribution.0.iter().map(|point| point.0).collect();
        numbers.retain(|number| number.is_finite());
        let (Some(first), Some(last), 1..) = (numbers.first(), numbers.last(), bins) else { return Vec::new() };
        let spans: Vec<_> = if numbers.len() <= bins {
            numbers.iter().map(|number| (*number, *number)).collect()
        } else {
            let end = |exact: Option<crate::Value>| exact?.as_f64().filter(|end| end.is_finite());
            let min = end(self.min()).unwrap_or(*first);
            let max = end(self.max()).unwrap_or(*last);
            // In halves, as the whole range may be more than an `f64` holds.
            let half_width = (max / 2.0 - min / 2.0) / bins as f64;
            let edge = |bin| if bin == bins { max } else { (2.0 * (min / 2.0 + half_width * bin as f64)).min(max) };
            (0..bins).map(|bin| (edge(bin), edge(bin + 1))).collect()
        };
        let before = |bin: usize| match spans.get(bin) {
            _ if bin == 0 => 0,
            Some((lower, _)) => distribution.below(*lower),
            None => distribution.total(),
        };
        let bin = |(bin, &(lower, upper))| Bin { lower, upper, count: before(bin + 1) - before(bin) };
        spans.iter().enumerate().map(bin).collect()
    }
}
