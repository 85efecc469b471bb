//! The cumulative distribution of a profile's numbers, from which quantiles, histograms and drift are read.

use crate::condense::WeightedPoint;

/// Distinct numbers in rising order, each with how many do not exceed it.
pub(crate) struct CumulativeCounts(pub(crate) Vec<WeightedPoint>);

impl CumulativeCounts {
    pub(crate) fn total(&self) -> u64 {
        self.0.last().map_or(0, |point| point.1)
    }

    pub(crate) fn quantile(&self, rank: f64) -> Option<f64> {
        let total = self.total() as f64;
        self.0.get(self.0.partition_point(|point| (point.1 as f64 / total) < rank)).map(|point| point.0)
    }

    pub(crate) fn up_to(&self, number: f64) -> u64 {
        self.0[..self.0.partition_point(|point| point.0 <= number)].last().map_or(0, |point| point.1)
    }

    pub(crate) fn below(&self, number: f64) -> u64 {
        self.0[..self.0.partition_point(|point| point.0 < number)].last().map_or(0, |point| point.1)
    }
}
