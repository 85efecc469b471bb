//! Objects that have been written but not published.

use kvstore_api::{Bytes, HOUR_MILLIS, KVStore};
use stats_core::{Error, Result};

use super::catalog::seconds;
use super::{Life, Object, Root, StoredSegment, objects};
use crate::segment::Segment;

/// Hands out fresh ids, and later says whether a root can still publish them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Staging {
    pub life: Life,
    created: u64,
}

/// Objects on their way to the store.
#[derive(Default)]
pub(crate) struct Upload(pub Vec<(Object, Vec<Bytes>)>);

impl Staging {
    pub(crate) fn new(root: &Root, now_millis: i64) -> Self {
        // A slow clock must not date objects into a span that is being swept.
        Self { life: root.life, created: seconds(now_millis).max(root.fence) }
    }

    pub(crate) fn add(&self, upload: &mut Upload, hour: Option<i64>, parts: Vec<Bytes>) -> Object {
        let hour = hour.map(|hour| (hour / HOUR_MILLIS) as u32);
        let object = Object { created: self.created, id: objects::random(), hour, parts: parts.len() as u32 };
        upload.0.push((object, parts));
        object
    }

    pub(crate) fn add_pages(&self, upload: &mut Upload, hour: i64, segment: &Segment) -> StoredSegment {
        let pages = self.add(upload, Some(hour), segment.pages.clone());
        let bytes = segment.pages.iter().map(Bytes::len).sum();
        StoredSegment { pages, records: segment.records, width: segment.width, bytes }
    }

    pub(crate) async fn write(&self, store: &dyn KVStore, upload: Upload) -> Result<()> {
        objects::put(store, self.life, upload.0).await
    }

    /// Deletes objects that are certain not to have been published. What a failure leaves is swept later.
    pub(crate) async fn discard(&self, store: &dyn KVStore, unpublished: &[Object]) {
        objects::delete(store, self.life, unpublished).await.ok();
    }

    pub(crate) fn check(&self, root: &Root) -> Result<()> {
        if root.life != self.life {
            return Err(Error::conflict("the stream was deleted meanwhile"));
        }
        if root.fence > self.created {
            return Err(Error::conflict("the work was unpublished for so long that it was swept away"));
        }
        Ok(())
    }
}
