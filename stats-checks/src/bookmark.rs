//! Where a run leaves what the next should know of a subject, such as the periods that it has judged.
//!
//! A bookmark is a timed cell. Those are written in batches, while a compare-and-swap for each table would take several
//! times as long as the check. Runs may overwrite each other's bookmarks, since at worst a period is then judged twice.
//! A timed cell also expires by itself once its subject is gone.

use kvstore_api::{Bytes, DeleteRequest, GetRequest, GetResponse, KVStore, PutRequest};
use stats_core::Result;
use stats_core::time::WEEK;

use crate::formats::{DATASET, Record, StateKind};
use crate::shared_record;
use crate::subject::Subject;

/// A cell is dated at the end of the current span of this length, so that runs overwrite one cell, and that cell
/// outlives the statistics it describes under any retention.
const SPAN: i64 = 4 * WEEK;

pub(crate) struct Bookmark<T> {
    key: Bytes,
    /// The date of a cell that a newer one has replaced.
    superseded: Option<i64>,
    pub(crate) value: T,
}

impl<T: Record> Bookmark<T> {
    pub(crate) async fn read_many(store: &dyn KVStore, kind: StateKind, subjects: &[Subject]) -> Vec<Result<Self>> {
        let request = |subject| GetRequest::new(DATASET, kind.key(subject)).between(0, None);
        let responses = store.multi_get(subjects.iter().map(request).collect()).await;
        responses.into_iter().map(Self::decode).collect()
    }

    fn decode(response: GetResponse) -> Result<Self> {
        let key = response.request.key_bytes;
        let mut cells = response.values?;
        let value = shared_record::decode(&key, cells.pop().map(|cell| cell.bytes).as_ref())?;
        Ok(Self { key, superseded: cells.last().map(|cell| cell.millis), value })
    }

    pub(crate) fn move_to(self, value: &T, now: i64) -> BookmarkWrites {
        let mut writes = BookmarkWrites::default();
        if *value != self.value {
            let value = value.encode();
            writes.puts.push(PutRequest::new(DATASET, self.key.clone(), value).at((now / SPAN + 1) * SPAN));
        }
        writes.deletes.extend(self.superseded.map(|last| DeleteRequest::new(DATASET, self.key).between(0, last)));
        writes
    }
}

/// Writes that wait to be sent together.
#[derive(Default)]
pub(crate) struct BookmarkWrites {
    puts: Vec<PutRequest>,
    deletes: Vec<DeleteRequest>,
}

impl BookmarkWrites {
    pub(crate) fn add(&mut self, more: Self) {
        self.puts.extend(more.puts);
        self.deletes.extend(more.deletes);
    }

    pub(crate) async fn save(many: Vec<Self>, store: &dyn KVStore) -> Result<()> {
        let mut all = Self::default();
        many.into_iter().for_each(|writes| all.add(writes));
        let puts = store.multi_put(all.puts).await.into_iter().map(|put| put.map(drop));
        let outcome: kvstore_api::Result<()> = puts.chain(store.multi_delete(all.deletes).await).collect();
        outcome.map_err(|error| error.context("cannot record which periods were checked").into())
    }
}
