//! Deleting what killed writers staged but never published.
//!
//! The sweep first moves the root's fence, after which no object from before it can be published. Whatever is then
//! unnamed is garbage for good, even if its writer was only paused.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use kvstore_api::{DeleteRequest, ListRequest};
use stats_core::Result;

use crate::Stream;
use crate::storage::objects::{self, DATASET};
use crate::storage::{FileMark, Life, Object, Parts, Snapshot, seconds};

/// How long a writer may take from staging to publishing.
const GRACE_SECONDS: u64 = 6 * 3600;
const INTERVAL_SECONDS: u64 = 3600;
/// In each of the 256 lists of files.
const EXPIRED_FILES_KEPT: usize = 1000;

impl Stream {
    pub(super) async fn sweep(&self, snapshot: &Snapshot) -> Result<()> {
        self.erase_ended_lives(&snapshot.root.ended).await?;
        let (life, swept) = (snapshot.root.life, snapshot.root.swept);
        let fence = seconds(snapshot.now).saturating_sub(GRACE_SECONDS);
        if fence < swept + INTERVAL_SECONDS {
            return Ok(());
        }
        let raise_fence = |stream: &mut Snapshot| {
            stream.root.fence = stream.root.fence.max(fence);
            let oldest = *stream.window().start();
            stream.files.values_mut().for_each(|marks| forget_expired(marks, oldest));
            Ok(())
        };
        self.commit(Parts { files: &|_| true, ..Parts::NONE }, raise_fence).await?;

        let mut request = ListRequest::new(DATASET, life.prefix());
        request.start_after = Some(life.keys_from(swept).into());
        while request.start_after.is_some() {
            let page = self.store.list(request.clone()).await?;
            let end = life.keys_from(fence);
            let keys: Vec<_> = page.keys.iter().take_while(|key| key[..] < *end.as_bytes()).collect();
            request.start_after = page.next.filter(|_| keys.len() == page.keys.len());
            let listed = keys.into_iter().filter_map(|key| Object::from_key(key)).collect();
            self.delete_unnamed(life, listed).await?;
        }
        let finish = |stream: &mut Snapshot| {
            if stream.root.life == life {
                stream.root.swept = stream.root.swept.max(fence);
            }
            Ok(())
        };
        self.commit(Parts::NONE, finish).await.map(drop)
    }

    async fn delete_unnamed(&self, life: Life, mut listed: Vec<Object>) -> Result<()> {
        let hours: BTreeSet<i64> = listed.iter().filter_map(Object::millis).collect();
        let stream = self.snapshot(Parts { hours: &|hour, _| hours.contains(&hour), ..Parts::NONE }).await?;
        let root = &stream.root;
        let named: HashSet<u64> =
            (stream.hours.values().flat_map(|hour| hour.values()).flat_map(|cell| cell.objects()))
                .chain(root.hours.values().map(|entry| entry.manifest))
                .chain(root.files.values().copied())
                .chain(root.names)
                .map(|object| object.id)
                .collect();
        // An hour outside this client's view of the retention is left to expire by itself.
        listed.retain(|object| object.millis().is_none_or(|hour| stream.window().contains(&hour)));
        listed.retain(|object| !named.contains(&object.id));
        listed.sort_by_key(|object| object.parts);
        let whole: HashMap<u64, Object> = listed.into_iter().map(|object| (object.id, object)).collect();
        objects::delete(&*self.store, life, &Vec::from_iter(whole.into_values())).await
    }

    pub(super) async fn erase_ended_lives(&self, ended: &[Life]) -> Result<()> {
        for life in ended {
            let mut request = ListRequest::new(DATASET, life.prefix());
            loop {
                let page = self.store.list(request.clone()).await?;
                let deletes = page.keys.into_iter().map(|key| DeleteRequest::new(DATASET, key)).collect();
                self.store.multi_delete(deletes).await.into_iter().collect::<Result<(), _>>()?;
                request.start_after = page.next;
                if request.start_after.is_none() {
                    break;
                }
            }
            let forget = |stream: &mut Snapshot| {
                stream.root.ended.retain(|other| other != life);
                Ok(())
            };
            self.commit(Parts::NONE, forget).await?;
        }
        Ok(())
    }
}

/// A folder that is ingested again and again still has its old files, which would be refused as too old if they looked
/// new. So the last of them are remembered, as files whose hours a longer retention would let in again.
fn forget_expired(marks: &mut Vec<FileMark>, oldest_hour: i64) {
    let is_expired = |mark: &FileMark| *mark.hours.end() < oldest_hour;
    let surplus = marks.iter().filter(|mark| is_expired(mark)).count().saturating_sub(EXPIRED_FILES_KEPT);
    marks.extract_if(.., |mark| is_expired(mark)).take(surplus).for_each(drop);
    marks.iter_mut().filter(|mark| is_expired(mark)).for_each(|mark| mark.gaps = vec![mark.hours.clone()]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_expired_files_are_remembered() {
        let mark = |hour: i64| {
            let (head, len, hash, opening, gaps, grown) = Default::default();
            FileMark { head, len, hash, opening, hours: hour..=hour, gaps, grown }
        };
        let mut marks: Vec<_> = (0..1500).map(mark).collect();
        forget_expired(&mut marks, 1200);
        assert!(marks.iter().map(|mark| *mark.hours.end()).eq(200..1500));
        assert!(marks.iter().all(|mark| mark.gaps.is_empty() == (*mark.hours.end() >= 1200)));
    }
}
