//! Says which period each row of a row group is profiled in.

/// A job builds one profile of a column for each of its periods. A row's *target* is the index of its period's profile.
pub(super) enum RowTargets {
    /// All `rows` rows have the same target.
    Same { target: u32, rows: usize },
    /// The target of each row. It is `None` for a row that is deleted, or whose period is not wanted.
    Each(Vec<Option<u32>>),
}

impl RowTargets {
    pub(super) fn rows(&self) -> usize {
        match self {
            Self::Same { rows, .. } => *rows,
            Self::Each(targets) => targets.len(),
        }
    }

    pub(super) fn of_row(&self, row: usize) -> Option<usize> {
        match self {
            Self::Same { target, .. } => Some(*target as usize),
            Self::Each(targets) => targets[row].map(|target| target as usize),
        }
    }
}
