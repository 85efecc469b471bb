//! What judging one subject gives.

use super::progress::CheckProgress;
use crate::result::CheckResult;

#[derive(Default)]
pub(crate) struct Judgement {
    pub(crate) results: Vec<CheckResult>,
    pub(crate) progress: CheckProgress,
    /// The start of the newest period.
    pub(crate) newest: Option<i64>,
}
