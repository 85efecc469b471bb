//! Reads the traits that are current.

use std::collections::{BTreeMap, BTreeSet};

use super::layout::{ROWS, TRAITS};
use super::reader::{ProfileIndex, unreadable};
use crate::error::Result;
use crate::formats::profiles::{COLUMN_TRAITS, ROW_TRAITS, RowTraits, TraitsById};

/// The small figures that come with a period's profiles.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PeriodTraits {
    /// Of the columns of single values, by field id.
    pub columns: TraitsById,
    /// Of the lists, the key and the slices.
    pub rows: RowTraits,
}

impl PeriodTraits {
    /// Adds the traits of the columns and lists of another period. Those of keys and slices are of one period alone.
    pub fn merge(&mut self, other: &Self) {
        for (id, traits) in &other.columns {
            self.columns.entry(*id).and_modify(|sum| sum.merge(traits)).or_insert_with(|| traits.clone());
        }
        other.rows.lists.iter().for_each(|(id, traits)| self.rows.lists.entry(*id).or_default().merge(traits));
        self.rows.key = None;
        self.rows.slicings.clear();
    }
}

impl ProfileIndex<'_> {
    /// The traits of those of its periods at `starts` that have any.
    pub async fn traits(&self, starts: &BTreeSet<i64>) -> Result<BTreeMap<i64, PeriodTraits>> {
        self.read_traits(starts).await.map_err(|error| unreadable(self.keys.table, &error))
    }

    async fn read_traits(&self, starts: &BTreeSet<i64>) -> Result<BTreeMap<i64, PeriodTraits>> {
        let periods: Vec<_> = self.periods.keys().copied().collect();
        let stretches =
            periods.chunk_by(|a, b| starts.contains(a) == starts.contains(b)).filter(|it| starts.contains(&it[0]));
        let requests = |stretch: &[i64]| {
            [TRAITS, ROWS].map(|metric| self.keys.get(metric).between(stretch[0], stretch[stretch.len() - 1]))
        };
        let responses = self.reader.store.multi_get(stretches.flat_map(requests).collect()).await;
        let mut all = BTreeMap::<_, PeriodTraits>::new();
        for (metric, response) in [TRAITS, ROWS].into_iter().cycle().zip(responses) {
            for cell in response.values? {
                let Some(Some(list)) = self.periods.get(&cell.millis) else { continue };
                if metric == TRAITS {
                    let (stamp, columns): (u64, _) = COLUMN_TRAITS.read(&cell.bytes)?;
                    if stamp == list.files_fingerprint {
                        all.entry(cell.millis).or_default().columns = columns;
                    }
                } else if list.row_recipe.is_some() {
                    let (stamp, rows): (u64, _) = ROW_TRAITS.read(&cell.bytes)?;
                    if stamp == list.files_fingerprint {
                        all.entry(cell.millis).or_default().rows = rows;
                    }
                }
            }
        }
        Ok(all)
    }
}
