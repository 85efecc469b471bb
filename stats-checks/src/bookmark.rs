//! Where a run leaves what the next should know of a subject, such as the periods that it has judged.
//!
//! It is a timed cell, because those are written in batches, while a swap per table would take several times as long
//! as the check. It needs no swap: whichever run writes last, what it wrote was judged, so at worst a period is judged
//! twice. It also expires by itself once its subject is gone.

use kvstore_api::{Bytes, DeleteRequest, GetRequest, GetResponse, KVStore, PutRequest};
use stats_core::Result;
use stats_core::time::WEEK;

use crate::Subject;
use crate::state::{self, DATASET, State};

/// A cell is dated at the end of the current span of this length, so that runs overwrite one cell, and that cell
/// outlives the statistics it describes under any retention.
const SPAN: i64 = 4 * WEEK;

pub(crate) struct Bookmark<T> {
    key: Bytes,
    /// The date of a cell that a newer one has replaced.
    superseded: Option<i64>,
    pub(crate) value: T,
}

impl<T: State> Bookmark<T> {
    pub(crate) async fn read_many(store: &dyn KVStore, name: &str, subjects: &[Subject]) -> Vec<Result<Self>> {
        let request = |subject| GetRequest::new(DATASET, state::key(name, subject)).between(0, None);
        let responses = store.multi_get(subjects.iter().map(request).collect()).await;
        responses.into_iter().map(Self::decode).collect()
    }

    fn decode(response: GetResponse) -> Result<Self> {
        let (key, mut cells) = (response.request.key_bytes, response.values?);
        let value = state::decode(&key, cells.pop().map(|cell| cell.bytes).as_ref())?;
        Ok(Self { key, superseded: cells.last().map(|cell| cell.millis), value })
    }

    pub(crate) fn move_to(self, value: &T, now: i64) -> Result<Moves> {
        let mut moves = Moves::default();
        if *value != self.value {
            let value = T::ENVELOPE.seal(value);
            moves.puts.push(PutRequest::new(DATASET, self.key.clone(), value).at((now / SPAN + 1) * SPAN));
        }
        moves.deletes.extend(self.superseded.map(|last| DeleteRequest::new(DATASET, self.key).between(0, last)));
        Ok(moves)
    }
}

/// Writes that wait to be sent together.
#[derive(Default)]
pub(crate) struct Moves {
    puts: Vec<PutRequest>,
    deletes: Vec<DeleteRequest>,
}

impl Moves {
    pub(crate) fn add(&mut self, more: Self) {
        self.puts.extend(more.puts);
        self.deletes.extend(more.deletes);
    }

    pub(crate) async fn save(many: Vec<Self>, store: &dyn KVStore) -> Result<()> {
        let mut all = Self::default();
        many.into_iter().for_each(|moves| all.add(moves));
        let puts = store.multi_put(all.puts).await.into_iter().map(|put| put.map(drop));
        let outcome: kvstore_api::Result<()> = puts.chain(store.multi_delete(all.deletes).await).collect();
        outcome.map_err(|error| error.context("cannot record which periods were checked").into())
    }
}
