//! Finds the period of each row of a row group.

use std::ops::Range;

use foldhash::HashMap;
use parquet::file::metadata::RowGroupMetaData;
use stats_core::time::HOUR;
use stats_core::{Result, Scalar, Unit};
use stats_lake::LiveRows;
use stats_lake::moment::Moment;
use stats_lake::parquet::{PerEntry, Source, deleted_in};

use crate::timeline::Timeline;

/// How many hours' places are remembered. They are more than the default retention has.
const REMEMBERED_HOURS: usize = 4096;

/// Tells each row's period from its own values.
pub(super) struct Placer<'a> {
    pub(super) timeline: &'a Timeline,
    pub(super) sources: Vec<Source>,
}

/// Where a row belongs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    /// It has no readable time, or no [`Placer`] was asked.
    Unplaced,
    Deleted,
    At(Moment),
}

/// The rows of one row group, sorted into a few places.
pub(crate) struct PlacedRows {
    /// Each with its number of rows, which may be 0.
    pub(crate) places: Vec<(Place, u64)>,
    /// For each row, the index of its place.
    pub(crate) of_row: Vec<u32>,
}

impl PlacedRows {
    pub(super) fn of(
        rows: &LiveRows,
        positions: Range<u64>,
        group: &RowGroupMetaData,
        placer: Option<&Placer>,
    ) -> Result<Self> {
        let count = positions.end - positions.start;
        let mut places = Places { all: vec![(Place::Unplaced, 0)], indexes: HashMap::default() };
        let mut of_row = vec![0; count as usize];
        if let Some(placer) = placer {
            placer.place(rows, positions.clone(), group, &mut places, &mut of_row)?;
        }
        deleted_in(&rows.deleted, positions).for_each(|row| of_row[row] = places.index(Place::Deleted));
        match &mut places.all[..] {
            [(_, rows)] => *rows = count,
            all => of_row.iter().for_each(|place| all[*place as usize].1 += 1),
        }
        Ok(Self { places: places.all, of_row })
    }
}

struct Places {
    all: Vec<(Place, u64)>,
    indexes: HashMap<Place, u32>,
}

impl Places {
    fn index(&mut self, place: Place) -> u32 {
        *self.indexes.entry(place).or_insert_with(|| {
            self.all.push((place, 0));
            self.all.len() as u32 - 1
        })
    }
}

impl Placer<'_> {
    fn place(
        &self,
        rows: &LiveRows,
        positions: Range<u64>,
        group: &RowGroupMetaData,
        places: &mut Places,
        of_row: &mut [u32],
    ) -> Result<()> {
        let Self { timeline, sources } = self;
        let mut place = |values: &[Scalar]| {
            timeline.place(values).map_or(0, |moment| places.index(Place::At(moment.at_least(timeline.grain))))
        };
        if sources.len() > 1 {
            let first = positions.start;
            let mut known = Vec::new();
            return rows.parquet.visit_rows(group, positions, sources, |position, values| {
                known.clear();
                known.extend(values.iter().map_while(|value| value.clone().map(Scalar::into_owned)));
                of_row[(position - first) as usize] = place(&known);
                Ok(())
            });
        }
        // The timestamps of one hour all have one place.
        let mut by_hour = vec![(i64::MIN, 0); REMEMBERED_HOURS];
        let mut place_one = |value: Option<&Scalar>| {
            let Some(value) = value else { return 0 };
            let hour = match value {
                Scalar::Integer(micros, Unit::Micros) => micros.div_euclid(1000 * HOUR),
                Scalar::Integer(nanos, Unit::Nanos) => nanos.div_euclid(1_000_000 * HOUR),
                _ => return place(std::slice::from_ref(value)),
            };
            let known = &mut by_hour[hour as usize % REMEMBERED_HOURS];
            if known.0 != hour {
                *known = (hour, place(std::slice::from_ref(value)));
            }
            known.1
        };
        let mut of_entry = PerEntry::default();
        rows.parquet.visit_columns(group, sources, |_, page| {
            let of_entry = of_entry.of(page, |entries| entries.map(&mut place_one));
            of_row[page.rows.clone()]
                .iter_mut()
                .zip(page.codes)
                .for_each(|(row, code)| *row = of_entry[*code as usize]);
        })
    }
}
