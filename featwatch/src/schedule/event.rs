//! What a run tells its caller while it is under way.

use stats_checks::{Report, SubjectReport};
use stats_core::Result;
use stats_tables::Collection;

/// Something that has just happened in a run.
#[derive(Clone, Copy, Debug)]
pub enum RunEvent<'a> {
    /// A table was collected.
    Collected(&'a Collection),
    /// A stream's sources were ingested. These are a summary of each, and what there is to know about its files.
    Ingested(&'a [String]),
    /// A table or stream was checked, and its alerts were sent.
    Checked(&'a SubjectReport),
    /// A run of [`Service::run_every`](crate::Service::run_every) is over.
    Ended(&'a Result<Report>),
}

pub(super) type Observer<'a> = &'a (dyn Fn(RunEvent<'_>) + Sync);
