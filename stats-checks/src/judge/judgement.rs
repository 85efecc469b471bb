//! What a subject is judged with, and what that gives.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::memory::Memory;
use crate::result::CheckResult;

/// All that a verdict rests on besides the figures and the settings.
#[derive(Clone, Default)]
pub(crate) struct Circumstances {
    pub(crate) memory: Memory,
    pub(crate) now: i64,
    /// How far back from the newest period the figures reach.
    pub(crate) retention: i64,
    /// Whether this run has collected the table, so that its figures are known to be current.
    pub(crate) is_just_collected: bool,
    /// Judges only the periods that touch this span, in place of all that is new.
    pub(crate) only: Option<RangeInclusive<i64>>,
}

#[derive(Debug, Default)]
pub(crate) struct Judgement {
    pub(crate) results: Vec<CheckResult>,
    /// The start of the newest period.
    pub(crate) newest: Option<i64>,
    /// The starts of the periods that have had a problem, and have not been repaired.
    pub(crate) bad_periods: BTreeSet<i64>,
}
