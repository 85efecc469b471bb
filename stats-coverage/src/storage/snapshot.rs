//! Reading a root together with the objects that it names.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use foldhash::HashMap;
use kvstore_api::{Bytes, GetRequest, KVStoreExt, Retention};
use serde::de::DeserializeOwned;
use stats_core::{Error, Result};

use super::{Cell, FileMark, HourEntry, Manifest, Object, ROOTS, Root, objects};
use crate::{Stream, format};

/// Which of a root's objects to read with it.
#[derive(Clone, Copy)]
pub(crate) struct Parts<'a> {
    pub names: bool,
    pub hours: &'a (dyn Fn(i64, &HourEntry) -> bool + Sync),
    pub files: &'a (dyn Fn(u8) -> bool + Sync),
    /// Whether a manifest that is lost counts as empty, so that its hour can still be deleted.
    pub forgive_loss: bool,
}

impl Parts<'_> {
    pub(crate) const NONE: Self = Self { names: false, hours: &|_, _| false, files: &|_| false, forgive_loss: false };
    pub(crate) const NAMES: Self = Self { names: true, ..Self::NONE };
}

/// A stream at one moment. It lacks the hours that have expired.
#[derive(Clone, Debug)]
pub(crate) struct Snapshot {
    /// The root as stored; `None` for a stream that does not exist yet.
    pub stored: Option<Bytes>,
    pub root: Root,
    pub names: Vec<String>,
    pub hours: BTreeMap<i64, Manifest>,
    pub files: BTreeMap<u8, Vec<FileMark>>,
    pub retention: Retention,
    pub now: i64,
}

impl Snapshot {
    /// The times that the store keeps.
    pub(crate) fn window(&self) -> RangeInclusive<i64> {
        self.retention.window(self.now)
    }
}

impl Stream {
    pub(crate) async fn stored_root(&self) -> Result<Option<Bytes>> {
        Ok(self.store.get(GetRequest::new(ROOTS, self.root_key())).await?.pop().map(|value| value.bytes))
    }

    /// Reads the root and `parts`. When a commit retires one of them meanwhile, it reads the newer root.
    pub(crate) async fn snapshot(&self, parts: Parts<'_>) -> Result<Snapshot> {
        let retention = self.store.retention().await?;
        let mut read: HashMap<Object, Option<Bytes>> = HashMap::default();
        loop {
            let stored = self.stored_root().await?;
            let now = self.store.now_millis();
            let mut root = stored.as_deref().map_or_else(|| Ok(Root::new(now)), format::open)?;
            if !root.is_sound() {
                return Err(crate::format::damaged("the stream's root is impossible"));
            }
            root.hours = root.hours.split_off(retention.window(now).start());

            let names = root.names.filter(|_| parts.names);
            let mut hours: Vec<_> = root.hours.iter().map(|(hour, entry)| (*hour, *entry)).collect();
            hours.retain(|(hour, entry)| (parts.hours)(*hour, entry));
            let mut files: Vec<_> = root.files.iter().map(|(shard, list)| (*shard, *list)).collect();
            files.retain(|(shard, _)| (parts.files)(*shard));

            let mut wanted: Vec<(Object, u32)> = names.iter().map(|names| (*names, 0)).collect();
            wanted.extend(hours.iter().map(|(_, entry)| (entry.manifest, 0)));
            wanted.extend(files.iter().map(|(_, list)| (*list, 0)));
            wanted.retain(|(object, _)| !read.contains_key(object));
            let values = objects::get(&*self.store, root.life, &wanted).await?;
            let any_absent = values.contains(&None);
            read.extend(wanted.into_iter().map(|(object, _)| object).zip(values));
            if any_absent {
                continue;
            }

            // Whatever is absent now was absent before this root was read, so it was not retired.
            let mut manifests = BTreeMap::new();
            for (hour, entry) in hours {
                if read[&entry.manifest].is_none() && (parts.forgive_loss || entry.may_have_expired(now)) {
                    root.hours.remove(&hour);
                } else {
                    let manifest: Manifest = open(&read, &entry.manifest)?;
                    if !manifest.values().all(Cell::is_sound) {
                        return Err(crate::format::damaged("the list of an hour's segments is impossible"));
                    }
                    manifests.insert(hour, manifest);
                }
            }
            let names = names.map(|names| open(&read, &names)).transpose()?.unwrap_or_default();
            let files = files.iter().map(|(shard, list)| Ok((*shard, open(&read, list)?))).collect::<Result<_>>()?;
            return Ok(Snapshot { stored, root, names, hours: manifests, files, retention, now });
        }
    }
}

fn open<T: DeserializeOwned>(read: &HashMap<Object, Option<Bytes>>, object: &Object) -> Result<T> {
    format::open(read[object].as_deref().ok_or_else(|| lost(object.millis()))?)
}

/// The error for a value that the newest root names but the store does not have.
pub(crate) fn lost(hour: Option<i64>) -> Error {
    match hour.and_then(chrono::DateTime::from_timestamp_millis) {
        Some(hour) => crate::format::damaged(format_args!(
            "the store has lost a value of the hour {hour}; delete that hour from the stream and ingest it again"
        )),
        None => crate::format::damaged(
            "the store has lost one of the stream's lists; delete the stream and ingest it again",
        ),
    }
}
