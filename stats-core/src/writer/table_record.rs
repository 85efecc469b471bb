//! Reads and changes a table's record. Several processes may do so at once, so every change is a compare-and-swap.

use std::collections::BTreeSet;
use std::fmt;

use kvstore_api::{Bytes, KVStore, KVStoreExt};

use crate::envelope::unless_damaged;
use crate::error::{Error, Result};
use crate::formats::profiles::ProfileList;
use crate::formats::table::StoredTable;
use crate::keys::{Keys, Metric};
use crate::patterns::Patterns;
use crate::profiles::layout::LISTS;
use crate::record::TableRecord;
use crate::settings::{Source, TableSettings};

/// How often the record may change under one writer before it gives up.
const SWAP_ATTEMPTS: usize = 10;

/// A table's record as it was last read or written.
pub struct RecordEditor<'a> {
    store: &'a dyn KVStore,
    keys: Keys<'a>,
    bytes: Option<Bytes>,
    pub(super) table: Option<StoredTable>,
}

impl<'a> RecordEditor<'a> {
    /// Reads the record of the table of this name.
    pub async fn open(store: &'a dyn KVStore, name: &'a str) -> Result<Self> {
        let keys = Keys::of(name);
        Self::decode(store, keys, stored_bytes(store, keys).await?).await
    }

    pub(super) async fn decode(store: &'a dyn KVStore, keys: Keys<'a>, bytes: Option<Bytes>) -> Result<Self> {
        let table = bytes.as_deref().map(StoredTable::decode).transpose();
        let mut table = table.map_err(|error| error.context(keys.name(Metric::Record)))?;
        if let Some(old) = table.as_mut().filter(|table| table.predates_settings) {
            old.record.settings = implied_settings(store, keys, &old.record).await?;
        }
        Ok(Self { store, keys, bytes, table })
    }

    /// `None` if featwatch has not collected a table of this name.
    pub fn record(&self) -> Option<&TableRecord> {
        self.table.as_ref().map(|table| &table.record)
    }

    /// Stores the settings that are `mentioned`, and leaves the others. Without a record it does nothing.
    pub async fn store_settings(&mut self, mentioned: &TableSettings) -> Result<()> {
        let change = |table: Option<&StoredTable>| {
            let Some(mut table) = table.cloned() else { return Ok(None) };
            table.record.settings = table.record.settings.overridden_by(mentioned);
            Ok(Some(table))
        };
        self.change(change).await
    }

    /// Stores what `change` makes of the record. It is asked again whenever another process was faster.
    pub(super) async fn change(
        &mut self,
        mut change: impl FnMut(Option<&StoredTable>) -> Result<Option<StoredTable>>,
    ) -> Result<()> {
        for _ in 0..SWAP_ATTEMPTS {
            let Some(mut changed) = change(self.table.as_ref())? else { return Ok(()) };
            if self.table.as_ref() == Some(&changed) {
                return Ok(());
            }
            changed.predates_settings = false;
            let bytes = changed.encode();
            if self.store.compare_and_swap(self.keys.swap(Metric::Record, self.bytes.clone(), bytes.clone())).await? {
                self.bytes = Some(bytes);
                self.table = Some(changed);
                return Ok(());
            }
            self.reload().await?;
        }
        Err(Error::conflict(format!("other collections of {} keep getting ahead of this one", self.keys.table)))
    }

    async fn reload(&mut self) -> Result<()> {
        *self = Self::open(self.store, self.keys.table).await?;
        Ok(())
    }

    /// The record as it is stored now, if another process has changed it.
    pub(super) async fn changed_record(&self) -> Result<Option<TableRecord>> {
        let bytes = stored_bytes(self.store, self.keys).await?.filter(|bytes| Some(bytes) != self.bytes.as_ref());
        Ok(Self::decode(self.store, self.keys, bytes).await?.table.map(|table| table.record))
    }
}

async fn stored_bytes(store: &dyn KVStore, keys: Keys<'_>) -> Result<Option<Bytes>> {
    Ok(store.get(keys.get(Metric::Record)).await?.pop().map(|value| value.bytes))
}

/// The settings of a table that was collected before settings were stored: those that keep what the store holds.
async fn implied_settings(store: &dyn KVStore, keys: Keys<'_>, record: &TableRecord) -> Result<TableSettings> {
    let lists = store.get(keys.get(LISTS)).await?;
    let mut with_values = BTreeSet::new();
    for cell in &lists {
        let list: ProfileList = unless_damaged(ProfileList::decode(&cell.bytes))?.unwrap_or_default();
        with_values.extend(list.frequent_values);
    }
    let names = record.last_names().into_iter().filter(|(id, _)| with_values.contains(id)).map(|(_, name)| name);
    let time_column = record.main_time_column().map(|column| column.name);
    Ok(TableSettings {
        source: Some(implied_source(&record.origin)),
        time_column: time_column.or(Some(TableSettings::NO_TIME_COLUMN.to_owned())),
        profile: (!lists.is_empty()).then_some(true),
        frequent_values: (!with_values.is_empty()).then(|| Patterns::of(names)),
        ..TableSettings::default()
    })
}

/// An origin is a path, a URL, or `NAME in CATALOG`.
fn implied_source(origin: &str) -> Source {
    match origin.split_once(" in ") {
        Some((name, _)) if !name.contains('/') => Source::InCatalog(name.to_owned()),
        _ => Source::Location(origin.to_owned()),
    }
}

impl fmt::Debug for RecordEditor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RecordEditor").field("table", &self.keys.table).finish_non_exhaustive()
    }
}
