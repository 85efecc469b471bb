//! Reading a root together with the objects that it names.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use foldhash::HashMap;
use kvstore_api::{Bytes, Retention};
use stats_core::time::format_minute;
use stats_core::{Error, Result, names};

use super::catalog::{HourBucket, HourEntry, Manifest, Root, seconds};
use super::ledger::Ledger;
use super::marks::FileMark;
use super::objects::{self, ObjectRef};
use crate::counts::FeatureId;
use crate::stream::Stream;
use crate::{bits, formats};

/// In the list of features, stands for an id that can be given out again. No feature has it, as their names are trimmed.
pub(crate) const FREE_NAME: &str = " ";

/// Which of a root's objects to read with it.
#[derive(Clone, Copy)]
pub(crate) struct ReadSet<'a> {
    /// Whether to read the list of feature names.
    pub names: bool,
    /// Selects the hours whose manifests are read.
    pub hours: &'a (dyn Fn(i64, &HourEntry) -> bool + Sync),
    /// Whether the ledgers of those hours are read too.
    pub ledgers: bool,
    /// Selects the lists of files that are read.
    pub files: &'a (dyn Fn(u8) -> bool + Sync),
    /// Whether a manifest that is lost counts as empty, so that its hour can still be deleted.
    pub forgive_loss: bool,
}

impl ReadSet<'_> {
    pub(crate) const NONE: Self =
        Self { names: false, hours: &|_, _| false, ledgers: false, files: &|_| false, forgive_loss: false };
    pub(crate) const NAMES: Self = Self { names: true, ..Self::NONE };
}

/// A stream at one moment: its root, and the objects that a [`ReadSet`] selected. Hours that have expired are left out.
#[derive(Clone, Debug)]
pub(crate) struct StreamSnapshot {
    /// The root as stored; `None` for a stream that does not exist yet.
    pub stored: Option<Bytes>,
    pub root: Root,
    pub names: Vec<String>,
    pub hours: BTreeMap<i64, Manifest>,
    pub ledgers: BTreeMap<i64, Ledger>,
    pub files: BTreeMap<u8, Vec<FileMark>>,
    pub retention: Retention,
    pub now: i64,
    /// The time by which things may be deleted for their age.
    pub confirmed: i64,
    /// The hours that have expired by `now`, but not yet by `confirmed`. A commit keeps them.
    pub doubtful_hours: BTreeMap<i64, HourEntry>,
}

impl StreamSnapshot {
    /// The times that the store keeps.
    pub(crate) fn window(&self) -> RangeInclusive<i64> {
        self.retention.window(self.now)
    }

    /// The names that have an id, whether or not a published record has used it.
    pub(crate) fn taken_names(&self) -> impl Iterator<Item = &String> {
        self.names.iter().filter(|name| *name != FREE_NAME)
    }

    /// How many rows an hour has, in all its experiments.
    pub(crate) fn rows_in(&self, hour: i64) -> u64 {
        self.hours.get(&hour).into_iter().flat_map(Manifest::values).map(|bucket| bucket.records.all()).sum()
    }

    /// The features that published records have named, in the order of their names.
    pub(crate) fn features(&self) -> Vec<(&str, FeatureId)> {
        let all = self.names.iter().map(String::as_str).zip(0..);
        let mut named: Vec<_> = all.filter(|(_, id)| bits::get(&self.root.named, *id as usize)).collect();
        named.sort_unstable();
        named
    }
}

impl Stream {
    /// Reads the root and the objects in `read_set`. A stream that does not exist yet is empty.
    pub(crate) async fn snapshot(&self, read_set: ReadSet<'_>) -> Result<StreamSnapshot> {
        self.read_snapshot(read_set, self.store.retention().await?).await
    }

    /// As [`Self::snapshot`], with a window that a writer can rely on.
    pub(crate) async fn snapshot_for_writing(&self, read_set: ReadSet<'_>) -> Result<StreamSnapshot> {
        self.read_snapshot(read_set, self.verified_retention().await?).await
    }

    /// As [`Self::snapshot`], for a stream that must exist.
    pub(crate) async fn published(&self, read_set: ReadSet<'_>) -> Result<StreamSnapshot> {
        let snapshot = self.snapshot(read_set).await?;
        if snapshot.root.published {
            return Ok(snapshot);
        }
        Err(names::unknown("stream", self.name(), Self::list(&self.store).await?))
    }

