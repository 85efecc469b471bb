//! Follows each slice of a table from period to period.

use std::sync::Arc;

use indexmap::IndexMap;
use stats_core::{Column, PeriodTraits, TableStats};
use stats_sketches::traits::Slicing;

use crate::profiles::readings::SliceAt;

/// One value of a slicing column.
pub(super) struct SliceSeries<'a> {
    pub(super) by: &'a Column,
    /// Such as `country=NO`.
    pub(super) name: Arc<str>,
    /// One for each period, if that was sliced by the column.
    pub(super) periods: Vec<Option<SliceAt<'a>>>,
}

/// Every slice that any of some periods has. The largest of the newest period come first.
pub(super) fn slices_of<'a>(stats: &'a TableStats, traits: &[Option<&'a PeriodTraits>]) -> Vec<SliceSeries<'a>> {
    let mut all = IndexMap::<_, _, foldhash::fast::RandomState>::default();
    for (at, period) in traits.iter().enumerate().rev() {
        for slicing in period.iter().flat_map(|period| &period.rows.slicings) {
            let Some(by) = stats.column_of_id(slicing.by) else { continue };
            for slice in &slicing.slices {
                let absent =
                    || SliceSeries { by, name: slice.name(&by.name).into(), periods: without_slice(traits, by) };
                let series = all.entry((by.id, &slice.value)).or_insert_with(absent);
                series.periods[at] = Some(SliceAt { slicing, slice: Some(slice) });
            }
        }
    }
    all.into_values().collect()
}

fn without_slice<'a>(traits: &[Option<&'a PeriodTraits>], by: &Column) -> Vec<Option<SliceAt<'a>>> {
    let slicing = |period: &Option<&'a PeriodTraits>| -> Option<&'a Slicing> {
        (*period)?.rows.slicings.iter().find(|it| it.by == by.id)
    };
    traits.iter().map(|period| Some(SliceAt { slicing: slicing(period)?, slice: None })).collect()
}
