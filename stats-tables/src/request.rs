//! Everything that a scan is told besides the table itself.

use std::ops::RangeInclusive;

use stats_core::Column;
use stats_lake::moment::Moment;

use crate::options::ScanOptions;

pub(crate) struct ScanRequest {
    pub(crate) options: ScanOptions,
    /// The period that all rows belong to, if the caller has named one.
    pub(crate) period: Option<Moment>,
    /// The period starts whose figures are wanted.
    pub(crate) window: RangeInclusive<i64>,
    /// What an earlier scan returned. Its periods within the window must still be stored as it left them.
    pub(crate) checkpoint: Option<Vec<u8>>,
    /// Whether an earlier scan gave the table as one snapshot.
    pub(crate) had_no_time_column: bool,
    /// The column that placed the rows in time in an earlier scan, under the name that it had then.
    pub(crate) last_time_column: Option<Column>,
}

impl ScanRequest {
    /// Asks for every period, without building on an earlier scan.
    pub(crate) fn of_everything(options: ScanOptions, period: Option<Moment>) -> Self {
        Self {
            options,
            period,
            window: i64::MIN..=i64::MAX,
            checkpoint: None,
            had_no_time_column: false,
            last_time_column: None,
        }
    }
}
