//! Changing a stream: edit a snapshot, write what changed under fresh ids, and swap the root.

use std::time::Duration;

use kvstore_api::{Bytes, MAX_VALUE_BYTES, SwapRequest};
use stats_core::{Error, Result};

use super::catalog::seconds;
use super::{HourEntry, Manifest, Parts, ROOTS, Root, Snapshot, Staging, Upload, objects};
use crate::upkeep::policy;
use crate::{Stream, format};

const ATTEMPTS: u32 = 200;
const REMEMBERED_COMMITS: usize = 32;

impl Stream {
    /// Applies `edit` atomically, calling it again whenever another writer gets in first, and returns the result.
    /// `edit` may change only the `parts` asked for. Objects that it leaves unnamed are deleted.
    pub(crate) async fn commit(
        &self,
        parts: Parts<'_>,
        mut edit: impl FnMut(&mut Snapshot) -> Result<()> + Send,
    ) -> Result<Snapshot> {
        for attempt in 0..ATTEMPTS {
            let before = self.snapshot(parts).await?;
            let mut after = before.clone();
            edit(&mut after)?;
            let staging = Staging::new(&after.root, after.now);
            let upload = link_changes(&before, &mut after, &staging);
            if before.stored.as_ref() == Some(&format::seal(&after.root)) && after.root.retired.is_empty() {
                return Ok(after);
            }
            let written: Vec<_> = upload.0.iter().map(|(object, _)| *object).collect();
            staging.write(&*self.store, upload).await?;
            if let Some(stored) = self.swap_root(before.stored, &mut after.root).await? {
                after.stored = Some(stored);
                // The commit stands either way, and the next one deletes what this one could not.
                self.delete_retired(&after).await.ok();
                return Ok(after);
            }
            staging.discard(&*self.store, &written).await;
            tokio::time::sleep(Duration::from_millis(fastrand::u64(..2 << attempt.min(8)))).await;
        }
        Err(stats_core::Error::unavailable("too many processes are writing to the stream at once").into())
    }

    /// Returns the root as stored, or `None` if it is certain that another writer got in first.
    async fn swap_root(&self, expected: Option<Bytes>, root: &mut Root) -> Result<Option<Bytes>> {
        let id = objects::random();
        root.commits.drain(..root.commits.len().saturating_sub(REMEMBERED_COMMITS - 1));
        root.commits.push(id);
        let new = format::seal(root);
        if new.len() > MAX_VALUE_BYTES {
            return Err(Error::invalid("the stream's list of hours has outgrown 8 MiB; delete old hours"));
        }
        match self.store.compare_and_swap(SwapRequest::new(ROOTS, self.root_key(), expected, Some(new.clone()))).await {
            Ok(swapped) => Ok(swapped.then_some(new)),
            Err(error) => {
                // The answer may be all that was lost.
                let current = self.stored_root().await.ok().flatten();
                let applied = current.and_then(|bytes| format::open::<Root>(&bytes).ok());
                if applied.is_some_and(|root| root.commits.contains(&id)) { Ok(Some(new)) } else { Err(error.into()) }
            }
        }
    }

    async fn delete_retired(&self, published: &Snapshot) -> Result<()> {
        if !published.root.retired.is_empty() {
            objects::delete(&*self.store, published.root.life, &published.root.retired).await?;
            // A writer that gets in first has inherited the list, and clears it in turn.
            let cleared = format::seal(&Root { retired: Vec::new(), ..published.root.clone() });
            let request = SwapRequest::new(ROOTS, self.root_key(), published.stored.clone(), Some(cleared));
            self.store.compare_and_swap(request).await?;
        }
        Ok(())
    }
}

/// Gives each part that differs a new object, points the root at it, and retires what is no longer named.
fn link_changes(before: &Snapshot, after: &mut Snapshot, staging: &Staging) -> Upload {
    let mut upload = Upload::default();
    let root = &mut after.root;
    if after.names != before.names {
        let names = staging.add(&mut upload, None, vec![format::seal(&after.names)]);
        root.retired.extend(root.names.replace(names));
    }
    for (shard, marks) in after.files.iter().filter(|(shard, marks)| before.files.get(shard) != Some(marks)) {
        root.retired.extend(root.files.remove(shard));
        if !marks.is_empty() {
            root.files.insert(*shard, staging.add(&mut upload, None, vec![format::seal(marks)]));
        }
    }
    for (hour, manifest) in after.hours.iter().filter(|(hour, manifest)| before.hours.get(hour) != Some(manifest)) {
        let named = |manifest: &Manifest| manifest.values().flat_map(|cell| cell.objects()).collect::<Vec<_>>();
        let kept: foldhash::HashSet<_> = named(manifest).into_iter().collect();
        root.retired.extend(before.hours.get(hour).into_iter().flat_map(named).filter(|old| !kept.contains(old)));
        root.retired.extend(root.hours.remove(hour).map(|entry| entry.manifest));
        if !manifest.is_empty() {
            let entry = HourEntry {
                manifest: staging.add(&mut upload, Some(*hour), vec![format::seal(manifest)]),
                has_segments: manifest.values().any(|cell| !cell.segments.is_empty()),
                tidy: manifest.values().all(policy::is_tidy),
                ttl: seconds(after.retention.ttl_millis),
            };
            root.hours.insert(*hour, entry);
        }
    }
    upload
}
