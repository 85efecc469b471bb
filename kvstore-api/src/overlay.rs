//! A store that reads through to another, and keeps its own writes in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::future::join_all;
use parking_lot::Mutex;

use crate::{
    DeleteRequest, GetRequest, GetResponse, KVStore, KVStoreExt, ListPage, ListRequest, PutOutcome, PutRequest, Result,
    Retention, SwapRequest, TimedValue,
};

/// Shows what a store would hold after some writes, and never changes it. It is for one task at a time, and applies no
/// limit but the retention's age.
pub struct Overlay {
    base: Arc<dyn KVStore>,
    /// By dataset and key.
    changes: Mutex<BTreeMap<(String, Bytes), Changes>>,
}

/// What has been done to one key.
#[derive(Clone, Default)]
struct Changes {
    /// Set once the plain value has been written or deleted.
    plain: Option<Option<TimedValue>>,
    cells: BTreeMap<i64, Bytes>,
    /// The base's cells at these times are gone.
    deleted: Vec<RangeInclusive<i64>>,
}

impl Overlay {
    /// An overlay without changes.
    pub fn on(base: Arc<dyn KVStore>) -> Self {
        Self { base, changes: Mutex::default() }
    }

    fn change(&self, dataset: String, key: Bytes, change: impl FnOnce(&mut Changes)) {
        change(self.changes.lock().entry((dataset, key)).or_default());
    }

    fn changes_of(&self, request: &GetRequest) -> Changes {
        self.changes.lock().get(&(request.dataset.clone(), request.key_bytes.clone())).cloned().unwrap_or_default()
    }

    fn is_changed(&self, dataset: &str, key: &Bytes) -> bool {
        self.changes.lock().contains_key(&(dataset.to_owned(), key.clone()))
    }

    async fn plain_value(&self, key: &GetRequest) -> Result<Option<TimedValue>> {
        if let Some(written) = self.changes_of(key).plain {
            return Ok(written);
        }
        // Without bounds, a key that has no plain value gives its cells.
        let mut found = self.base.get(key.clone()).await?;
        let is_plain = found.len() == 1 && found != self.base.get(key.clone().between(0, None)).await?;
        Ok(found.pop().filter(|_| is_plain))
    }

    /// `of_base` is the base's answer to the same request.
    async fn amend(&self, request: &GetRequest, mut of_base: Vec<TimedValue>) -> Result<Vec<TimedValue>> {
        if !self.is_changed(&request.dataset, &request.key_bytes) {
            return Ok(of_base);
        }
        if request.start_ts_millis.or(request.end_ts_millis).is_none() {
            if let Some(plain) = self.plain_value(request).await? {
                return Ok(vec![plain]);
            }
            of_base = self.base.get(request.clone().between(0, None)).await?;
        }
        let Changes { cells: written, deleted, .. } = self.changes_of(request);
        let times = span(request.start_ts_millis, request.end_ts_millis);
        of_base.retain(|cell| !deleted.iter().any(|times| times.contains(&cell.millis)));
        let mut cells: BTreeMap<_, _> = of_base.into_iter().map(|cell| (cell.millis, cell.bytes)).collect();
        cells.extend(written.into_iter().filter(|(millis, _)| times.contains(millis)));
        Ok(cells.into_iter().map(|(millis, bytes)| TimedValue { bytes, millis }).collect())
    }
}

fn span(start: Option<i64>, end: Option<i64>) -> RangeInclusive<i64> {
    start.unwrap_or(i64::MIN)..=end.unwrap_or(i64::MAX)
}

#[async_trait]
impl KVStore for Overlay {
    async fn multi_get(&self, requests: Vec<GetRequest>) -> Vec<GetResponse> {
        let amended = |GetResponse { request, values }| async move {
            let values = async { self.amend(&request, values?).await }.await;
            GetResponse { request, values }
        };
        join_all(self.base.multi_get(requests).await.into_iter().map(amended)).await
    }

    async fn multi_put(&self, requests: Vec<PutRequest>) -> Vec<Result<PutOutcome>> {
        let now = self.now_millis();
        let oldest = self.retention().await.map(|retention| *retention.window(now).start());
        let put = |PutRequest { dataset, key_bytes, value_bytes: bytes, ts_millis }| {
            match ts_millis {
                Some(millis) if millis < oldest.clone()? => return Ok(PutOutcome::Expired),
                Some(millis) => self.change(dataset, key_bytes, |key| drop(key.cells.insert(millis, bytes))),
                None => {
                    self.change(dataset, key_bytes, |key| key.plain = Some(Some(TimedValue { bytes, millis: now })))
                }
            }
            Ok(PutOutcome::Stored)
        };
        requests.into_iter().map(put).collect()
    }

    async fn list(&self, request: ListRequest) -> Result<ListPage> {
        let ListRequest { dataset, prefix, start_after, limit } = &request;
        let mut keys: BTreeSet<_> = self.base.list_all(request.clone()).await?.into_iter().collect();
        let is_asked = |(of, key): &&(String, Bytes)| {
            of == dataset && key.starts_with(prefix) && start_after.as_ref().is_none_or(|last| key > last)
        };
        let changed =
            self.changes.lock().keys().filter(is_asked).map(|(_, key)| GetRequest::new(dataset, key.clone())).collect();
        for GetResponse { request, values } in self.multi_get(changed).await {
            if values?.is_empty() {
                keys.remove(&request.key_bytes)
            } else {
                keys.insert(request.key_bytes)
            };
        }
        let page: Vec<_> = keys.iter().take(*limit).cloned().collect();
        Ok(ListPage { next: page.last().filter(|_| keys.len() > page.len()).cloned(), keys: page })
    }

