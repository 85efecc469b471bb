//! Cuts the profiles that are missing into jobs.

use std::collections::{BTreeMap, BTreeSet};

use super::column::ProfiledColumn;
use super::job::{JobPeriod, ProfileJob};
use crate::scan::PlacedFile;

/// The profiles that one job builds at once. Each takes up to 70 KB.
const MAX_PROFILES: usize = 2048;
/// With several jobs for each thread, no thread idles for long at the end.
const JOBS_PER_THREAD: usize = 8;

/// The columns that have no profile in one period.
pub(super) struct MissingProfiles {
    /// Identifies the period's files.
    pub(super) fingerprint: u64,
    pub(super) columns: Vec<ProfiledColumn>,
    pub(super) lacks_row_traits: bool,
}

/// Periods that share files. They are read together, so that no column of a file is read twice. Most periods share no
/// file, and are a group of their own.
#[derive(Default)]
struct PeriodGroup<'a> {
    /// Oldest first.
    periods: Vec<JobPeriod>,
    files: Vec<&'a PlacedFile>,
    columns: Vec<ProfiledColumn>,
    lacks_row_traits: bool,
}

pub(super) struct ProfilePlan<'a>(Vec<PeriodGroup<'a>>);

impl<'a> ProfilePlan<'a> {
    /// `missing` is by the start of the period.
    pub(super) fn new(missing: &BTreeMap<i64, MissingProfiles>, files: &'a [PlacedFile]) -> Self {
        let mut by_first_period = BTreeMap::<_, Vec<_>>::new();
        for file in files {
            if let Some((first, _)) = missing.range(file.times()).next() {
                by_first_period.entry(*first).or_default().push(file);
            }
        }
        let mut groups = Vec::new();
        // The last period that any file so far may have rows in. The periods up to it join the current group.
        let mut last_shared = None;
        let mut fields_in_group = BTreeSet::new();
        for (start, MissingProfiles { fingerprint, columns, lacks_row_traits }) in missing {
            let mut group = groups.pop_if(|_| last_shared >= Some(*start)).unwrap_or_else(|| {
                fields_in_group.clear();
                PeriodGroup::default()
            });
            let files = by_first_period.remove(start).unwrap_or_default();
            last_shared = last_shared.max(files.iter().map(|file| *file.times().end()).max());
            group.periods.push(JobPeriod { start: *start, fingerprint: *fingerprint });
            group.files.extend(files);
            group.columns.extend(columns.iter().filter(|column| fields_in_group.insert(column.field)));
            group.lacks_row_traits |= lacks_row_traits;
            groups.push(group);
        }
        Self(groups)
    }

    /// Cuts each group's columns into jobs. The newest periods come first, as they matter most if the run is cut short.
    pub(super) fn jobs(&self, threads: usize) -> Vec<ProfileJob<'_>> {
        let least_per_group = (threads * JOBS_PER_THREAD).div_ceil(self.0.len().max(1));
        let mut jobs = Vec::new();
        for PeriodGroup { periods, files, columns, lacks_row_traits } in self.0.iter().rev() {
            // Each job of several periods must place every row again, so they are fewer.
            let least = if periods.len() > 1 { least_per_group.div_ceil(2) } else { least_per_group };
            let count = least.max((columns.len() * periods.len()).div_ceil(MAX_PROFILES));
            let job = |columns| ProfileJob { periods, files, columns };
            jobs.extend(lacks_row_traits.then(|| job(&[])));
            jobs.extend(columns.chunks(columns.len().div_ceil(count).max(1)).map(job));
        }
        jobs
    }
}
