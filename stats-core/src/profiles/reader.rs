//! Reads the profiles that are current.

use std::collections::BTreeMap;
use std::ops::RangeBounds;

use kvstore_api::{Bytes, GetResponse, TimedValue};
use stats_sketches::{DecodeError, Profile};
use xxhash_rust::xxh3::xxh3_64;

use super::layout::{ColumnMetric, LISTS, counts_fingerprints, counts_requests};
use crate::Reader;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::profiles::{ProfileList, decode_cell};
use crate::keys::Keys;

/// The current profiles of one column, by period. They are decoded when asked for.
#[derive(Clone, Debug)]
pub struct ColumnProfiles {
    /// The column's field id.
    pub id: i32,
    /// The periods that are in the table but have no current profile, oldest first.
    pub missing: Vec<i64>,
    encoded: BTreeMap<i64, Bytes>,
}

impl ColumnProfiles {
    /// The periods that have a profile, oldest first.
    pub fn starts(&self) -> impl DoubleEndedIterator<Item = i64> {
        self.encoded.keys().copied()
    }

    /// The profile of one period.
    pub fn period(&self, start: i64) -> Result<Option<Profile>> {
        self.merged(start..=start)
    }

    /// The profile of all the periods in a range that have one. `None` if none has.
    pub fn merged(&self, starts: impl RangeBounds<i64>) -> Result<Option<Profile>> {
        let mut merged = None::<Profile>;
        for (_, bytes) in self.encoded.iter().filter(|(start, _)| starts.contains(start)) {
            let profile = Profile::decode(bytes).map_err(|error| {
                let is_newer = matches!(error, DecodeError::Newer { .. });
                let kind = if is_newer { ErrorKind::NewerFormat } else { ErrorKind::Corrupt };
                Error::new(kind, format_args!("field {}: {error}", self.id))
            })?;
            match &mut merged {
                Some(merged) => merged.merge(&profile),
                None => merged = Some(profile),
            }
        }
        Ok(merged)
    }
}

/// Which of a table's periods have current profiles.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProfileStamps {
    /// Their starts, oldest first, each with a number that changes whenever its profiles do.
    pub profiled: Vec<(i64, u64)>,
    /// Whether any period has traits of lists, a key or slices. That takes no profiles.
    pub has_row_traits: bool,
}

impl ProfileStamps {
    /// Whether the table has only its counts.
    pub fn is_empty(&self) -> bool {
        self.profiled.is_empty() && !self.has_row_traits
    }
}

/// Which columns of a table have current profiles in which periods. It is costly to read for a wide table, so keep it
/// while reading the columns a few at a time.
#[derive(Debug)]
pub struct ProfileIndex<'a> {
    pub(super) reader: Reader<'a>,
    pub(super) keys: Keys<'a>,
    /// Each period that is in the table, with its list if that is current.
    pub(super) periods: BTreeMap<i64, Option<ProfileList>>,
}

impl ProfileIndex<'_> {
    /// The profiles of these field ids, in order, for the periods that start in a range. They are read in one batch,
    /// and held at up to 18 KB for each column and period.
    pub async fn read(&self, columns: &[i32], starts: impl RangeBounds<i64>) -> Result<Vec<ColumnProfiles>> {
        let periods = self.periods.range(starts).map(|(start, list)| (*start, list.as_ref())).collect();
        self.read_periods(columns, &periods).await.map_err(|error| unreadable(self.keys.table, &error))
    }

    async fn read_periods(
        &self,
        columns: &[i32],
        periods: &BTreeMap<i64, Option<&ProfileList>>,
    ) -> Result<Vec<ColumnProfiles>> {
        let mut requests = Vec::new();
        // For each request, the position of its column.
        let mut owners = Vec::new();
        for (index, id) in columns.iter().copied().enumerate() {
            // A cell with frequent values comes second, and takes the place of the one without.
            for frequent_values in [false, true] {
                let metric = ColumnMetric { id, frequent_values };
                let mut starts = periods.iter().filter(|(_, list)| list.is_some_and(|it| metric.is_in(it)));
                if let Some((first, _)) = starts.next() {
                    let last = starts.next_back().map_or(first, |(last, _)| last);
                    requests.push(self.keys.get(metric.name()).between(*first, *last));
                    owners.push(index);
                }
            }
        }
        let mut found = vec![BTreeMap::new(); columns.len()];
        for (owner, response) in owners.into_iter().zip(self.reader.store.multi_get(requests).await) {
            for cell in response.values? {
                let (stamp, profile) = decode_cell(&cell.bytes)?;
                if periods.get(&cell.millis).copied().flatten().is_some_and(|list| list.files_fingerprint == stamp) {
                    found[owner].insert(cell.millis, profile);
                }
            }
        }
        let column = |(id, encoded): (&i32, BTreeMap<_, _>)| {
            let missing = periods.keys().copied().filter(|start| !encoded.contains_key(start)).collect();
            ColumnProfiles { id: *id, missing, encoded }
        };
        Ok(columns.iter().zip(found).map(column).collect())
    }
}

