//! The traits of lists and maps, embeddings among them.

use serde::{Deserialize, Serialize};

/// A longer vector is folded onto this many dimensions for the centroid.
const DIMENSIONS: usize = 32;

/// Counts and sums of a column's lists or maps.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ListTraits {
    /// How many are not null.
    pub lists: u64,
    /// How many are empty.
    pub empty: u64,
    /// The sum of their lengths.
    pub elements: u64,
    /// How many have a null element.
    pub with_nulls: u64,
    /// How many have numbers.
    pub vectors: u64,
    /// How many of those have a NaN or an infinity.
    pub with_nans: u64,
    /// How many have only zeros.
    pub zero_vectors: u64,
    /// The sum of the other vectors' norms, and of their directions.
    norms: f64,
    directions: Vec<f64>,
}

impl ListTraits {
    /// Adds a list of this length. `numbers` are its elements, if they are numbers.
    pub fn add(&mut self, length: usize, has_null: bool, numbers: &[f64]) {
        self.lists += 1;
        self.empty += u64::from(length == 0);
        self.elements += length as u64;
        self.with_nulls += u64::from(has_null);
        if numbers.is_empty() {
            return;
        }
        self.vectors += 1;
        let norm = numbers.iter().map(|number| number * number).sum::<f64>().sqrt();
        if !norm.is_finite() {
            self.with_nans += 1;
        } else if norm == 0.0 {
            self.zero_vectors += 1;
        } else {
            self.norms += norm;
            self.directions.resize(self.directions.len().max(numbers.len().min(DIMENSIONS)), 0.0);
            let scale = norm.recip();
            for part in numbers.chunks(DIMENSIONS) {
                self.directions.iter_mut().zip(part).for_each(|(sum, number)| *sum += number * scale);
            }
        }
    }

    /// How many vectors are finite and not zero.
    pub fn proper_vectors(&self) -> u64 {
        self.vectors - self.with_nans - self.zero_vectors
    }

    /// Their mean norm.
    pub fn mean_norm(&self) -> Option<f64> {
        (self.proper_vectors() > 0).then(|| self.norms / self.proper_vectors() as f64)
    }

    /// How far the centroid of their directions is from the usual one of `earlier` periods, from 0 to 2.
    pub fn centroid_shift(&self, earlier: &[&Self]) -> Option<f64> {
        let at = |it: &Self, dimension| it.directions.get(dimension).unwrap_or(&0.0) / it.proper_vectors() as f64;
        let gap = |dimension| {
            let mut before: Vec<_> = earlier.iter().map(|it| at(it, dimension)).filter(|it| it.is_finite()).collect();
            before.sort_by(f64::total_cmp);
            Some((at(self, dimension) - before.get(before.len() / 2)?).powi(2))
        };
        let squares: Option<f64> = (0..self.directions.len().max(1)).map(gap).sum();
        squares.filter(|squares| squares.is_finite()).map(|squares| squares.sqrt().min(2.0))
    }

    /// Adds the lists of other rows.
    pub fn merge(&mut self, other: &Self) {
        self.lists += other.lists;
        self.empty += other.empty;
        self.elements += other.elements;
        self.with_nulls += other.with_nulls;
        self.vectors += other.vectors;
        self.with_nans += other.with_nans;
        self.zero_vectors += other.zero_vectors;
        self.norms += other.norms;
        self.directions.resize(self.directions.len().max(other.directions.len()), 0.0);
        self.directions.iter_mut().zip(&other.directions).for_each(|(sum, more)| *sum += more);
    }
}
