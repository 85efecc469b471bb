//! Counts the values of a file's live rows, by period.

use std::ops::Range;

use foldhash::HashMap;
use parquet::file::metadata::RowGroupMetaData;
use stats_core::{Result, Scalar};
use stats_lake::LiveRows;
use stats_lake::field::FieldKind;
use stats_lake::figures::Figures;
use stats_lake::moment::Moment;
use stats_lake::parquet::{BATCH_ROWS, ParquetFile, Source, deleted_in};

use crate::timeline::Timeline;

/// Marks a row that belongs to no tally.
const DELETED: u32 = u32::MAX;

/// The live rows of a file that fall into one period.
pub(super) struct Tally {
    /// `None` for rows without a time, and when no [`Placer`] was given.
    pub(super) moment: Option<Moment>,
    pub(super) rows: u64,
    pub(super) columns: Vec<Figures>,
}

/// Tells each row's period from its own values.
pub(super) struct Placer<'a> {
    pub(super) timeline: &'a Timeline,
    pub(super) sources: Vec<Source>,
}

/// Reads the columns that `sources` and `kinds` describe. Without a `placer` there is one tally.
pub(super) fn tally(
    LiveRows { parquet: file, deleted }: &LiveRows,
    sources: &[Source],
    kinds: &[FieldKind],
    placer: Option<&Placer>,
) -> Result<Vec<Tally>> {
    let new = |moment| Tally { moment, rows: 0, columns: vec![Figures::EMPTY; sources.len()] };
    let mut tallies = vec![new(None)];
    let mut by_start = HashMap::default();
    for (positions, group) in file.row_groups() {
        // For each row, the index of its tally.
        let mut targets = vec![0; (positions.end - positions.start) as usize];
        deleted_in(deleted, positions.clone()).for_each(|row| targets[row] = DELETED);
        if let Some(placer) = placer {
            place_rows(file, group, positions, placer, |row, moment| {
                if targets[row] != DELETED {
                    targets[row] = *by_start.entry((moment.millis, moment.grain)).or_insert_with(|| {
                        tallies.push(new(Some(moment)));
                        tallies.len() as u32 - 1
                    });
                }
            })?;
        }
        targets.iter().filter(|target| **target != DELETED).for_each(|target| tallies[*target as usize].rows += 1);
        file.visit_columns(group, sources, |column, mut cursor| {
            targets.chunks(BATCH_ROWS).try_for_each(|targets| {
                cursor.read(targets.len(), |row, value| {
                    if let Some(tally) = tallies.get_mut(targets[row] as usize) {
                        tally.columns[column].count(value, kinds[column], 1);
                    }
                })
            })
        })?;
    }
    Ok(tallies)
}

/// Calls `visit` with the index and the period of each row of a group that has a readable time.
pub(super) fn place_rows(
    file: &ParquetFile,
    group: &RowGroupMetaData,
    positions: Range<u64>,
    Placer { timeline, sources }: &Placer,
    mut visit: impl FnMut(usize, Moment),
) -> Result<()> {
    let mut known = Vec::new();
    let first = positions.start;
    file.visit_rows(group, positions, sources, |position, values| {
        known.clear();
        known.extend(values.iter().map_while(|value| value.clone().map(Scalar::into_owned)));
        if let Some(moment) = timeline.place(&known) {
            visit((position - first) as usize, moment.at_least(timeline.grain));
        }
        Ok(())
    })
}
