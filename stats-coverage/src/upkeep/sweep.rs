//! Deleting what killed writers staged but never published.
//!
//! A staged object may also belong to a writer that is only slow. So the sweep first raises the root's fence, and no
//! object created before the fence can be published any more. Any such object that the stream does not name is then
//! garbage for good.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use kvstore_api::{DeleteRequest, ListRequest};
use stats_core::Result;

use super::names::Freeing;
use crate::Stream;
use crate::formats::versions::{ANY_OBJECT, refuse_newer};
use crate::storage::objects::{self, DATASET};
use crate::storage::{FileMark, Generation, HourEntry, ObjectRef, ReadSet, StreamSnapshot, seconds};

/// How long a writer may take from staging to publishing.
const GRACE_SECONDS: u64 = 6 * 3600;
/// A stream is swept at most this often.
const INTERVAL_SECONDS: u64 = 3600;
/// How many pieces of garbage are read at once to look at their versions.
const GARBAGE_AT_ONCE: usize = 128;
/// How many files whose hours have all expired are remembered in each of the 256 lists of files.
const EXPIRED_FILES_KEPT: usize = 1000;

impl Stream {
    pub(super) async fn sweep(&self, snapshot: &StreamSnapshot) -> Result<()> {
        self.erase_generations(&snapshot.root.deleted_generations).await?;
        let generation = snapshot.root.generation;
        let swept = snapshot.root.swept;
        let fence = seconds(snapshot.confirmed).saturating_sub(GRACE_SECONDS);
        if fence < swept + INTERVAL_SECONDS {
            return Ok(());
        }
        let raise_fence = |stream: &mut StreamSnapshot| {
            stream.root.fence = stream.root.fence.max(fence);
            let oldest = *stream.retention.window(stream.confirmed).start();
            stream.files.values_mut().for_each(|marks| forget_expired(marks, oldest));
            Ok(())
        };
        self.commit(ReadSet { files: &|_| true, ..ReadSet::NONE }, raise_fence).await?;
        self.free_names(Freeing::All).await?;

        let mut request = ListRequest::new(DATASET, generation.prefix());
        request.start_after = Some(generation.keys_from(swept).into());
        while request.start_after.is_some() {
            let page = self.store.list(request.clone()).await?;
            let end = generation.keys_from(fence);
            let keys: Vec<_> = page.keys.iter().take_while(|key| key[..] < *end.as_bytes()).collect();
            request.start_after = page.next.filter(|_| keys.len() == page.keys.len());
            let listed = keys.into_iter().filter_map(|key| ObjectRef::from_key(key)).collect();
            self.delete_unnamed(generation, listed).await?;
        }
        let finish = |stream: &mut StreamSnapshot| {
            if stream.root.generation == generation {
                stream.root.swept = stream.root.swept.max(fence);
            }
            Ok(())
        };
        self.commit(ReadSet::NONE, finish).await.map(drop)
    }

    async fn delete_unnamed(&self, generation: Generation, mut listed: Vec<ObjectRef>) -> Result<()> {
        let hours: BTreeSet<i64> = listed.iter().filter_map(ObjectRef::millis).collect();
        let stream = self.snapshot(ReadSet { hours: &|hour, _| hours.contains(&hour), ..ReadSet::NONE }).await?;
        let root = &stream.root;
        let named: HashSet<u64> =
            (stream.hours.values().flat_map(|hour| hour.values()).flat_map(|bucket| bucket.objects()))
                .chain(root.hours.values().flat_map(HourEntry::objects))
                .chain(root.files.values().copied())
                .chain(root.names)
                .map(|object| object.id)
                .collect();
        // An hour outside this client's view of the retention is left to expire by itself.
        listed.retain(|object| object.millis().is_none_or(|hour| stream.window().contains(&hour)));
        listed.retain(|object| !named.contains(&object.id));
        listed.sort_by_key(|object| object.parts);
        let whole: HashMap<u64, ObjectRef> = listed.into_iter().map(|object| (object.id, object)).collect();
        for garbage in Vec::from_iter(whole.into_values()).chunks(GARBAGE_AT_ONCE) {
            self.delete_unless_newer(generation, garbage).await?;
        }
        Ok(())
    }

    /// This release cannot know how a newer one uses its objects, so it leaves them alone even if nothing names them.
    async fn delete_unless_newer(&self, generation: Generation, garbage: &[ObjectRef]) -> Result<()> {
        // The last part is the one that was listed. A killed writer may not have written the others.
        let last_parts: Vec<_> = garbage.iter().map(|object| (*object, object.parts - 1)).collect();
        let mut known = Vec::new();
        for (object, bytes) in garbage.iter().zip(objects::get(&*self.store, generation, &last_parts).await?) {
            if bytes.is_none_or(|bytes| refuse_newer(ANY_OBJECT, &bytes).is_ok()) {
                known.push(*object);
            }
        }
        let newer = garbage.len() - known.len();
        tracing::debug!(stream = self.name(), deleted = known.len(), newer, "swept objects that were never published");
        objects::delete(&*self.store, generation, &known).await
    }

    /// Deletes every object of these generations, which belonged to the stream before it was deleted.
    pub(super) async fn erase_generations(&self, deleted: &[Generation]) -> Result<()> {
        for generation in deleted {
            let mut request = ListRequest::new(DATASET, generation.prefix());
            loop {
                let page = self.store.list(request.clone()).await?;
                let deletes = page.keys.into_iter().map(|key| DeleteRequest::new(DATASET, key)).collect();
                self.store.multi_delete(deletes).await.into_iter().collect::<Result<(), _>>()?;
                request.start_after = page.next;
                if request.start_after.is_none() {
                    break;
                }
            }
            let forget = |stream: &mut StreamSnapshot| {
                stream.root.deleted_generations.retain(|other| other != generation);
                Ok(())
            };
            self.commit(ReadSet::NONE, forget).await?;
        }
        Ok(())
    }
}

/// Forgets all but the newest of the files whose hours have all expired.
///
/// Some are remembered because a folder that is ingested again and again still has its old files. If they looked new,
/// they would be read again each time.
fn forget_expired(marks: &mut Vec<FileMark>, oldest_hour: i64) {
    let is_expired = |mark: &FileMark| mark.hours.last().is_none_or(|last| last < oldest_hour);
    let surplus = marks.iter().filter(|mark| is_expired(mark)).count().saturating_sub(EXPIRED_FILES_KEPT);
    marks.extract_if(.., |mark| is_expired(mark)).take(surplus).for_each(drop);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::Hours;

    #[test]
    fn only_the_last_expired_files_are_remembered() {
        let mark = |hour: i64| FileMark { hours: Hours::default().with([hour]), ..FileMark::default() };
        let mut marks: Vec<_> = (0..1500).map(mark).collect();
        forget_expired(&mut marks, 1200);
        assert!(marks.iter().filter_map(|mark| mark.hours.last()).eq(200..1500));
    }
}
