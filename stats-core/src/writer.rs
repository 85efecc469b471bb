//! Brings the store in line with a table, writing only what differs.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::RangeInclusive;

use kvstore_api::{Bytes, DeleteRequest, KVStore, KVStoreExt, MAX_VALUE_BYTES, PutOutcome, PutRequest};
use serde::{Deserialize, Serialize};

use crate::cells::{Cells, Note, Positions, Stored};
use crate::error::{Error, Result, all_succeeded};
use crate::keys::{Keys, Metric};
use crate::{
    Column, Envelope, Grain, Hint, Period, SchemaVersion, TableDescription, TableRecord, decode_schema, encode_schema,
    profiles,
};

const PROGRESS: Envelope = Envelope::binary("progress", 1);
/// How often the record may change under one writer before it gives up.
const SWAP_ATTEMPTS: usize = 10;

/// A table as it now is.
#[derive(Clone, Debug)]
pub struct Update {
    /// The monitored columns.
    pub columns: Vec<Column>,
    /// The table's schemas, oldest first, ending with the current one.
    pub schemas: Vec<SchemaVersion>,
    /// The snapshot that was read.
    pub snapshot_id: Option<i64>,
    /// The column that placed the rows in time.
    pub time_column: Option<String>,
    /// The grain of every period.
    pub grain: Grain,
    /// The periods whose figures were computed.
    pub periods: Vec<Period>,
    /// The starts of the table's other periods: those unchanged since [`Writer::checkpoint`], and those outside
    /// [`Writer::window`].
    pub other_periods: Vec<i64>,
    /// What the next [`Writer::checkpoint`] gives back.
    pub checkpoint: Option<Vec<u8>>,
}

/// What a [`Writer`] did, by period start.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct WriteReport {
    /// New or changed.
    pub written: Vec<i64>,
    /// How many were already stored as they are.
    pub unchanged: usize,
    /// No longer in the table, and now marked as dropped.
    pub dropped: Vec<i64>,
    /// Deleted, because periods of another grain have taken their place.
    pub regrained: Vec<i64>,
    /// Not stored, being older than the store's retention or than 1970.
    pub too_old: Vec<i64>,
    /// Not stored, being more than 31 days ahead.
    pub too_far_ahead: Vec<i64>,
    /// If another table had this name, the [`Query::replaced`](crate::Query::replaced) that now reads it.
    pub replaced: Option<usize>,
}

/// A checkpoint, and the stored cells that it relies on.
#[derive(Serialize, Deserialize)]
struct Progress {
    /// For each period of the table, the fingerprint of its cells if they were stored.
    periods: Vec<(i64, Option<u64>)>,
    checkpoint: Vec<u8>,
}

/// One update of one table. Nothing is written before [`Self::commit`].
pub struct Writer<'a> {
    store: &'a dyn KVStore,
    keys: Keys<'a>,
    table: TableDescription,
    stored: Stored,
    record: Option<TableRecord>,
    /// Whether what is stored belongs to another table.
    replacing: bool,
    window: RangeInclusive<i64>,
}

impl<'a> Writer<'a> {
    /// Reads what is stored under `name`. If that belongs to another table, it is refused unless `replace` is set or
    /// `table` was recreated in that table's place.
    pub async fn open(store: &'a dyn KVStore, name: &'a str, table: TableDescription, replace: bool) -> Result<Self> {
        if name.trim().is_empty() {
            return Err(Error::invalid("the table's name is empty"));
        }
        let keys = Keys::of(name);
        let metrics =
            [Metric::Record, Metric::Schema, Metric::Progress, Metric::NullCounts, Metric::Note, Metric::Ranges];
        let requests = metrics.iter().map(|metric| Stored::request(keys, *metric, None, None)).collect();
        let stored = Stored::gather(&metrics, store.multi_get(requests).await.into_iter())?;
        let record = stored.record.as_deref().map(TableRecord::decode).transpose();
        let record = record.map_err(|error| error.context(keys.name(Metric::Record)))?;
        // A damaged mapping says nothing about whose the cells are, and is about to be rewritten.
        let mapping = stored.schema.as_deref().and_then(|json| decode_schema(json).ok()).unwrap_or_default();
        let replacing = !table.owns(record.as_ref(), &mapping);
        let holder = record.as_ref().map(|record| record.origin.as_str());
        if replacing && !replace && holder != Some(&table.origin) {
            return Err(Error::invalid(format!(
                "the name {name} belongs to another table ({})",
                holder.unwrap_or("its field ids have other names"),
            ))
            .with_hint(Hint::RenameOrReplace));
        }
        let window = store.retention().await?.window(store.now_millis());
        Ok(Self { store, keys, table, stored, record, replacing, window })
    }

