//! Changing a stream: edit a snapshot, write what changed under fresh ids, and swap the root.

use std::collections::BTreeSet;
use std::time::Duration;

use kvstore_api::{Bytes, MAX_VALUE_BYTES};
use stats_core::{Error, Result};

use super::catalog::{HourBucket, HourEntry, Manifest, Root, seconds};
use super::snapshot::{ReadSet, StreamSnapshot};
use super::staging::{Staging, Upload};
use super::{merge_policy, objects};
use crate::formats;
use crate::stream::Stream;

pub(crate) const ATTEMPTS: u32 = 200;
const REMEMBERED_COMMITS: usize = 32;

impl Stream {
    /// Applies `edit` atomically, and returns the stream as it is afterwards.
    ///
    /// Whenever another writer gets in first, `edit` is called again on a newer snapshot. It may change the root, and
    /// only those objects that are in `read_set`. Objects that the stream no longer names afterwards are deleted.
    pub(crate) async fn commit(
        &self,
        read_set: ReadSet<'_>,
        mut edit: impl FnMut(&mut StreamSnapshot) -> Result<()> + Send,
    ) -> Result<StreamSnapshot> {
        for attempt in 0..ATTEMPTS {
            let before = self.snapshot_for_writing(read_set).await?;
            let mut after = before.clone();
            edit(&mut after)?;
            let staging = Staging::new(&after.root, after.now);
            let upload = link_changes(&before, &mut after, &staging);
            if after.root.generation == before.root.generation {
                after.root.hours = after.doubtful_hours.clone().into_iter().chain(after.root.hours).collect();
            }
            if before.stored.as_ref() == Some(&formats::root::encode(&after.root)) && after.root.retired.is_empty() {
                return Ok(after);
            }
            let written: Vec<_> = upload.0.iter().map(|(object, _)| *object).collect();
            staging.write(&*self.store, upload).await?;
            if let Some(stored) = self.swap_root(before.stored, &mut after.root).await? {
                after.stored = Some(stored);
                // The commit stands either way, and the next one deletes what this one could not.
                if let Err(error) = self.delete_retired(&after).await {
                    tracing::debug!(stream = self.name(), %error, "retired objects are left for the next commit");
                }
                return Ok(after);
            }
            tracing::debug!(stream = self.name(), attempt, "another writer committed first; trying again");
            staging.discard(&*self.store, &written).await;
            make_way(attempt).await;
        }
        Err(overcrowded())
    }

    /// Returns the root as stored, or `None` if it is certain that another writer got in first.
    async fn swap_root(&self, expected: Option<Bytes>, root: &mut Root) -> Result<Option<Bytes>> {
        let id = objects::random();
        root.commits.drain(..root.commits.len().saturating_sub(REMEMBERED_COMMITS - 1));
        root.commits.push(id);
        root.revision = root.next_revision();
        let new = formats::root::encode(root);
        if new.len() > MAX_VALUE_BYTES {
            return Err(Error::invalid("the stream's list of hours has outgrown 8 MiB; delete old hours"));
        }
        match self.swap_stored_root(expected, new.clone()).await {
            Ok(swapped) => Ok(swapped.then_some(new)),
            Err(error) => {
                // The swap may have been applied although its answer was lost.
                let current = self.stored_root().await.ok().flatten();
                let applied = current.and_then(|bytes| formats::root::decode(&bytes).ok());
                if applied.is_some_and(|root| root.commits.contains(&id)) { Ok(Some(new)) } else { Err(error) }
            }
        }
    }

    async fn delete_retired(&self, published: &StreamSnapshot) -> Result<()> {
        if !published.root.retired.is_empty() {
            objects::delete(&*self.store, published.root.generation, &published.root.retired).await?;
            // If another writer gets in first, its root still has the list, and that writer clears it.
            let cleared = formats::root::encode(&Root { retired: Vec::new(), ..published.root.clone() });
            self.swap_stored_root(published.stored.clone(), cleared).await?;
        }
        Ok(())
    }
}

/// Waits for a moment, and for longer after each attempt that another writer has overtaken.
pub(crate) async fn make_way(attempt: u32) {
    tokio::time::sleep(Duration::from_millis(fastrand::u64(..2 << attempt.min(8)))).await;
}

pub(crate) fn overcrowded() -> Error {
    Error::unavailable("too many processes are writing to the stream at once")
}

/// Gives each part that differs a new object, points the root at it, and retires what is no longer named.
fn link_changes(before: &StreamSnapshot, after: &mut StreamSnapshot, staging: &Staging) -> Upload {
    let mut upload = Upload::default();
    let root = &mut after.root;
    if after.names != before.names {
        let names = staging.add(&mut upload, None, vec![formats::lists::encode_features(&after.names)]);
        root.retired.extend(root.names.replace(names));
    }
    for (shard, marks) in after.files.iter().filter(|(shard, marks)| before.files.get(shard) != Some(marks)) {
        root.retired.extend(root.files.remove(shard));
        if !marks.is_empty() {
            root.files.insert(*shard, staging.add(&mut upload, None, vec![formats::lists::encode_files(marks)]));
        }
    }
    let hours: BTreeSet<i64> = after.hours.keys().copied().collect();
    hours.into_iter().for_each(|hour| link_hour(hour, before, after, staging, &mut upload));
    upload
}

fn link_hour(hour: i64, before: &StreamSnapshot, after: &mut StreamSnapshot, staging: &Staging, upload: &mut Upload) {
    let manifest = &after.hours[&hour];
    let changed_ledger = after.ledgers.get(&hour).filter(|ledger| before.ledgers.get(&hour) != Some(ledger));
    if before.hours.get(&hour) == Some(manifest) && changed_ledger.is_none() {
        return;
    }
    let root = &mut after.root;
    let named = |manifest: &Manifest| manifest.values().flat_map(HourBucket::objects).collect::<Vec<_>>();
    let mut kept: foldhash::HashSet<_> = named(manifest).into_iter().collect();
    let old = root.hours.remove(&hour);
    debug_assert!(old.is_none() || before.hours.contains_key(&hour), "an hour is overwritten that was not read");
    if !manifest.is_empty() {
        let ledger = changed_ledger.map(|ledger| staging.add(upload, Some(hour), formats::ledger::encode(ledger)));
        let entry = HourEntry {
            manifest: staging.add(upload, Some(hour), vec![formats::manifest::encode(manifest)]),
            ledger: ledger.or(old.and_then(|old| old.ledger)),
            born: old.map_or(root.next_revision(), |old| old.born),
            has_segments: manifest.values().any(|bucket| !bucket.segments.is_empty()),
            is_compacted: manifest.values().all(merge_policy::is_compacted),
            ttl_seconds: seconds(after.retention.ttl_millis),
        };
        kept.extend(entry.ledger);
        root.hours.insert(hour, entry);
    }
    let earlier = before.hours.get(&hour).into_iter().flat_map(named).chain(old.iter().flat_map(HourEntry::objects));
    root.retired.extend(earlier.filter(|object| !kept.contains(object)));
}
