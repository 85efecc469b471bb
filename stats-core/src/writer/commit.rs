//! One update of one table, step by step.

use std::collections::HashSet;
use std::fmt;
use std::ops::RangeInclusive;

use kvstore_api::{Bytes, KVStore, KVStoreExt};

use super::history;
use super::periods::StoredPeriods;
use super::table_record::RecordEditor;
use super::update::{Update, WriteReport};
use crate::cells::{Cells, Positions, Stored};
use crate::envelope::unless_damaged;
use crate::error::{Error, Result};
use crate::formats::progress::{PROGRESS, SavedProgress};
use crate::formats::table::{StoredTable, Switch};
use crate::grain::Grain;
use crate::hint::Hint;
use crate::keys::{Keys, Metric};
use crate::model::Period;
use crate::record::{PartitionSigns, SetAside, SetAsideCause, TableDescription, TableRecord, main_time_column};
use crate::schema::{Column, decode_schema, encode_schema};
use crate::settings::TableSettings;

const METRICS: [Metric; 6] =
    [Metric::Record, Metric::Schema, Metric::Progress, Metric::NullCounts, Metric::Note, Metric::Ranges];

/// One update of one table. Nothing of it is written before [`Self::commit`].
pub struct Writer<'a> {
    store: &'a dyn KVStore,
    keys: Keys<'a>,
    table: TableDescription,
    editor: RecordEditor<'a>,
    periods: StoredPeriods<'a>,
    progress: Option<SavedProgress>,
    /// Whether what is stored belongs to another table.
    replacing: bool,
    /// How many histories were set aside before the table had a record.
    unrecorded_histories: usize,
    mentioned: TableSettings,
    partitions: PartitionSigns,
}

impl<'a> Writer<'a> {
    /// Reads what is stored under `name`. If that belongs to another table, it is refused unless `replace` is set or
    /// `table` was recreated in that table's place. It is also refused if a newer release wrote any of it.
    pub async fn open(store: &'a dyn KVStore, name: &'a str, table: TableDescription, replace: bool) -> Result<Self> {
        if name.trim().is_empty() {
            return Err(Error::invalid("the table's name is empty"));
        }
        let keys = Keys::of(name);
        let mut stored = Stored::read(store, keys, &METRICS).await?;
        let mut editor = RecordEditor::decode(store, keys, stored.record.clone()).await?;
        if finish_switch(store, keys, &mut editor).await? {
            stored = Stored::read(store, keys, &METRICS).await?;
        }
        let in_table = |error: Error| error.context(name);
        stored.periods.values().try_for_each(Cells::refuse_newer).map_err(in_table)?;
        let progress = stored.progress.as_ref().map(|bytes| unless_damaged(PROGRESS.read(bytes)));
        let progress = progress.transpose().map_err(in_table)?.flatten();

        // A damaged mapping says nothing about whose the cells are, and is about to be rewritten.
        let mapping = stored.schema.as_deref().and_then(|json| decode_schema(json).ok()).unwrap_or_default();
        let replacing = !table.owns(editor.record(), &mapping);
        let holder = editor.record().map(|record| record.origin.as_str());
        if replacing && !replace && holder != Some(&table.origin) {
            let holder = holder.unwrap_or("its field ids have other names");
            let refusal = Error::invalid(format!("the name {name} belongs to another table ({holder})"));
            return Err(refusal.with_hint(Hint::RenameOrReplace));
        }
        let is_adopted = editor.record().is_none() && stored.schema.is_some();
        let unrecorded_histories = if is_adopted { history::count_set_aside(store, keys).await? } else { 0 };
        let window = store.retention().await?.window(store.now_millis());
        let periods = StoredPeriods { store, keys, stored, window };
        Ok(Self {
            store,
            keys,
            table,
            editor,
            periods,
            progress,
            replacing,
            unrecorded_histories,
            mentioned: TableSettings::default(),
            partitions: PartitionSigns::default(),
        })
    }

    /// The period starts that the store can keep.
    pub fn window(&self) -> RangeInclusive<i64> {
        self.periods.window.clone()
    }