    /// The period starts that the store can keep.
    pub fn window(&self) -> RangeInclusive<i64> {
        self.window.clone()
    }

    /// What is recorded about this same table.
    pub fn record(&self) -> Option<&TableRecord> {
        self.record.as_ref().filter(|_| !self.replacing)
    }

    /// The last update's checkpoint, provided that each of its periods within the window is still stored as it was
    /// written.
    pub fn checkpoint(&self) -> Option<Vec<u8>> {
        self.record()?;
        let progress: Progress = PROGRESS.read(self.stored.progress.as_ref()?).ok()?;
        let intact = |(start, claim): &(i64, Option<u64>)| {
            !self.window.contains(start)
                || claim.is_some() && *claim == self.stored.periods.get(start).map(Cells::fingerprint)
        };
        progress.periods.iter().all(intact).then_some(progress.checkpoint)
    }

    /// A period as it is stored, with its ranges, to add new rows to.
    pub fn stored_period(&self, start: i64, columns: &[Column]) -> Result<Period> {
        let cells = self.stored.periods.get(&start).cloned().unwrap_or_default();
        let period = cells.decode(start, Grain::Hour, &Positions::of(columns))?;
        period.ok_or_else(|| Error::corrupt(format!("the period {} is not stored", Grain::Hour.label(start))))
    }

    /// Stores the update. If it is interrupted, the next one finishes the work.
    pub async fn commit(mut self, update: Update) -> Result<WriteReport> {
        let mut report = WriteReport::default();
        let mut wanted = self.wanted_cells(&update, &mut report)?;
        if self.replacing {
            report.replaced = Some(self.set_aside().await?);
        }
        self.update_record(&update).await?;
        let schema = Bytes::from(encode_schema(&update.columns)?);
        if self.stored.schema.as_ref() != Some(&schema) {
            self.store.put(self.keys.put(Metric::Schema, schema)).await?;
        }
        self.retire_periods(&update, &mut report).await?;
        self.write_cells(&mut wanted, &mut report).await?;
        self.withdraw_if_replaced(&report.written).await?;

        let stored = wanted.iter().map(|(start, cells)| (*start, Some(cells.fingerprint())));
        let unstored = report.too_old.iter().chain(&report.too_far_ahead).map(|start| (*start, None));
        let mut periods: Vec<_> = stored.chain(unstored).collect();
        periods.sort_unstable();
        self.save_progress(update.checkpoint.map(|checkpoint| Progress { periods, checkpoint })).await?;
        Ok(report)
    }

