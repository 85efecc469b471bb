//! Stores profiles, and withdraws those that are out of date.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use kvstore_api::{Bytes, DeleteRequest, KVStore, KVStoreExt, PutRequest};
use stats_sketches::Profile;
use stats_sketches::traits::ColumnTraits;

use super::layout::{ColumnMetric, LISTS, ROWS, TRAITS, VALUES_PREFIX, counts_fingerprints, counts_requests};
use crate::Grain;
use crate::envelope::unless_damaged;
use crate::error::{Error, Result, all_succeeded};
use crate::formats::profiles::{COLUMN_TRAITS, ProfileList, ROW_TRAITS, RowTraits, TraitsById, encode_cell};
use crate::keys::Keys;

/// One column's profile, ready to be stored. Encoding takes a while, so it is best done where the profile was made.
#[derive(Clone, Debug)]
pub struct EncodedProfile {
    id: i32,
    plain: Vec<u8>,
    with_frequent_values: Option<Vec<u8>>,
    traits: Option<ColumnTraits>,
}

impl EncodedProfile {
    /// The profile of the column with this field id.
    pub fn new(id: i32, profile: Profile) -> Self {
        let with_frequent_values = profile.keeps_frequent_values().then(|| profile.encode());
        Self { id, plain: profile.without_frequent_values().encode(), with_frequent_values, traits: None }
    }

    /// Stores the traits of the same values with it.
    #[must_use]
    pub fn with_traits(self, traits: ColumnTraits) -> Self {
        Self { traits: Some(traits), ..self }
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
            lists.insert(cell.millis, unless_damaged(ProfileList::decode(&cell.bytes))?.unwrap_or_default());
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
        let mut traits_by_period = BTreeMap::new();
        for PeriodProfiles { start, stamp, profiles } in periods {
            let mut list = self.list_for(start, stamp, lists.remove(&start))?;
            for EncodedProfile { id, plain, with_frequent_values, traits } in profiles {
                if let Some(traits) = traits {
                    let (_, known) = match traits_by_period.entry(start) {
                        Entry::Occupied(known) => known.into_mut(),
                        Entry::Vacant(place) if list.columns.is_empty() => place.insert((stamp, TraitsById::new())),
                        Entry::Vacant(place) => place.insert((stamp, self.stored_traits(start, stamp).await?)),
                    };
                    known.insert(id, traits);
                }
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
        puts.extend(
            traits_by_period.iter().map(|(start, it)| self.keys.put(TRAITS, COLUMN_TRAITS.seal(it)).at(*start)),
        );
        self.put_all(puts).await?;
        self.put_lists(lists).await
    }

    /// Whether a period has the row traits of this recipe.
    pub fn has_row_traits(&self, start: i64, recipe: u64) -> bool {
        self.lists.get(&start).is_some_and(|list| list.row_recipe == Some(recipe))
    }

    /// Stores row traits, each with its period's start and the fingerprint of its files. The `recipe` says which lists,
    /// key and slices they are of.
    pub async fn write_row_traits(&mut self, periods: Vec<(i64, u64, RowTraits)>, recipe: u64) -> Result<()> {
        let mut puts = Vec::new();
        let mut lists = BTreeMap::new();
        for (start, stamp, traits) in periods {
            puts.push(self.keys.put(ROWS, ROW_TRAITS.seal(&(stamp, traits))).at(start));
            lists.insert(start, ProfileList { row_recipe: Some(recipe), ..self.list_for(start, stamp, None)? });
        }
        self.put_all(puts).await?;
        self.put_lists(lists).await
    }

    /// Deletes all row traits, and with them the values of slices. That includes the first `set_aside` histories that
    /// were set aside.
    pub async fn delete_row_traits(&mut self, set_aside: usize) -> Result<()> {
        let with_traits = self.lists.iter().filter(|(_, list)| list.row_recipe.is_some());
        self.put_lists(
            with_traits.map(|(start, list)| (*start, ProfileList { row_recipe: None, ..list.clone() })).collect(),
        )
        .await?;
        let histories = (1..=set_aside).map(|number| self.keys.set_aside(number)).chain([self.keys]);
        all_succeeded(self.store.multi_delete(histories.map(|keys| keys.delete(ROWS)).collect()).await).map(drop)
    }

    /// The list to add to. It starts afresh unless the `pending` one, or else the stored one, is of the same files.
    fn list_for(&self, start: i64, stamp: u64, pending: Option<ProfileList>) -> Result<ProfileList> {
        let absent =
            || Error::invalid(format!("{} has no period {} to profile", self.keys.table, Grain::Hour.label(start)));
        let counts_fingerprint = *self.counts_by_period.get(&start).ok_or_else(absent)?;
        let known = pending.or_else(|| self.lists.get(&start).cloned()).filter(|list| list.files_fingerprint == stamp);
        Ok(ProfileList { files_fingerprint: stamp, counts_fingerprint, ..known.unwrap_or_default() })
    }

    async fn stored_traits(&self, start: i64, stamp: u64) -> Result<TraitsById> {
        let Some(cell) = self.store.get(self.keys.get(TRAITS).between(start, start)).await?.pop() else {
            return Ok(TraitsById::new());
        };
        let stored: Option<(u64, TraitsById)> = unless_damaged(COLUMN_TRAITS.read(&cell.bytes))?;
        Ok(stored.filter(|(of_files, _)| *of_files == stamp).unwrap_or_default().1)
    }

    async fn put_lists(&mut self, lists: BTreeMap<i64, ProfileList>) -> Result<()> {
        let put = |(start, list): (&i64, &ProfileList)| self.keys.put(LISTS, list.encode()).at(*start);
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