    async fn multi_delete(&self, requests: Vec<DeleteRequest>) -> Vec<Result<()>> {
        let delete = |DeleteRequest { dataset, key_bytes, start_ts_millis, end_ts_millis }| {
            let times = span(start_ts_millis, end_ts_millis);
            self.change(dataset, key_bytes, |key| {
                if start_ts_millis.or(end_ts_millis).is_none() {
                    key.plain = Some(None);
                }
                key.cells.retain(|millis, _| !times.contains(millis));
                key.deleted.push(times);
            });
            Ok(())
        };
        requests.into_iter().map(delete).collect()
    }

    async fn compare_and_swap(&self, request: SwapRequest) -> Result<bool> {
        let SwapRequest { dataset, key_bytes, expected, new } = request;
        let found = self.plain_value(&GetRequest::new(&dataset, key_bytes.clone())).await?;
        let is_expected = found.map(|value| value.bytes) == expected;
        if is_expected {
            let new = new.map(|bytes| TimedValue { bytes, millis: self.now_millis() });
            self.change(dataset, key_bytes, |key| key.plain = Some(new));
        }
        Ok(is_expected)
    }

    async fn datasets(&self) -> Result<Vec<String>> {
        let mut all: BTreeSet<_> = self.base.datasets().await?.into_iter().collect();
        let changed: BTreeSet<_> = self.changes.lock().keys().map(|(dataset, _)| dataset.clone()).collect();
        for dataset in changed {
            let is_empty = self.list(ListRequest::new(&dataset, "")).await?.keys.is_empty();
            if is_empty {
                all.remove(&dataset)
            } else {
                all.insert(dataset)
            };
        }
        Ok(all.into_iter().collect())
    }

    async fn retention(&self) -> Result<Retention> {
        self.base.retention().await
    }

    fn now_millis(&self) -> i64 {
        self.base.now_millis()
    }
}

impl fmt::Debug for Overlay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Overlay").field("changed_keys", &self.changes.lock().len()).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::{ManualClock, Store};

    const NOW: i64 = 1_754_000_000_000;
    const NAMES: [&str; 3] = ["a", "ab", "b"];

    async fn change(store: &dyn KVStore, mut rng: Rng) {
        let [dataset, key, value, expected] = [(); 4].map(|()| NAMES[rng.usize(..NAMES.len())]);
        let [start, end] = [NOW - rng.i64(3..6), NOW - rng.i64(1..4)];
        match rng.u8(..8) {
            0 => drop(store.put(PutRequest::new(dataset, key, value)).await.unwrap()),
            1 => store.delete(DeleteRequest::new(dataset, key)).await.unwrap(),
            2 => store.delete(DeleteRequest::new(dataset, key).between(start, end)).await.unwrap(),
            3 | 4 => {
                let [expected, new] = [expected, value].map(|bytes| rng.bool().then(|| bytes.into()));
                store.compare_and_swap(SwapRequest::new(dataset, key, expected, new)).await.unwrap();
            }
            5 => drop(store.put(PutRequest::new(dataset, key, value).at(1)).await.unwrap()),
            _ => drop(store.put(PutRequest::new(dataset, key, value).at(NOW - rng.i64(1..6))).await.unwrap()),
        }
    }

    async fn contents(store: &dyn KVStore) -> (Vec<String>, Vec<Vec<Bytes>>, Vec<GetResponse>) {
        let mut lists = Vec::new();
        for dataset in NAMES {
            lists.push(store.list_all(ListRequest { limit: 1, ..ListRequest::new(dataset, "a") }).await.unwrap());
        }
        let keys = NAMES.into_iter().flat_map(|dataset| NAMES.map(|key| GetRequest::new(dataset, key)));
        let gets = keys.flat_map(|key| [key.clone().between(NOW - 4, NOW - 2), key]);
        (store.datasets().await.unwrap(), lists, store.multi_get(gets.collect()).await)
    }

    #[tokio::test]
    async fn it_answers_as_a_changed_store_would_and_leaves_its_base_alone() {
        for seed in 0..50 {
            let new_store = async || Arc::new(Store::in_memory(Arc::new(ManualClock::at(NOW))).await.unwrap());
            let [base, changed] = [new_store().await, new_store().await];
            let mut rng = Rng::with_seed(seed);
            for step in (0..20).map(|_| rng.fork()) {
                change(&*base, step.clone()).await;
                change(&*changed, step).await;
            }
            let before = contents(&*base).await;
            let overlay = Overlay::on(base.clone());
            for step in (0..30).map(|_| rng.fork()) {
                change(&overlay, step.clone()).await;
                change(&*changed, step).await;
                assert_eq!(contents(&overlay).await, contents(&*changed).await, "seed {seed}");
            }
            assert_eq!(contents(&*base).await, before);
        }
    }
}