    /// The cells that the table's periods should have, leaving out and reporting those outside the window.
    fn wanted_cells(&self, update: &Update, report: &mut WriteReport) -> Result<BTreeMap<i64, Cells>> {
        let note = Some(Note { grain: update.grain, dropped: false }.encode()?);
        let computed = update.periods.iter().map(|period| (period.start, Some(period)));
        let all: BTreeMap<_, _> = update.other_periods.iter().map(|start| (*start, None)).chain(computed).collect();
        let mut wanted = BTreeMap::new();
        for (start, period) in all {
            if start < *self.window.start() {
                report.too_old.push(start);
            } else if start > *self.window.end() {
                report.too_far_ahead.push(start);
            } else {
                let cells = match (period, self.stored.periods.get(&start)) {
                    (Some(period), _) => Cells::encode(period, &update.columns)?,
                    (None, Some(cells)) if !self.replacing => cells.clone(),
                    _ => return Err(Error::invalid(format!("no figures for {}", update.grain.label(start)))),
                };
                wanted.insert(start, Cells { note: note.clone(), ..cells });
            }
        }
        Ok(wanted)
    }

    /// Moves another table's statistics to metrics of their own, before its field ids get new names. Its profiles go.
    async fn set_aside(&mut self) -> Result<usize> {
        let number = self.record.as_ref().map_or(0, |record| record.replaced.len()) + 1;
        let archive = Keys { replaced: Some(number), ..self.keys };
        let plain = [(Metric::Schema, &self.stored.schema), (Metric::Record, &self.stored.record)];
        let mut puts: Vec<_> =
            plain.into_iter().filter_map(|(metric, value)| Some(archive.put(metric, value.clone()?))).collect();
        for (start, cells) in std::mem::take(&mut self.stored.periods) {
            let cells = cells.by_metric().into_iter();
            puts.extend(cells.filter_map(|(metric, cell)| Some(archive.put(metric, cell?.clone()).at(start))));
        }
        self.put_all(puts).await?;
        profiles::delete_all(self.store, self.keys).await?;
        let moved = [Metric::Progress, Metric::NullCounts, Metric::Note, Metric::Ranges];
        self.delete_all(moved.map(|metric| self.keys.delete(metric)).into()).await?;
        self.stored.progress = None;
        Ok(number)
    }

    async fn update_record(&mut self, update: &Update) -> Result<()> {
        for _ in 0..SWAP_ATTEMPTS {
            let mut record = self.record.clone().unwrap_or_default();
            if self.replacing {
                record.replaced.push(self.store.now_millis());
                record = TableRecord { replaced: record.replaced, ..TableRecord::default() };
            }
            record.advance(&update.schemas);
            let record = TableRecord {
                uuid: self.table.uuid.clone(),
                origin: self.table.origin.clone(),
                snapshot_id: update.snapshot_id,
                time_column: update.time_column.clone(),
                ..record
            };
            if self.record.as_ref() == Some(&record) {
                return Ok(());
            }
            let swap = self.keys.swap(Metric::Record, self.stored.record.clone(), record.encode()?.into());
            if self.store.compare_and_swap(swap).await? {
                return Ok(());
            }
            if !self.reload_record().await? {
                return Err(self.taken_over());
            }
            self.replacing = false;
        }
        Err(Error::unavailable(format!("other collections of {} keep getting ahead of this one", self.keys.table)))
    }

    /// Reads the record again, and says whether the name is still this table's.
    async fn reload_record(&mut self) -> Result<bool> {
        self.stored.record = self.store.get(self.keys.get(Metric::Record)).await?.pop().map(|value| value.bytes);
        self.record = self.stored.record.as_deref().map(TableRecord::decode).transpose()?;
        Ok(self.table.owns(self.record.as_ref(), &[]))
    }

