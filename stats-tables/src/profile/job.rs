//! Profiles some columns in some periods, one row group after another.

use std::ops::Range;

use parquet::file::metadata::RowGroupMetaData;
use stats_core::{EncodedProfile, PeriodProfiles, Result, Scalar};
use stats_lake::parquet::{BATCH_ROWS, Source, deleted_in};
use stats_lake::work::Abandoned;
use stats_sketches::{Profile, ValueBatch};

use super::chunk::{self, Rows};
use super::plan::Column;
use super::values;
use crate::scan::{Contents, LiveFile, OpenFile};

/// The column chunks fetched together: from a disk, few enough to still be in the cache when their turn comes.
const LOCAL_FETCH_BYTES: u64 = 256 << 10;
/// Over a network, enough to hide a request's latency.
const REMOTE_FETCH_BYTES: u64 = 8 << 20;

pub(super) struct Job<'a> {
    /// The start and stamp of each, oldest first.
    pub(super) periods: &'a [(i64, u64)],
    pub(super) files: &'a [&'a LiveFile],
    pub(super) columns: &'a [Column],
}

impl Job<'_> {
    /// Leaves out the periods that a file which cannot be read may have rows in.
    pub(super) fn run(&self, contents: &Contents, abandoned: &Abandoned) -> Result<Vec<PeriodProfiles>> {
        let empty = |column: &Column| match column.frequent_values {
            true => Profile::new(column.kind).with_frequent_values(),
            false => Profile::new(column.kind),
        };
        let mut profiles: Vec<_> = self.columns.iter().map(|column| vec![empty(column); self.periods.len()]).collect();
        let fetch_bytes = if contents.is_remote() { REMOTE_FETCH_BYTES } else { LOCAL_FETCH_BYTES };
        let mut unreadable = Vec::new();
        for file in self.files {
            let read = contents.read(file, |open| {
                open.parquet.row_groups().try_for_each(|(positions, group)| {
                    let rows = self.rows(file, open, positions, group)?;
                    rows.map_or(Ok(()), |rows| {
                        self.read_group(open, group, &rows, &mut profiles, fetch_bytes, abandoned)
                    })
                })
            });
            unreadable.extend(read?.is_none().then(|| file.times()));
            contents.progress().advance();
        }

        let period = |&(start, stamp)| PeriodProfiles { start, stamp, profiles: Vec::new() };
        let mut periods: Vec<_> = self.periods.iter().map(period).collect();
        for (column, profiles) in self.columns.iter().zip(profiles) {
            for (period, profile) in periods.iter_mut().zip(profiles) {
                period.profiles.push(EncodedProfile::new(column.id, profile));
            }
        }
        periods.retain(|period| !unreadable.iter().any(|times| times.contains(&period.start)));
        Ok(periods)
    }

    /// Where the rows of a row group go. `None` if none is wanted.
    fn rows(
        &self,
        file: &LiveFile,
        open: &OpenFile,
        positions: Range<u64>,
        group: &RowGroupMetaData,
    ) -> Result<Option<Rows>> {
        let target = |start| self.periods.binary_search_by_key(&start, |period| period.0).ok().map(|at| at as u32);
        let count = (positions.end - positions.start) as usize;
        let targets: Vec<_> = match file.period().map(target) {
            None => open.row_periods(positions, group)?.into_iter().map(|start| target(start?)).collect(),
            Some(target) => {
                let mut deleted = deleted_in(&open.deleted, positions).peekable();
                if deleted.peek().is_none() {
                    return Ok(target.map(|target| Rows::All { target, count }));
                }
                let mut targets = vec![target; count];
                deleted.for_each(|row| targets[row] = None);
                targets
            }
        };
        Ok(match targets.iter().all(|target| *target == targets[0]) {
            true => targets[0].map(|target| Rows::All { target, count }),
            false => Some(Rows::Each(targets)),
        })
    }

    /// `profiles` has each column's, by period.
    fn read_group(
        &self,
        open: &OpenFile,
        group: &RowGroupMetaData,
        rows: &Rows,
        profiles: &mut [Vec<Profile>],
        fetch_bytes: u64,
        abandoned: &Abandoned,
    ) -> Result<()> {
        let (mut stored, mut bytes) = (Vec::new(), 0);
        for (index, column) in self.columns.iter().enumerate() {
            match &open.sources[column.field] {
                Source::Values { leaf, conversion } => {
                    stored.push((index, *leaf, *conversion));
                    bytes += group.column(*leaf).byte_range().1;
                }
                Source::Constant(None) => {}
                Source::Constant(Some(value)) => repeat(value, rows, |_| true, &mut profiles[index]),
                source @ Source::Presence { value, .. } => {
                    let present = presence(open, group, source, rows.count())?;
                    repeat(value, rows, |row| present[row], &mut profiles[index]);
                }
            }
            if bytes >= fetch_bytes || index + 1 == self.columns.len() {
                abandoned.check()?;
                let leaves: Vec<_> = stored.iter().map(|(_, leaf, _)| *leaf).collect();
                let (chunks, _held) = open.parquet.chunks(group, &leaves)?;
                for ((index, leaf, conversion), chunk) in stored.drain(..).zip(chunks) {
                    let pages = chunk.pages(group, leaf)?;
                    chunk::read(pages, group.column(leaf).column_descr(), conversion, rows, &mut profiles[index])?;
                }
                bytes = 0;
            }
        }
        Ok(())
    }
}

/// Adds a partition's value or a column's default once for each row that has it.
fn repeat(value: &Scalar, rows: &Rows, has_it: impl Fn(usize) -> bool, profiles: &mut [Profile]) {
    let mut counts = vec![0; profiles.len()];
    (0..rows.count()).filter(|row| has_it(*row)).filter_map(|row| rows.target(row)).for_each(|at| counts[at] += 1);
    for (profile, count) in profiles.iter_mut().zip(counts).filter(|(_, count)| *count > 0) {
        profile.add_counted(ValueBatch::Values(&[values::value(value)]), &[count]);
    }
}

/// For each row, whether the struct around a column that the file predates is there.
fn presence(open: &OpenFile, group: &RowGroupMetaData, source: &Source, rows: usize) -> Result<Vec<bool>> {
    let mut present = vec![false; rows];
    open.parquet.visit_columns(group, std::slice::from_ref(source), |_, mut cursor| {
        present.chunks_mut(BATCH_ROWS).try_for_each(|rows| cursor.read(rows.len(), |row, it| rows[row] = it.is_some()))
    })?;
    Ok(present)
}