    async fn read_snapshot(&self, read_set: ReadSet<'_>, retention: Retention) -> Result<StreamSnapshot> {
        let mut read: HashMap<(ObjectRef, u32), Option<Bytes>> = HashMap::default();
        loop {
            let stored = self.stored_root().await?;
            let now = self.store.now_millis();
            let mut root = stored.as_deref().map_or_else(|| Ok(Root::new(now)), formats::root::decode)?;
            if !root.is_plausible() {
                return Err(formats::root::ENVELOPE.damaged("its numbers are impossible"));
            }
            let confirmed = self.store.confirmed_millis().await?.min(now);
            let mut doubtful_hours = root.hours.split_off(retention.window(confirmed).start());
            root.hours = doubtful_hours.split_off(retention.window(now).start());
            // The store may let them go under today's retention, whatever it was when they were written.
            doubtful_hours
                .values_mut()
                .for_each(|it| it.ttl_seconds = it.ttl_seconds.min(seconds(retention.ttl_millis)));

            let names = root.names.filter(|_| read_set.names);
            let mut hours: Vec<_> = root.hours.iter().map(|(hour, entry)| (*hour, *entry)).collect();
            hours.retain(|(hour, entry)| (read_set.hours)(*hour, entry));
            let mut files: Vec<_> = root.files.iter().map(|(shard, list)| (*shard, *list)).collect();
            files.retain(|(shard, _)| (read_set.files)(*shard));

            let mut wanted: Vec<(ObjectRef, u32)> = names.iter().map(|names| (*names, 0)).collect();
            wanted.extend(hours.iter().map(|(_, entry)| (entry.manifest, 0)));
            let ledger_parts = |entry: &HourEntry| {
                entry.ledger.filter(|_| read_set.ledgers).into_iter().flat_map(ObjectRef::all_parts)
            };
            wanted.extend(hours.iter().flat_map(|(_, entry)| ledger_parts(entry)));
            wanted.extend(files.iter().map(|(_, list)| (*list, 0)));
            wanted.retain(|part| !read.contains_key(part));
            let values = objects::get(&*self.store, root.generation, &wanted).await?;
            let any_absent = values.contains(&None);
            read.extend(wanted.into_iter().zip(values));
            if any_absent {
                // A commit may have retired it just now. If so, the newer root no longer names it.
                continue;
            }

            // An object that is absent here was already absent before this root was read. So it has expired or is lost.
            let bytes_of = |object: &ObjectRef| read[&(*object, 0)].as_deref().ok_or_else(|| lost(object.millis()));
            let mut manifests = BTreeMap::new();
            let mut ledgers = BTreeMap::new();
            for (hour, entry) in hours {
                let is_loss_forgiven = read_set.forgive_loss || entry.may_have_expired(now);
                if read[&(entry.manifest, 0)].is_none() && is_loss_forgiven {
                    root.hours.remove(&hour);
                    continue;
                }
                manifests.insert(hour, plausible_manifest(bytes_of(&entry.manifest)?)?);
                let parts: Option<Vec<_>> = ledger_parts(&entry).map(|part| read[&part].as_deref()).collect();
                let parts = parts.or(is_loss_forgiven.then(Vec::new)).ok_or_else(|| lost(Some(hour)))?;
                if read_set.ledgers {
                    ledgers.insert(hour, formats::ledger::decode(&parts)?);
                }
            }
            let names = match names {
                Some(names) => formats::lists::decode_features(bytes_of(&names)?)?,
                None => Vec::new(),
            };
            let files = files.iter().map(|(shard, list)| Ok((*shard, formats::lists::decode_files(bytes_of(list)?)?)));
            let files = files.collect::<Result<_>>()?;
            return Ok(StreamSnapshot {
                stored,
                root,
                names,
                hours: manifests,
                ledgers,
                files,
                retention,
                now,
                confirmed,
                doubtful_hours,
            });
        }
    }
}

fn plausible_manifest(bytes: &[u8]) -> Result<Manifest> {
    let manifest = formats::manifest::decode(bytes)?;
    if !manifest.values().all(HourBucket::is_plausible) {
        return Err(formats::manifest::ENVELOPE.damaged("its list of segments is impossible"));
    }
    Ok(manifest)
}

/// The error for a value that the newest root names but the store does not have.
pub(crate) fn lost(hour: Option<i64>) -> Error {
    match hour {
        Some(hour) => Error::corrupt(format_args!(
            "the store has lost a value of the hour {} UTC; delete that hour from the stream and ingest it again",
            format_minute(hour)
        )),
        None => Error::corrupt("the store has lost one of the stream's lists; delete the stream and ingest it again"),
    }
}
