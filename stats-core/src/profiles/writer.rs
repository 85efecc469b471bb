//! Stores profiles, and withdraws those that are out of date.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use kvstore_api::{Bytes, DeleteRequest, KVStore, KVStoreExt, PutRequest};
use stats_sketches::Profile;

use super::layout::{ColumnMetric, LISTS, VALUES_PREFIX, counts_fingerprints, counts_requests};
use crate::Grain;
use crate::envelope::unless_damaged;
use crate::error::{Error, Result, all_succeeded};
use crate::formats::profiles::{PROFILE_LIST, ProfileList, encode_cell};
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
    /// One for each column, made from all of those rows.
    pub profiles: Vec<EncodedProfile>,
}

/// Stores profiles for the periods that a [`Writer`](crate::Writer) has stored. What one call has written stays, so an
/// interrupted run is taken up where it stopped.
pub struct ProfileWriter<'a> {
    store: &'a dyn KVStore,
    keys: Keys<'a>,
    /// The fingerprint of the counts of each period that is in the table.
    counts_by_period: BTreeMap<i64, u64>,
    lists: BTreeMap<i64, ProfileList>,
}

impl<'a> ProfileWriter<'a> {
    /// Whether any period of the table has profiles, current or not. It costs less than [`Self::open`].
    pub async fn is_in_use(store: &dyn KVStore, name: &str) -> Result<bool> {
        Ok(!store.get(Keys::of(name).get(LISTS)).await?.is_empty())
    }

    /// Reads what is stored under `name`.
    pub async fn open(store: &'a dyn KVStore, name: &'a str) -> Result<Self> {
        Self::at(store, Keys::of(name)).await
    }

    async fn at(store: &'a dyn KVStore, keys: Keys<'a>) -> Result<Self> {
        let mut lists = BTreeMap::new();
        for cell in store.get(keys.get(LISTS)).await? {
            // A damaged list counts as an empty one, so its period is profiled again.
            lists.insert(cell.millis, unless_damaged(PROFILE_LIST.read(&cell.bytes))?.unwrap_or_default());
        }
        let counts_by_period =
            counts_fingerprints(store.multi_get(counts_requests(keys, None, None).into()).await.into_iter())?;
        Ok(Self { store, keys, counts_by_period, lists })
    }

    /// Takes each period's start and the fingerprint of its files. Profiles that were made from other files are
    /// withdrawn, and their periods are returned. The others stay current, even if their periods' counts were written again.
    pub async fn confirm(&mut self, stamps: impl IntoIterator<Item = (i64, u64)>) -> Result<Vec<i64>> {
        let mut withdrawn = Vec::new();
        let mut renewed = BTreeMap::new();
        for (start, stamp) in stamps {
            match (self.lists.get(&start), self.counts_by_period.get(&start)) {
                (Some(list), _) if list.files_fingerprint != stamp => withdrawn.push(start),
                (Some(list), Some(counts)) if list.counts_fingerprint != *counts => {
                    renewed.insert(start, ProfileList { counts_fingerprint: *counts, ..list.clone() });
                }
                _ => {}
            }
        }
        let deletes = withdrawn.iter().map(|start| self.keys.delete(LISTS).between(*start, *start)).collect();
        all_succeeded(self.store.multi_delete(deletes).await)?;
        withdrawn.iter().for_each(|start| drop(self.lists.remove(start)));
        self.put_lists(renewed).await?;
        Ok(withdrawn)
    }

    /// Deletes the frequent values of all other columns from every period, and says how many columns had any. That
    /// includes the first `set_aside` histories that were set aside.
    pub async fn keep_frequent_values_of(&mut self, columns: &BTreeSet<i32>, set_aside: usize) -> Result<usize> {
        let mut most = self.delete_other_frequent_values(columns).await?;
        for number in 1..=set_aside {
            let mut earlier = Self::at(self.store, self.keys.set_aside(number)).await?;
            most = most.max(earlier.delete_other_frequent_values(columns).await?);
        }
        Ok(most)
    }

    async fn delete_other_frequent_values(&mut self, columns: &BTreeSet<i32>) -> Result<usize> {
        let outdated = self.lists.iter().filter(|(_, list)| !list.frequent_values.is_subset(columns));
        let narrowed =
            |list: &ProfileList| ProfileList { frequent_values: &list.frequent_values & columns, ..list.clone() };
        self.put_lists(outdated.map(|(start, list)| (*start, narrowed(list))).collect()).await?;

        let key = |id: &i32| Bytes::from(self.keys.name(ColumnMetric { id: *id, frequent_values: true }.name()));
        let wanted: BTreeSet<_> = columns.iter().map(key).collect();
        let mut unwanted = self.store.list_all(self.keys.list(VALUES_PREFIX)).await?;
        unwanted.retain(|key| !wanted.contains(key));
        let deletes = unwanted.into_iter().map(|key| DeleteRequest::new(self.keys.dataset(), key)).collect();
        Ok(all_succeeded(self.store.multi_delete(deletes).await)?.len())
    }

    /// Whether a period is stored and still in the table. No other can have profiles.
    pub fn has_period(&self, start: i64) -> bool {
        self.counts_by_period.contains_key(&start)
    }

    /// Whether a column has a profile in a period, with frequent values if they are asked for.
    pub fn has_profile(&self, start: i64, column: i32, frequent_values: bool) -> bool {
        self.lists.get(&start).is_some_and(|list| ColumnMetric { id: column, frequent_values }.is_in(list))
    }

    /// Stores profiles. They join a period's other profiles if those were made from the same files, and replace them
    /// if not. It is an error if [`Self::has_period`] is false for any of the periods.
    pub async fn write(&mut self, periods: Vec<PeriodProfiles>) -> Result<()> {
        let mut puts = Vec::new();
        let mut lists = BTreeMap::new();
        for PeriodProfiles { start, stamp, profiles } in periods {
            let absent =
                || Error::invalid(format!("{} has no period {} to profile", self.keys.table, Grain::Hour.label(start)));
            let counts = *self.counts_by_period.get(&start).ok_or_else(absent)?;
            let known = lists.remove(&start).or_else(|| self.lists.get(&start).cloned());
            let mut list = ProfileList {
                files_fingerprint: stamp,
                counts_fingerprint: counts,
                ..known.filter(|list| list.files_fingerprint == stamp).unwrap_or_default()
            };
            for EncodedProfile { id, plain, with_frequent_values } in profiles {
                let cell = |frequent_values, bytes: &[u8]| {
                    self.keys.put(ColumnMetric { id, frequent_values }.name(), encode_cell(stamp, bytes)).at(start)
                };
                puts.push(cell(false, &plain));
                list.columns.insert(id);
                if let Some(bytes) = with_frequent_values {
                    puts.push(cell(true, &bytes));
                    list.frequent_values.insert(id);
                }
            }
            lists.insert(start, list);
        }
        self.put_all(puts).await?;
        self.put_lists(lists).await
    }

    async fn put_lists(&mut self, lists: BTreeMap<i64, ProfileList>) -> Result<()> {
        let put = |(start, list): (&i64, &ProfileList)| self.keys.put(LISTS, PROFILE_LIST.seal(list)).at(*start);
        self.put_all(lists.iter().map(put).collect()).await?;
        self.lists.extend(lists);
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
