//! Where a run leaves what the next should know of a subject, such as the periods that it has judged.
//!
//! A bookmark is a timed cell. Those are written in batches, while a compare-and-swap for each table would take several
//! times as long as the check. Runs may overwrite each other's bookmarks, since at worst a period is then judged twice.
//! A timed cell also expires by itself once its subject is gone.

use kvstore_api::{Bytes, DeleteRequest, GetRequest, GetResponse, KVStore, PutRequest};
use stats_core::Result;
use stats_core::envelope::unless_damaged;
use stats_core::time::WEEK;

use crate::formats::{DATASET, Record};
use crate::shared_record;

/// A cell is dated at the end of the current span of this length, so that runs overwrite one cell, and that cell
/// outlives the statistics it describes under any retention.
const SPAN: i64 = 4 * WEEK;

pub(crate) struct Bookmark<T> {
    key: Bytes,
    /// The dates of its cells, oldest first. The value is that of the last.
    dates: Vec<i64>,
    pub(crate) value: T,
}

impl<T: Record> Bookmark<T> {
    pub(crate) async fn read_many(store: &dyn KVStore, keys: Vec<String>) -> Vec<Result<Self>> {
        let requests = keys.into_iter().map(|key| GetRequest::new(DATASET, key).between(0, None));
        store.multi_get(requests.collect()).await.into_iter().map(Self::decode).collect()
    }

    /// A damaged bookmark counts as none, so that the checks go on.
    fn decode(response: GetResponse) -> Result<Self> {
        let key = response.request.key_bytes;
        let cells = response.values?;
        let value = unless_damaged(shared_record::decode(&key, cells.last().map(|cell| &cell.bytes)))?;
        Ok(Self { key, dates: cells.iter().map(|cell| cell.millis).collect(), value: value.unwrap_or_default() })
    }

    pub(crate) fn move_to(self, value: &T, now: i64) -> BookmarkWrites {
        let mut writes = BookmarkWrites::default();
        let (older, last) = self.dates.split_at(self.dates.len().saturating_sub(1));
        let mut outdated = older.to_vec();
        let date = (now / SPAN + 1) * SPAN;
        if *value != self.value {
            writes.puts.push(PutRequest::new(DATASET, self.key.clone(), value.encode()).at(date));
            // A cell from a clock that was ahead would hide this one.
            outdated.extend(last.iter().filter(|last| **last > date));
            outdated.retain(|outdated| *outdated != date);
        }
        let delete = |date| DeleteRequest::new(DATASET, self.key.clone()).between(date, date);
        writes.deletes.extend(outdated.into_iter().map(delete));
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