    /// What is recorded about this same table.
    pub fn record(&self) -> Option<&TableRecord> {
        self.editor.record().filter(|_| !self.replacing)
    }

    /// Takes the settings that this run mentions, to store them with the update. Gives all that then apply.
    pub fn mention(&mut self, settings: TableSettings) -> TableSettings {
        self.mentioned = settings;
        self.settings()
    }

    fn settings(&self) -> TableSettings {
        inherited_settings(self.editor.record(), &self.table, self.replacing).overridden_by(&self.mentioned)
    }

    /// Whether an older version was asked for than the one that is stored, as by a job that is retried.
    fn is_outdated(&self) -> bool {
        let stored = self.record().and_then(|record| record.updated_millis);
        self.table.is_chosen_version && self.table.updated_millis < stored
    }

    /// Takes what the table's partitions show besides their rows, to store it with the update.
    pub fn note_partitions(&mut self, partitions: PartitionSigns) {
        self.partitions = partitions;
    }

    /// The last update's checkpoint, provided that each of its periods within the window is still stored as it was
    /// written.
    pub fn checkpoint(&self) -> Option<Vec<u8>> {
        self.record()?;
        let progress = self.progress.as_ref()?;
        let StoredPeriods { stored, window, .. } = &self.periods;
        let is_intact = |(start, written): &(i64, Option<u64>)| {
            !window.contains(start)
                || written.is_some() && *written == stored.periods.get(start).map(Cells::fingerprint)
        };
        progress.periods.iter().all(is_intact).then(|| progress.checkpoint.clone())
    }

    /// The starts of the stored periods, oldest first.
    pub fn stored_starts(&self) -> impl Iterator<Item = i64> {
        self.periods.stored.periods.keys().copied().filter(|_| !self.replacing)
    }

    /// A period as it is stored, with its ranges, to add new rows to.
    pub fn stored_period(&self, start: i64, columns: &[Column]) -> Result<Period> {
        let cells = self.periods.stored.periods.get(&start).cloned().unwrap_or_default();
        let period = cells.decode(start, Grain::Hour, &Positions::of(columns))?;
        period.ok_or_else(|| Error::corrupt(format!("the period {} is not stored", Grain::Hour.label(start))))
    }

    /// Stores the update. If it is interrupted, the next one finishes the work.
    pub async fn commit(mut self, mut update: Update) -> Result<WriteReport> {
        self.limit_text(&mut update);
        if self.is_outdated() {
            return self.add_past_snapshot(update).await;
        }
        let mut report = WriteReport::default();
        let mut wanted = self.periods.wanted_cells(&update, &mut report)?;
        if self.replacing {
            report.replaced = Some(self.set_other_table_aside().await?);
        }
        report.set_aside = self.set_other_time_column_aside(&update).await?;
        self.update_record(&update, report.set_aside).await?;
        if finish_switch(self.store, self.keys, &mut self.editor).await? {
            self.periods.stored = Stored::read(self.store, self.keys, &METRICS).await?;
        }
        let schema = Bytes::from(encode_schema(&update.columns)?);
        if self.periods.stored.schema.as_ref() != Some(&schema) {
            self.store.put(self.keys.put(Metric::Schema, schema)).await?;
        }
        self.periods.retire_periods(&update, &mut report).await?;
        self.periods.write_cells(&mut wanted, &mut report).await?;
        self.withdraw_if_overtaken(&report.written).await?;
        self.periods.save_progress(update.checkpoint.take(), &wanted, &report).await?;
        Ok(report)
    }

    fn limit_text(&self, update: &mut Update) {
        let settings = self.settings();
        let named: Vec<_> = update.columns.iter().map(|column| settings.keeps_text_extremes(&column.name)).collect();
        for (range, is_named) in update.periods.iter_mut().flat_map(|period| period.ranges.iter_mut().zip(&named)) {
            range.limit_text(|| *is_named);
        }
    }

