//! The slices of a table's newest period, as `show` gives them.

use std::collections::BTreeMap;

use serde::Serialize;
use stats_core::{PeriodTraits, TableStats};
use stats_sketches::traits::{Slice, Slicing};

/// The slices of one column in one period.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ShownSlices {
    /// The column whose values make the slices.
    pub by: String,
    /// The start of the period.
    pub ts: i64,
    /// Largest first.
    pub slices: Vec<ShownSlice>,
    /// The rows of all smaller slices.
    pub pooled_rows: u64,
}

/// The rows that have one value.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ShownSlice {
    /// That value as text, unless it is null.
    pub value: Option<String>,
    /// How many rows have it.
    pub rows: u64,
    /// Each column's number of nulls, if it is known.
    pub nulls: BTreeMap<String, Option<u64>>,
    /// The mean of each column whose numbers were read.
    pub means: BTreeMap<String, f32>,
}

impl ShownSlices {
    /// With the figures of the columns that `stats` has.
    pub(super) fn all(stats: &TableStats, ts: i64, traits: &PeriodTraits) -> Vec<Self> {
        let names: BTreeMap<_, _> = stats.columns.iter().map(|column| (column.id, &column.name)).collect();
        let shown = |Slicing { by, columns: ids, slices, pooled_rows }: &Slicing| {
            let slice = |Slice { value, rows, columns }: &Slice| {
                let named =
                    || ids.iter().zip(columns).filter_map(|(id, figures)| Some(((*names.get(id)?).clone(), figures)));
                let means = named()
                    .filter_map(|(name, it)| Some((name, it.numbers?.mean)))
                    .filter(|(_, mean)| mean.is_finite());
                let nulls = named().map(|(name, figures)| (name, figures.nulls)).collect();
                ShownSlice { value: value.clone(), rows: *rows, nulls, means: means.collect() }
            };
            let by = stats.column_of_id(*by)?.name.clone();
            Some(Self { by, ts, slices: slices.iter().map(slice).collect(), pooled_rows: *pooled_rows })
        };
        traits.rows.slicings.iter().filter_map(shown).collect()
    }
}
