//! What a scan gives, and how its figures join the stored ones.

use std::sync::Arc;

use stats_core::{Column, Period, Result};
use stats_lake::figures::Figures;

use super::contents::Contents;
use crate::options::ScanReport;

pub(crate) struct Scan {
    pub(crate) columns: Vec<Column>,
    /// Oldest first.
    pub(crate) periods: Vec<FoundPeriod>,
    /// The starts of the periods that are unchanged or outside the window.
    pub(crate) other_periods: Vec<i64>,
    /// What the next scan can build on.
    pub(crate) checkpoint: Option<Vec<u8>>,
    pub(crate) report: ScanReport,
    pub(crate) contents: Contents,
}

/// The figures that a scan found in one period.
pub(crate) struct FoundPeriod {
    pub(super) figures: Period,
    pub(super) stored: StoredFigures,
}

/// What a stored period has to do with the figures that were found. A snapshot's start moves from one collection to
/// the next, so the start of the stored period is given.
pub(super) enum StoredFigures {
    /// The found figures stand alone.
    Unused,
    /// The found figures are of new files only, and the stored period has those of the others.
    OfOtherFiles { start: i64 },
    /// A deeper scan of the same files made the stored period. It may know more about the columns that are the same.
    FromDeeperScan { start: i64, same_columns: Arc<[bool]> },
}

impl FoundPeriod {
    /// The figures of a scan that had no checkpoint.
    pub(crate) fn into_figures(self) -> Period {
        self.figures
    }

    /// The period's whole figures. `stored` reads the stored period with a given start.
    pub(crate) fn complete(self, stored: impl FnOnce(i64) -> Result<Period>) -> Result<Period> {
        let mut period = self.figures;
        match self.stored {
            StoredFigures::Unused => {}
            StoredFigures::OfOtherFiles { start } => period.merge(&stored(start)?),
            StoredFigures::FromDeeperScan { start, same_columns } => {
                let deeper = stored(start)?;
                period.rows = deeper.rows.or(period.rows);
                let deeper = deeper.nulls.into_iter().zip(deeper.ranges).enumerate();
                for (column, (nulls, range)) in deeper.filter(|(column, _)| same_columns[*column]) {
                    let found = Figures { nulls: period.nulls[column], range: period.ranges[column].clone() };
                    let best = Figures { nulls, range }.or(found);
                    period.nulls[column] = best.nulls;
                    period.ranges[column] = best.range;
                }
            }
        }
        Ok(period)
    }
}
