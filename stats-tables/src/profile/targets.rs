//! Says which period each row of a row group is profiled in.

use crate::scan::{Place, PlacedRows};

/// A job builds one profile of a column for each of its periods. A row's *target* is the index of its period's profile.
pub(super) struct RowTargets {
    /// For each row, the index of its place.
    pub(super) places: Vec<u32>,
    /// The target of each place. It is `None` for rows that are deleted, or whose period is not wanted.
    pub(super) of_place: Vec<Option<usize>>,
    /// The target of all the rows, if they have the same.
    pub(super) only: Option<usize>,
}

impl RowTargets {
    /// `None` if no row has a target.
    pub(super) fn new(
        PlacedRows { places, of_row }: PlacedRows,
        target: impl Fn(Place) -> Option<usize>,
    ) -> Option<Self> {
        let of_place: Vec<_> = places.iter().map(|(place, rows)| target(*place).filter(|_| *rows > 0)).collect();
        let first = *of_place.iter().flatten().next()?;
        let is_only = places.iter().zip(&of_place).all(|((_, rows), target)| *rows == 0 || *target == Some(first));
        Some(Self { places: of_row, of_place, only: is_only.then_some(first) })
    }

    pub(super) fn rows(&self) -> usize {
        self.places.len()
    }

    #[inline]
    pub(super) fn of_row(&self, row: usize) -> Option<usize> {
        self.of_place[self.places[row] as usize]
    }
}
