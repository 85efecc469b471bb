use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use kvstore_api::{Bytes, KVStore, KVStoreExt, PutRequest};
use stats_sketches::Profile;

use super::{ColumnMetric, ENTRIES, Entry, VALUES_PREFIX, delete_keys, seal_requests, seals, stamped};
use crate::Grain;
use crate::error::{Error, Result, all_succeeded};
use crate::keys::Keys;

/// One column's profile, ready to be stored. Encoding takes a while, so it is best done where the profile was made.
#[derive(Clone, Debug)]
pub struct EncodedProfile {
    id: i32,
    plain: Vec<u8>,
    with_frequent_values: Option<Vec<u8>>,
}

impl EncodedProfile {
    /// The profile of the column with this field id.
    pub fn new(id: i32, profile: Profile) -> Self {
        let with_frequent_values = profile.keeps_frequent_values().then(|| profile.encode());
        Self { id, plain: profile.without_frequent_values().encode(), with_frequent_values }
    }
}

/// Profiles of some or all columns of one period.
#[derive(Clone, Debug)]
pub struct PeriodProfiles {
    /// The period's first moment.
    pub start: i64,
    /// A fingerprint of the rows that they were made from.
    pub stamp: u64,
    /// Each of all those rows.
    pub profiles: Vec<EncodedProfile>,
}

/// Stores profiles for the periods that a [`Writer`](crate::Writer) has stored. What one call has written stays, so an
/// interrupted run is taken up where it stopped.
pub struct ProfileWriter<'a> {
    store: &'a dyn KVStore,
    keys: Keys<'a>,
    seals: BTreeMap<i64, u64>,
    entries: BTreeMap<i64, Entry>,
}

impl<'a> ProfileWriter<'a> {
    /// Whether any period of the table has profiles, current or not. It costs less than [`Self::open`].
    pub async fn is_in_use(store: &dyn KVStore, name: &str) -> Result<bool> {
        Ok(!store.get(Keys::of(name).get(ENTRIES)).await?.is_empty())
    }

    /// Reads what is stored under `name`.
    pub async fn open(store: &'a dyn KVStore, name: &'a str) -> Result<Self> {
        let keys = Keys::of(name);
        let cells = store.get(keys.get(ENTRIES)).await?;
        // An entry that cannot be read vouches for nothing, and is written anew.
        let entries = cells.iter().map(|cell| (cell.millis, Entry::decode(cell).unwrap_or_default())).collect();
        let seals = seals(store.multi_get(seal_requests(keys, None, None).into()).await.into_iter())?;
        Ok(Self { store, keys, seals, entries })
    }

    /// Takes the stamps that periods now have. Profiles with another stamp are withdrawn, and their periods returned.
    /// The others stay current, even if their periods' counts were written again.
    pub async fn confirm(&mut self, stamps: impl IntoIterator<Item = (i64, u64)>) -> Result<Vec<i64>> {
        let (mut withdrawn, mut resealed) = (Vec::new(), BTreeMap::new());
        for (start, stamp) in stamps {
            match (self.entries.get(&start), self.seals.get(&start)) {
                (Some(entry), _) if entry.stamp != stamp => withdrawn.push(start),
                (Some(entry), Some(seal)) if entry.seal != *seal => {
                    resealed.insert(start, Entry { seal: *seal, ..entry.clone() });
                }
                _ => {}
            }
        }
        let deletes = withdrawn.iter().map(|start| self.keys.delete(ENTRIES).between(*start, *start)).collect();
        all_succeeded(self.store.multi_delete(deletes).await)?;
        withdrawn.iter().for_each(|start| drop(self.entries.remove(start)));
        self.put_entries(resealed).await?;
        Ok(withdrawn)
    }

    /// Deletes the frequent values of all other columns from every period, and says how many columns had any.
    pub async fn keep_frequent_values_of(&mut self, columns: &BTreeSet<i32>) -> Result<usize> {
        let outdated = self.entries.iter().filter(|(_, entry)| !entry.frequent_values.is_subset(columns));
        let narrowed = |entry: &Entry| Entry { frequent_values: &entry.frequent_values & columns, ..entry.clone() };
        self.put_entries(outdated.map(|(start, entry)| (*start, narrowed(entry))).collect()).await?;

        let key = |id: &i32| Bytes::from(self.keys.name(ColumnMetric { id: *id, frequent_values: true }));
        let wanted: BTreeSet<_> = columns.iter().map(key).collect();
        let mut unwanted = self.store.list_all(self.keys.list(VALUES_PREFIX)).await?;
        unwanted.retain(|key| !wanted.contains(key));
        let count = unwanted.len();
        delete_keys(self.store, self.keys, unwanted).await.map(|()| count)
    }

    /// Whether a period is stored and still in the table. No other can have profiles.
    pub fn has_period(&self, start: i64) -> bool {
        self.seals.contains_key(&start)
    }

    /// Whether a column has a profile in a period, with frequent values if they are asked for.
    pub fn has_profile(&self, start: i64, column: i32, frequent_values: bool) -> bool {
        self.entries.get(&start).is_some_and(|entry| entry.has(ColumnMetric { id: column, frequent_values }))
    }

    /// Adds profiles to those of the same stamp, in place of those of any other. It refuses a period that
    /// [`Self::has_period`] denies.
    pub async fn write(&mut self, periods: Vec<PeriodProfiles>) -> Result<()> {
        let (mut puts, mut entries) = (Vec::new(), BTreeMap::new());
        for PeriodProfiles { start, stamp, profiles } in periods {
            let absent =
                || Error::invalid(format!("{} has no period {} to profile", self.keys.table, Grain::Hour.label(start)));
            let seal = *self.seals.get(&start).ok_or_else(absent)?;
            let known = entries.remove(&start).or_else(|| self.entries.get(&start).cloned());
            let mut entry = Entry { stamp, seal, ..known.filter(|entry| entry.stamp == stamp).unwrap_or_default() };
            for EncodedProfile { id, plain, with_frequent_values } in profiles {
                let cell = |frequent_values, bytes: &[u8]| {
                    self.keys.put(ColumnMetric { id, frequent_values }, stamped(stamp, bytes)).at(start)
                };
                puts.push(cell(false, &plain));
                entry.columns.insert(id);
                if let Some(bytes) = with_frequent_values {
                    puts.push(cell(true, &bytes));
                    entry.frequent_values.insert(id);
                }
            }
            entries.insert(start, entry);
        }
        self.put_all(puts).await?;
        self.put_entries(entries).await
    }

    async fn put_entries(&mut self, entries: BTreeMap<i64, Entry>) -> Result<()> {
        let put = |(start, entry): (&i64, &Entry)| Ok(self.keys.put(ENTRIES, entry.encode()?).at(*start));
        self.put_all(entries.iter().map(put).collect::<Result<_>>()?).await?;
        self.entries.extend(entries);
        Ok(())
    }

    /// A cell that has expired is no loss: its period's counts went with it.
    async fn put_all(&self, puts: Vec<PutRequest>) -> Result<()> {
        all_succeeded(self.store.multi_put(puts).await).map(drop)
    }
}

impl fmt::Debug for ProfileWriter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProfileWriter").field("table", &self.keys.table).finish_non_exhaustive()
    }
}
