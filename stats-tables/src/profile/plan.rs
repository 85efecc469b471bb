//! Cuts what is lacking into jobs.

use std::collections::{BTreeMap, BTreeSet};

use stats_lake::field::Field;
use stats_sketches::ValueKind;

use super::job::Job;
use super::{ProfileOptions, values};
use crate::scan::LiveFile;

/// The profiles that one job builds at once, at up to 70 KB each.
const MAX_PROFILES: usize = 2048;
/// With several jobs for each thread, none idles for long at the end.
const JOBS_PER_THREAD: usize = 8;

/// A column that can have a profile.
#[derive(Clone, Copy, Debug)]
pub(super) struct Column {
    /// Its place among the table's fields.
    pub(super) field: usize,
    pub(super) id: i32,
    pub(super) kind: ValueKind,
    pub(super) frequent_values: bool,
}

impl Column {
    pub(super) fn all(fields: &[Field], options: &ProfileOptions) -> Vec<Self> {
        let column = |(index, field): (usize, &Field)| {
            let frequent_values = options.frequent_values.as_ref().is_some_and(|chosen| chosen.matches(&field.name));
            Some(Self { field: index, id: field.id, kind: values::kind(field.kind)?, frequent_values })
        };
        fields.iter().enumerate().filter_map(column).collect()
    }
}

/// The columns without a profile in one period.
pub(super) struct Lacking {
    pub(super) stamp: u64,
    pub(super) columns: Vec<Column>,
}

/// Periods that share files are read together, so that no column of a file is read twice. Most share none.
struct Group<'a> {
    /// The start and stamp of each, oldest first.
    periods: Vec<(i64, u64)>,
    files: Vec<&'a LiveFile>,
    columns: Vec<Column>,
}

pub(super) struct Plan<'a>(Vec<Group<'a>>);

impl<'a> Plan<'a> {
    pub(super) fn new(lacking: &BTreeMap<i64, Lacking>, files: &'a [LiveFile]) -> Self {
        let mut by_first_period = BTreeMap::<_, Vec<_>>::new();
        for file in files {
            if let Some((first, _)) = lacking.range(file.times()).next() {
                by_first_period.entry(*first).or_default().push(file);
            }
        }
        let (mut groups, mut reach, mut taken) = (Vec::<Group>::new(), None, BTreeSet::new());
        for (start, Lacking { stamp, columns }) in lacking {
            let mut group = groups.pop_if(|_| reach >= Some(*start)).unwrap_or_else(|| {
                taken.clear();
                Group { periods: Vec::new(), files: Vec::new(), columns: Vec::new() }
            });
            let files = by_first_period.remove(start).unwrap_or_default();
            reach = reach.max(files.iter().map(|file| *file.times().end()).max());
            group.periods.push((*start, *stamp));
            group.files.extend(files);
            group.columns.extend(columns.iter().filter(|column| taken.insert(column.field)));
            groups.push(group);
        }
        Self(groups)
    }

    /// The newest periods come first: they matter most if the run is cut short.
    pub(super) fn jobs(&self, threads: usize) -> Vec<Job<'_>> {
        let slices = (threads * JOBS_PER_THREAD).div_ceil(self.0.len().max(1));
        let mut jobs = Vec::new();
        for Group { periods, files, columns } in self.0.iter().rev() {
            let slices = slices.max((columns.len() * periods.len()).div_ceil(MAX_PROFILES));
            jobs.extend(columns.chunks(columns.len().div_ceil(slices)).map(|columns| Job { periods, files, columns }));
        }
        jobs
    }
}
