//! Adds up the figures of a table's files by period, reading as little as it can.
//!
//! **Three steps.** [`metadata_step`] adds up what the table's manifests or log say about each file. It hands a file
//! whose figures are not complete to [`data_file`], which reads the file's footer and, if that is not enough either,
//! its columns. The scan's [`Depth`](crate::Depth) says how far to go.
//!
//! **Only what has changed.** Files are read and remembered in [`groups`]. A scan leaves a [`checkpoint`] with each
//! group's [`footprint`], which is the range of periods that its files touch. The next scan makes a [`selection`] of
//! the groups that it must read, and adds their figures to the stored ones where it can.
//!
//! [`run`] puts these together, and [`conclusion`] turns the sums into periods. [`contents`] then offers the same files
//! to whoever needs their rows.

mod advice;
mod causes;
mod checkpoint;
mod conclusion;
mod contents;
mod data_file;
mod footprint;
mod groups;
mod metadata_step;
mod outcome;
mod partition_signs;
mod pass;
mod placed_file;
mod placer;
mod plan;
mod run;
mod saved;
mod selection;
mod tally;
mod totals;

pub(crate) use contents::{Contents, LivePeriod, OpenFile};
pub(crate) use outcome::{FoundPeriod, Scan};
pub(crate) use placed_file::PlacedFile;
pub(crate) use placer::{Place, PlacedRows};
pub(crate) use run::scan;