    /// An older version says nothing about the table as it is now. It can only fill a gap among the snapshots.
    async fn add_past_snapshot(self, mut update: Update) -> Result<WriteReport> {
        let has_snapshots = update.time_column.is_none() && self.record().is_some_and(|it| it.time_column.is_none());
        update.periods.retain(|period| has_snapshots && !self.periods.stored.periods.contains_key(&period.start));
        update.other_periods.clear();
        let mut report = WriteReport { outdated: true, ..WriteReport::default() };
        let mut wanted = self.periods.wanted_cells(&update, &mut report)?;
        self.periods.write_cells(&mut wanted, &mut report).await?;
        Ok(report)
    }

    /// Moves another table's statistics to keys of their own, before its field ids get new names. Its profiles go.
    async fn set_other_table_aside(&mut self) -> Result<usize> {
        let number = self.editor.record().map_or(self.unrecorded_histories, |record| record.set_aside.len()) + 1;
        history::put_table(self.store, &self.periods.stored, self.keys.set_aside(number)).await?;
        history::clear(self.store, self.keys).await?;
        self.periods.stored.periods.clear();
        self.periods.stored.progress = None;
        Ok(number)
    }

    /// If the update has another time column than the stored periods, copies those to keys of their own and gives the
    /// number of that history. Each time column has one, however often the table goes back and forth.
    async fn set_other_time_column_aside(&mut self, update: &Update) -> Result<Option<usize>> {
        let Some(old) = self.record().filter(|old| !old.is_timed_by(time_column_of(update).as_ref())) else {
            return Ok(None);
        };
        let number = old.history_of(old.main_time_column().as_ref()).unwrap_or(old.set_aside.len() + 1);
        // The scan may have taken long, and what another run has stored since must not be left behind.
        let stored = Stored::read(self.store, self.keys, &METRICS).await?;
        let current = stored.record.as_deref().map(StoredTable::decode).transpose()?;
        if !current.is_some_and(|current| self.is_still_ours(&current.record, old)) {
            return Err(overtaken(self.keys));
        }
        // An earlier copy was brought back whole, and may have periods that were deleted since.
        if number <= old.set_aside.len() {
            history::clear(self.store, self.keys.set_aside(number)).await?;
        }
        history::put_table(self.store, &stored, self.keys.set_aside(number)).await?;
        history::copy_profiles(self.store, self.keys, self.keys.set_aside(number)).await?;
        Ok(Some(number))
    }

    /// `set_aside` is the number under which the periods of the last time column were copied, if they were.
    async fn update_record(&mut self, update: &Update, set_aside: Option<usize>) -> Result<()> {
        let Self { table, mentioned, keys, partitions, unrecorded_histories, .. } = self;
        let now = self.store.now_millis();
        let new_time_column = time_column_of(update);
        // The time column that the stored record must still have if another run changes it first.
        let expected = match set_aside {
            Some(_) => self.editor.record().and_then(TableRecord::main_time_column),
            None => new_time_column.clone(),
        };
        let mut is_replacing = self.replacing;
        let mut is_first_attempt = true;
        let change = |stored: Option<&StoredTable>| {
            let old = stored.map(|stored| &stored.record);
            if !std::mem::take(&mut is_first_attempt) {
                let fits = |old: &TableRecord| old.is_timed_by(expected.as_ref());
                if !table.owns(old, &[]) || !old.is_none_or(fits) {
                    return Err(overtaken(*keys));
                }
                is_replacing = false;
            }
            let mut new = stored.cloned().unwrap_or_default();
            let replaced = SetAside { ts: now, cause: SetAsideCause::TableReplaced };
            if stored.is_none() {
                new.record.set_aside = vec![replaced.clone(); *unrecorded_histories];
            }
            if is_replacing {
                let mut set_aside = new.record.set_aside;
                set_aside.push(replaced);
                new.record = TableRecord { set_aside, ..TableRecord::default() };
            } else if let Some(number) = set_aside {
                new.unfinished_switch = Some(note_switch(&mut new.record, number, new_time_column.as_ref(), now));
            }
            let record = &mut new.record;
            record.settings = inherited_settings(old, table, is_replacing).overridden_by(mentioned);
            follow_rename(record, new_time_column.as_ref());
            record.advance(&update.schemas);
            record.partition_ids = Some(ids_without_figures(&record.schema, &update.columns));
            record.updated_millis = table.updated_millis;
            record.uuid.clone_from(&table.uuid);
            record.origin.clone_from(&table.origin);
            record.folder.clone_from(&table.folder);
            record.partitions.clone_from(partitions);
            record.snapshot_id = update.snapshot_id;
            record.time_column.clone_from(&update.time_column);
            Ok(Some(new))
        };
        self.editor.change(change).await
    }

