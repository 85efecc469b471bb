//! One run of the checks: read, judge, record, tell.

mod batch;
mod checker;
mod subjects;

pub use checker::{CheckRun, Checker};
pub use subjects::{no_such_subject, subjects, subjects_named};