impl<'a> Reader<'a> {
    /// For each table, what it has besides its counts. One that has nothing costs one empty read in a batch.
    pub async fn profile_stamps(&self, tables: &[impl AsRef<str>]) -> Vec<Result<ProfileStamps>> {
        let keys: Vec<_> = tables.iter().map(|table| Keys::of(table.as_ref())).collect();
        let lists = self.store.multi_get(keys.iter().map(|keys| keys.get(LISTS).between(0, None)).collect()).await;
        let profiled = keys.iter().zip(&lists).filter(|(_, it)| it.values.as_ref().is_ok_and(|it| !it.is_empty()));
        let requests = profiled.flat_map(|(keys, _)| counts_requests(*keys, None, None)).collect();
        let mut responses = self.store.multi_get(requests).await.into_iter();
        let mut stamps = |cells: Vec<TimedValue>| {
            let counts_by_period =
                if cells.is_empty() { BTreeMap::new() } else { counts_fingerprints(&mut responses)? };
            let mut stamps = ProfileStamps::default();
            for cell in cells {
                let list = ProfileList::decode(&cell.bytes)?;
                if counts_by_period.get(&cell.millis) == Some(&list.counts_fingerprint) {
                    stamps.has_row_traits |= list.row_recipe.is_some();
                    stamps.profiled.extend((!list.columns.is_empty()).then(|| (cell.millis, xxh3_64(&cell.bytes))));
                }
            }
            Ok(stamps)
        };
        let table = |(keys, lists): (Keys, GetResponse)| {
            lists.values.map_err(Error::from).and_then(&mut stamps).map_err(|error| unreadable(keys.table, &error))
        };
        keys.into_iter().zip(lists).map(table).collect()
    }

    /// The profiles of these field ids for the periods that start from `from` to `to`, as [`ProfileIndex::read`] gives.
    pub async fn profiles(
        &self,
        table: &str,
        columns: &[i32],
        from: Option<i64>,
        to: Option<i64>,
    ) -> Result<Vec<ColumnProfiles>> {
        self.profile_index(table, from, to).await?.read(columns, ..).await
    }

    /// The index of the periods that start from `from` to `to`.
    pub async fn profile_index(self, table: &'a str, from: Option<i64>, to: Option<i64>) -> Result<ProfileIndex<'a>> {
        let keys = Keys::of(table);
        let periods = self.lists(keys, from, to).await.map_err(|error| unreadable(table, &error))?;
        Ok(ProfileIndex { reader: self, keys, periods })
    }

    async fn lists(
        &self,
        keys: Keys<'_>,
        from: Option<i64>,
        to: Option<i64>,
    ) -> Result<BTreeMap<i64, Option<ProfileList>>> {
        let mut requests = Vec::from(counts_requests(keys, from, to));
        requests.push(keys.get(LISTS).between(from.unwrap_or(0), to));
        let mut responses = self.store.multi_get(requests).await.into_iter();
        let counts_by_period = counts_fingerprints(&mut responses)?;
        let mut periods: BTreeMap<_, _> = counts_by_period.keys().map(|start| (*start, None)).collect();
        for cell in responses.next().map_or(Ok(Vec::new()), |response| response.values)? {
            let list = ProfileList::decode(&cell.bytes)?;
            if counts_by_period.get(&cell.millis) == Some(&list.counts_fingerprint) {
                periods.insert(cell.millis, Some(list));
            }
        }
        Ok(periods)
    }
}

pub(super) fn unreadable(table: &str, error: &Error) -> Error {
    error.context(format_args!("cannot read the profiles of {table}"))
}