    /// Takes back the cells just written if another run has meanwhile given the name to another table, or the table
    /// another time column. They would be read as that run's.
    async fn withdraw_if_overtaken(&mut self, written: &[i64]) -> Result<()> {
        let Some(ours) = self.editor.record().filter(|_| !written.is_empty()) else { return Ok(()) };
        if self.editor.changed_record().await?.is_none_or(|current| self.is_still_ours(&current, ours)) {
            return Ok(());
        }
        self.periods.delete_periods(written).await?;
        Err(overtaken(self.keys))
    }

    fn is_still_ours(&self, current: &TableRecord, ours: &TableRecord) -> bool {
        self.table.owns(Some(current), &[]) && current.is_timed_by(ours.main_time_column().as_ref())
    }
}

/// A table that was recreated in the same place keeps the settings. Any other that takes the name starts without.
fn inherited_settings(stored: Option<&TableRecord>, table: &TableDescription, replacing: bool) -> TableSettings {
    let inherited = stored.filter(|stored| !replacing || stored.origin == table.origin);
    inherited.map(|stored| stored.settings.clone()).unwrap_or_default()
}

fn ids_without_figures(schema: &[Column], monitored: &[Column]) -> Vec<i32> {
    let monitored: HashSet<_> = monitored.iter().map(|column| column.id).collect();
    schema.iter().map(|column| column.id).filter(|id| !monitored.contains(id)).collect()
}

/// The column that places the update's rows in time.
fn time_column_of(update: &Update) -> Option<Column> {
    let columns = update.schemas.last().map_or(&update.columns, |schema| &schema.columns);
    main_time_column(update.time_column.as_deref(), columns)
}

/// Records that the current periods were set aside under `number`, and says what remains to be done.
fn note_switch(record: &mut TableRecord, number: usize, new: Option<&Column>, now: i64) -> Switch {
    let cause = SetAsideCause::TimeColumnChanged { time_column: record.main_time_column() };
    match record.set_aside.get_mut(number - 1) {
        Some(earlier) => *earlier = SetAside { ts: now, cause },
        None => record.set_aside.push(SetAside { ts: now, cause }),
    }
    Switch { restore: record.history_of(new) }
}

/// Keeps the setting that names the time column right when that column is renamed.
fn follow_rename(record: &mut TableRecord, new: Option<&Column>) {
    if let Some((old, new)) = record.main_time_column().zip(new)
        && old.id == new.id
        && record.settings.time_column.as_ref() == Some(&old.name)
    {
        record.settings.time_column = Some(new.name.clone());
    }
}

/// Exchanges the cells after a change of the time column, and says whether there was one. All that it deletes has a
/// copy, so it can be done again after an interruption.
async fn finish_switch(store: &dyn KVStore, keys: Keys<'_>, editor: &mut RecordEditor<'_>) -> Result<bool> {
    let Some(switch) = editor.table.as_ref().and_then(|table| table.unfinished_switch) else { return Ok(false) };
    history::clear(store, keys).await?;
    if let Some(earlier) = switch.restore.map(|number| keys.set_aside(number)) {
        history::put_periods(store, &Stored::read(store, earlier, &Metric::OF_PERIODS).await?, keys).await?;
        history::copy_profiles(store, earlier, keys).await?;
    }
    let finished = |table: &StoredTable| StoredTable { unfinished_switch: None, ..table.clone() };
    editor.change(|table| Ok(table.filter(|table| table.unfinished_switch == Some(switch)).map(finished))).await?;
    Ok(true)
}

fn overtaken(keys: Keys) -> Error {
    Error::conflict(format!(
        "another table took the name {}, or it got another time column, while this run was collecting it",
        keys.table
    ))
}

impl fmt::Debug for Writer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").field("table", &self.keys.table).finish_non_exhaustive()
    }
}
