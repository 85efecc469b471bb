//! Data that a table does not show yet, and the periods in which that differs from what it shows.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;

use kvstore_api::KVStore;
use stats_core::{Column, Error, Grain, RecordEditor, Result, SchemaVersion, Update, Writer};
use stats_lake::moment::Moment;
use stats_lake::work::detached;
use stats_lake::{Revision, partition_values};

use crate::collect::CollectOptions;
use crate::collection::Collection;
use crate::given_period::live_stored_periods;
use crate::table::Table;

/// Where the data is that waits to be published.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unpublished {
    /// In a branch or a version of the table itself.
    Revision(Revision),
    /// In a folder of Parquet files, which replace the periods that they have rows in.
    Folder {
        /// A path or URL.
        location: String,
        /// A time within the one period that all its rows belong to, if they do not tell that themselves.
        at: Option<i64>,
    },
}

/// How unpublished data differs from the table.
#[derive(Debug)]
pub struct Difference {
    /// The data, to explain a failure by.
    pub table: Table,
    /// What was read of it.
    pub collection: Collection,
    /// The times of the periods that it adds, changes or removes. Neighbours that are still there share one span.
    pub spans: Vec<RangeInclusive<i64>>,
    /// The columns that it drops, renames or retypes, as they were before.
    pub changed_columns: Vec<Column>,
}

impl Table {
    /// Makes `store` hold what it would once the data was published, so it should be an
    /// [`Overlay`](kvstore_api::Overlay). Only the periods that differ from the stored ones are read.
    pub async fn collect_unpublished(
        &self,
        data: &Unpublished,
        store: &dyn KVStore,
        options: &CollectOptions,
    ) -> Result<Difference> {
        let (table, base) = match data.clone() {
            Unpublished::Revision(revision) => {
                let published = self.data.clone();
                let (data, base) = detached(move |_| published.revision(&revision)).await?;
                (data, base.map(|data| Self { data, ..self.clone() }))
            }
            Unpublished::Folder { location, .. } => (self.data.staged(&location).await?, Some(self.clone())),
        };
        let mut table = Self { data: table, ..self.clone() };
        let mut before = BTreeMap::new();
        let mut changed_columns = Vec::new();
        if let Some(base) = base {
            let (collection, periods) = base.collect_periods(store, options).await?;
            before.extend(periods.iter().map(|period| (period.start, period.fingerprint)));
            changed_columns = stored_columns(store, &collection.name).await?;
            if let Unpublished::Folder { location, at } = data {
                let grain = collection.scan.grain;
                let at = at.or_else(|| time_in_path(location, collection.scan.time_column.as_deref()?));
                table.period = at.map(|at| Moment { millis: grain.floor(at), grain });
                table.published = Some(self.data.clone());
                before.clear();
            }
        }
        let (collection, after) = table.collect_periods(store, options).await?;
        let after = after.iter().map(|period| (period.start, period.fingerprint)).collect();
        if before == after {
            return Err(Error::invalid(format!(
                "the data differs from {} in no period that the store keeps",
                self.name()
            )));
        }
        let spans = differing_spans(&before, &after, collection.scan.grain);
        let kept: HashMap<_, _> =
            stored_columns(store, &collection.name).await?.into_iter().map(|it| (it.id, it)).collect();
        changed_columns.retain(|column| kept.get(&column.id) != Some(column));
        Ok(Difference { table, collection, spans, changed_columns })
    }
}

async fn stored_columns(store: &dyn KVStore, table: &str) -> Result<Vec<Column>> {
    Ok(RecordEditor::open(store, table).await?.record().map(|record| record.schema.clone()).unwrap_or_default())
}

/// The time in a path such as `staging/ds=2025-08-01`.
fn time_in_path(location: &str, time_column: &str) -> Option<i64> {
    let (_, value) = partition_values(location).find(|(key, _)| key.eq_ignore_ascii_case(time_column))?;
    Some(Moment::parse(&value?)?.millis)
}

/// Both maps have the fingerprint of each period. A few of the oldest periods may go, as old data expires.
fn differing_spans(before: &BTreeMap<i64, u64>, after: &BTreeMap<i64, u64>, grain: Grain) -> Vec<RangeInclusive<i64>> {
    let span = |first: i64, last: i64| first..=grain.next(last) - 1;
    let periods: Vec<_> = after.iter().map(|(start, files)| (*start, before.get(start) != Some(files))).collect();
    let runs = periods.chunk_by(|a, b| a.1 == b.1 && grain.next(a.0) == b.0).filter(|run| run[0].1);
    let mut spans: Vec<_> = runs.map(|run| span(run[0].0, run[run.len() - 1].0)).collect();

    let expired = after.keys().next().map_or(0, |oldest| before.range(..oldest).count());
    let skipped = if expired <= after.len() { expired } else { 0 };
    let removed = before.keys().skip(skipped).filter(|start| grain != Grain::Snapshot && !after.contains_key(start));
    spans.extend(removed.map(|start| span(*start, *start)));
    spans
}

/// Fits the `update` of staged files into the table that `writer` holds: its schema and its other periods stay.
pub(crate) fn fit_staged(update: &mut Update, writer: &Writer) -> Result<()> {
    let Some(record) = writer.record() else { return Ok(()) };
    update.time_column.clone_from(&record.time_column);
    update.schemas =
        vec![SchemaVersion { id: record.schema_id.unwrap_or(0), since: 0, columns: record.schema.clone() }];
    for stored in live_stored_periods(writer) {
        if stored.grain != update.grain {
            let grains = format!("by the {}, and the table is by the {}", update.grain, stored.grain);
            return Err(Error::invalid(format!("the staged rows are placed in time {grains}")));
        }
        if stored.grain != Grain::Snapshot && update.periods.iter().all(|period| period.start != stored.start) {
            update.other_periods.push(stored.start);
        }
    }
    Ok(())
}