    /// Marks stored periods that have left the table, and deletes those that another grain now covers.
    async fn retire_periods(&self, update: &Update, report: &mut WriteReport) -> Result<()> {
        let live: BTreeSet<_> =
            update.periods.iter().map(|period| &period.start).chain(&update.other_periods).collect();
        let implied = Note { grain: self.stored.implied_grain(), dropped: false };
        let mut puts = Vec::new();
        for (start, cells) in self.stored.periods.iter().filter(|(start, _)| !live.contains(start)) {
            let note = cells.decode_note().ok().flatten().unwrap_or(implied);
            let overlapping = || live.range::<i64, _>(update.grain.floor(*start)..note.grain.next(*start));
            let has_left = match (update.grain, note.grain) {
                // Only a rollback takes a table back to an earlier snapshot.
                (Grain::Snapshot, Grain::Snapshot) => live.last().is_some_and(|current| *current < start),
                (Grain::Snapshot, _) | (_, Grain::Snapshot) => false,
                _ => overlapping().next().is_none(),
            };
            if update.grain != Grain::Snapshot && overlapping().any(|start| self.window.contains(start)) {
                report.regrained.push(*start);
            } else if has_left && !note.dropped {
                puts.push(self.keys.put(Metric::Note, Note { dropped: true, ..note }.encode()?).at(*start));
                report.dropped.push(*start);
            }
        }
        self.delete_periods(&report.regrained).await?;
        self.put_all(puts).await.map(drop)
    }

    async fn write_cells(&self, wanted: &mut BTreeMap<i64, Cells>, report: &mut WriteReport) -> Result<()> {
        let (mut puts, absent) = (Vec::new(), Cells::default());
        for (start, cells) in &*wanted {
            let held = self.stored.periods.get(start).unwrap_or(&absent).by_metric();
            let differing = cells.by_metric().into_iter().filter(|cell| !held.contains(cell));
            puts.extend(differing.filter_map(|(metric, cell)| Some(self.keys.put(metric, cell?.clone()).at(*start))));
        }
        let starts: Vec<_> = puts.iter().filter_map(|put| put.ts_millis).collect();
        for (start, outcome) in starts.iter().zip(self.put_all(puts).await?) {
            // It passed the retention while the table was being read.
            if outcome == PutOutcome::Expired && wanted.remove(start).is_some() {
                report.too_old.push(*start);
            }
        }
        report.written = starts.into_iter().filter(|start| wanted.contains_key(start)).collect();
        report.written.dedup();
        report.unchanged = wanted.len() - report.written.len();
        Ok(())
    }

    /// If another table took the name meanwhile, its field ids must not be read from the cells just written.
    async fn withdraw_if_replaced(&mut self, written: &[i64]) -> Result<()> {
        if written.is_empty() || self.reload_record().await? {
            return Ok(());
        }
        self.delete_periods(written).await?;
        Err(self.taken_over())
    }

    async fn save_progress(&self, progress: Option<Progress>) -> Result<()> {
        let progress = progress.map(|progress| PROGRESS.seal(&progress));
        match progress.filter(|bytes| bytes.len() <= MAX_VALUE_BYTES) {
            progress if progress == self.stored.progress => Ok(()),
            // Racing writers need no swap: whichever value stays is checked against the cells before it is used.
            Some(progress) => self.put_all(vec![self.keys.put(Metric::Progress, progress)]).await.map(drop),
            None => self.delete_all(vec![self.keys.delete(Metric::Progress)]).await,
        }
    }

    async fn delete_periods(&self, starts: &[i64]) -> Result<()> {
        let cell = |metric| starts.iter().map(move |start| self.keys.delete(metric).between(*start, *start));
        self.delete_all([Metric::NullCounts, Metric::Note, Metric::Ranges].into_iter().flat_map(cell).collect()).await
    }

    async fn put_all(&self, puts: Vec<PutRequest>) -> Result<Vec<PutOutcome>> {
        if puts.is_empty() { Ok(Vec::new()) } else { all_succeeded(self.store.multi_put(puts).await) }
    }

    async fn delete_all(&self, deletes: Vec<DeleteRequest>) -> Result<()> {
        if deletes.is_empty() { Ok(()) } else { all_succeeded(self.store.multi_delete(deletes).await).map(drop) }
    }

    fn taken_over(&self) -> Error {
        Error::invalid(format!("another table took the name {} while this one was being collected", self.keys.table))
    }
}

impl fmt::Debug for Writer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").field("table", &self.keys.table).finish_non_exhaustive()
    }
}
