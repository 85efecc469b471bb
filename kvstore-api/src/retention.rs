//! How long a store keeps timed cells.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::{DAY_MILLIS, Error, HOUR_MILLIS, MAX_AHEAD_MILLIS, Result};

/// How long a store keeps timed cells, and how many. Plain values never expire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retention {
    /// A cell lives this long from its own timestamp. Between one hour and 100 years.
    pub ttl_millis: i64,
    /// A row, which is one month of one key, keeps this many of its newest cells. Between 744 and 3000.
    pub max_cells: usize,
}

impl Default for Retention {
    fn default() -> Self {
        Self { ttl_millis: 90 * DAY_MILLIS, max_cells: 1000 }
    }
}

impl Retention {
    /// The longest life of a cell: 100 years.
    pub const MAX_TTL_MILLIS: i64 = 36_525 * DAY_MILLIS;
    /// The cell caps that a store accepts: at least a month of hourly cells, at most what fits a Bigtable row.
    pub const CELL_CAPS: RangeInclusive<usize> = 744..=3000;

    /// The most that any store keeps.
    pub const LONGEST: Self = Self { ttl_millis: Self::MAX_TTL_MILLIS, max_cells: *Self::CELL_CAPS.end() };

    /// The timestamps that can be stored and read at the time `now`.
    pub fn window(&self, now: i64) -> RangeInclusive<i64> {
        (now - self.ttl_millis + 1).max(0)..=now + MAX_AHEAD_MILLIS
    }

    /// The first moment at which a cell dated `millis` is gone.
    pub fn expiry(&self, millis: i64) -> i64 {
        millis + self.ttl_millis
    }

    /// Whether changing from `self` to `other` could remove cells.
    pub fn is_shortened_by(&self, other: &Self) -> bool {
        other.ttl_millis < self.ttl_millis || other.max_cells < self.max_cells
    }

    /// Refuses a retention outside the limits.
    pub fn check(&self) -> Result<()> {
        if !(HOUR_MILLIS..=Self::MAX_TTL_MILLIS).contains(&self.ttl_millis) {
            return Err(Error::invalid("the retention must be between one hour and 100 years"));
        }
        if !Self::CELL_CAPS.contains(&self.max_cells) {
            let (least, most) = Self::CELL_CAPS.into_inner();
            return Err(Error::invalid(format!("the cell cap must be between {least} and {most}")));
        }
        Ok(())
    }
}
