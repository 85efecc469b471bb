//! Objects that have been written but not published.

use kvstore_api::{Bytes, HOUR_MILLIS, KVStore};
use stats_core::{Error, Result};

use super::catalog::{OwnersRef, Root, SegmentRef, seconds};
use super::objects::{self, Generation, ObjectRef};
use crate::segment::{CodedOwners, Segment};

/// Gives fresh ids to the objects of one piece of work, and later tells whether they can still be published.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Staging {
    pub generation: Generation,
    pub names_epoch: u64,
    created: u64,
}

/// Objects on their way to the store.
#[derive(Default)]
pub(crate) struct Upload(pub Vec<(ObjectRef, Vec<Bytes>)>);

impl Staging {
    pub(crate) fn new(root: &Root, now_millis: i64) -> Self {
        // A slow clock must not date objects into a span that is being swept.
        Self {
            generation: root.generation,
            names_epoch: root.names_epoch,
            created: seconds(now_millis).max(root.fence),
        }
    }

    pub(crate) fn add(&self, upload: &mut Upload, hour: Option<i64>, parts: Vec<Bytes>) -> ObjectRef {
        let hour = hour.map(|hour| (hour / HOUR_MILLIS) as u32);
        let object = ObjectRef { created: self.created, id: objects::random(), hour, parts: parts.len() as u32 };
        upload.0.push((object, parts));
        object
    }

    pub(crate) fn add_pages(&self, upload: &mut Upload, hour: i64, segment: &Segment) -> SegmentRef {
        let pages = self.add(upload, Some(hour), segment.pages.clone());
        let bytes = segment.pages.iter().map(Bytes::len).sum();
        let owners = match &segment.owners {
            CodedOwners::One(file) => OwnersRef::One(*file),
            CodedOwners::Several(parts) => OwnersRef::Several(self.add(upload, Some(hour), parts.clone())),
        };
        SegmentRef { pages, records: segment.records, width: segment.width, bytes, owners }
    }

    pub(crate) async fn write(&self, store: &dyn KVStore, upload: Upload) -> Result<()> {
        let all: Vec<_> = upload.0.iter().map(|(object, _)| *object).collect();
        let written = objects::put(store, self.generation, upload.0).await;
        // A store that is full must not be left any fuller.
        if written.as_ref().is_err_and(|error| !error.is_transient()) {
            self.discard(store, &all).await;
        }
        written
    }

    /// Deletes objects that are certain not to have been published. What a failure leaves is swept later.
    pub(crate) async fn discard(&self, store: &dyn KVStore, unpublished: &[ObjectRef]) {
        objects::delete(store, self.generation, unpublished).await.ok();
    }

    /// Fails with a conflict if a commit on top of `root` must not name these objects.
    pub(crate) fn check(&self, root: &Root) -> Result<()> {
        if root.generation != self.generation {
            return Err(Error::conflict("the stream was deleted meanwhile"));
        }
        if root.names_epoch != self.names_epoch {
            return Err(Error::conflict("the names of unused features were freed meanwhile"));
        }
        if root.fence > self.created {
            return Err(Error::conflict("the work was unpublished for so long that it was swept away"));
        }
        Ok(())
    }
}
