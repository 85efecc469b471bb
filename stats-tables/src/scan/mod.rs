//! The scanner that every table format feeds.
//!
//! A format offers its live files as a [`Listing`]. [`fold`] adds up what their metadata settles and hands the rest to
//! [`data_file`], which turns to a file's footer and then to its columns. [`checkpoint`] narrows a scan to what has
//! changed, and [`contents`] gives the same files to whoever needs their rows.

mod causes;
mod checkpoint;
mod conclusion;
mod contents;
mod data_file;
mod fold;
mod listing;
mod live_file;
mod plan;
mod tally;
mod totals;

use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};
use stats_core::{Column, Error, Period, Result, SchemaVersion, TableDescription};
use stats_lake::work::Abandoned;

pub(crate) use self::causes::Cause;
use self::checkpoint::Checkpoint;
pub(crate) use self::checkpoint::{Reach, Selection};
use self::conclusion::Conclusion;
pub(crate) use self::contents::{Contents, LivePeriod, OpenFile};
use self::fold::{Findings, Fold, Task};
pub(crate) use self::listing::{Entry, Group, Listing, Opened, Placement, Sink, Worker};
pub(crate) use self::live_file::{Deletes, LiveFile, StoredFile};
use self::plan::NO_PERIODS;
pub(crate) use self::plan::{Outline, Plan, Version};
use self::tally::{Placer, Tally, place_rows, tally};
use crate::{ScanOptions, ScanReport};

/// A table of any format, as it was when it was opened. Every method blocks.
pub(crate) trait TableFormat: Send + Sync {
    fn describe(&self, origin: String) -> Result<TableDescription>;

    fn scan(self: Arc<Self>, request: &ScanRequest, abandoned: &Abandoned) -> Result<Scan>;

    /// The schemas from the `recorded` one to the current one. A format that does not number its schemas has only the
    /// one that `scan` found, which the store compares with the one that it holds.
    fn schema_versions(&self, _recorded: Option<i32>, scan: &Scan) -> Result<Vec<SchemaVersion>> {
        Ok(vec![scan.contents.plan().schema_version()])
    }
}

pub(crate) struct ScanRequest {
    pub(crate) options: ScanOptions,
    /// The period starts whose figures are wanted.
    pub(crate) window: RangeInclusive<i64>,
    /// What an earlier scan returned, whose periods within the window are still at hand.
    pub(crate) checkpoint: Option<Vec<u8>>,
    /// Whether an earlier scan gave the table as one point.
    pub(crate) had_no_time_column: bool,
    /// The column that placed the rows in time in an earlier scan, under the name that it had then.
    pub(crate) last_time_column: Option<Column>,
}

pub(crate) struct Scan {
    pub(crate) columns: Vec<Column>,
    /// The figures found, oldest first, each with the start of the earlier period that it adds to, if any.
    pub(crate) periods: Vec<(Period, Option<i64>)>,
    /// The starts of the periods that are unchanged or outside the window.
    pub(crate) other_periods: Vec<i64>,
    pub(crate) checkpoint: Option<Vec<u8>>,
    pub(crate) report: ScanReport,
    pub(crate) contents: Contents,
}

/// Finds the figures of a listing's files, or of those that have changed since the request's checkpoint.
pub(crate) fn scan(listing: &Arc<impl Listing>, request: &ScanRequest, abandoned: &Abandoned) -> Result<Scan> {
    let plan = listing.plan();
    let usable = |previous: &Checkpoint| {
        previous.settings == plan.settings && (plan.timeline.is_some() || request.window.contains(&previous.hour))
    };
    if let Some(previous) = request.checkpoint.as_deref().and_then(Checkpoint::decode).filter(usable)
        && let Some(scan) = run(listing, Some(&previous), abandoned)?
    {
        return Ok(scan);
    }
    run(listing, None, abandoned)?.ok_or_else(|| Error::invalid("the table's periods could not be determined"))
}

/// `None` if the figures of `previous` turn out to be of no use.
fn run(listing: &Arc<impl Listing>, previous: Option<&Checkpoint>, abandoned: &Abandoned) -> Result<Option<Scan>> {
    let (plan, groups) = (listing.plan(), listing.groups());
    let mut selection = Selection { previous, ..Selection::default() };
    let mut removed = HashMap::with_capacity(previous.map_or(0, |previous| previous.groups.len()));
    removed.extend(previous.into_iter().flat_map(|previous| previous.groups.iter()));
    // For each group, what is known of it. Only the new ones have nothing yet.
    let mut reaches: Vec<_> = groups.iter().map(|group| removed.remove(&group.identity).cloned()).collect();
    removed.values().for_each(|reach| selection.invalidate(reach));
    let (deletes, delete_groups) = listing.read_deletes(&mut reaches, &mut selection, abandoned)?;

    let is_needed = |group: &usize| reaches[*group].as_ref().is_none_or(|reach| selection.needs(reach));
    let needed = (0..groups.len()).filter(|group| groups[*group].has_data).filter(is_needed);
    let tasks: Vec<_> = needed.map(|group| Task { group, is_new: reaches[group].is_none() }).collect();
    let fold = |selection: &Selection, window| {
        let (periods, findings) = Default::default();
        Fold { listing: &**listing, tasks: &tasks, selection, window, abandoned, periods, findings }.run(&deletes)
    };
    if let Some(previous) = previous.filter(|previous| previous.was_costly && !selection.dirty.is_empty()) {
        // Reading the metadata twice is cheaper than opening again the files of a period that has only grown.
        let (_, survey) = fold(&selection, NO_PERIODS)?;
        selection.grown = selection.dirty.iter().copied().filter(has_only_grown(previous, &survey)).collect();
    }
    let (sums, mut findings) = fold(&selection, plan.window.clone())?;
    let read = std::mem::take(&mut findings.reaches);
    tasks.iter().zip(read).for_each(|(task, reach)| reaches[task.group] = Some(reach));
    let reaches = reaches.into_iter().map(Option::unwrap_or_default).collect();
    Conclusion { listing, selection: &selection, reaches, findings, groups_read: tasks.len() + delete_groups }
        .draw(sums)
}

/// Tells whether a period still has all the files that it had, with the same deletes.
fn has_only_grown(previous: &Checkpoint, survey: &Findings) -> impl Fn(&i64) -> bool {
    let before = previous.groups.iter().map(|(_, reach)| reach);
    let are_complete = !before.chain(&survey.reaches).any(|reach| reach.has_unplaced_data);
    move |start| {
        are_complete && survey.fingerprints.get(start).is_some_and(|sum| sum.old == previous.periods[start].files)
    }
}
