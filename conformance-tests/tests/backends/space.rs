//! What is replaced or deleted gives its space back.

use std::sync::Arc;
use std::time::Duration;

use conformance_tests::pass_time;
use futures::future::join_all;
use futures::{FutureExt, poll};
use kvstore_api::backend::MemoryBackend;
use kvstore_api::{
    DAY_MILLIS, DeleteRequest, GetRequest, KVStore, KVStoreExt, ListRequest, ManualClock, PutRequest, Retention, Store,
    StoreOptions, SwapRequest,
};

use crate::connect::at;
use crate::scenes::{DATASET, store_all};

const SIZE: usize = 1_500_000;

#[tokio::test]
async fn the_chunks_of_large_values_go_with_them() {
    let backend = Arc::new(MemoryBackend::default());
    let store = Store::open(backend.clone(), StoreOptions::default()).await.unwrap();
    let values_held = || (backend.stored_bytes() / SIZE, backend.stored_bytes() % SIZE < 2000);
    let large = |fill| PutRequest::new(DATASET, "t#m", vec![fill; SIZE]);
    let dated = store.now_millis() - 10 * DAY_MILLIS;

    for fill in 0..3 {
        store_all(&store, &[large(fill), large(fill).at(dated)]).await;
    }
    join_all((0..4).map(|fill| store.put(large(fill)))).await;
    let lost = SwapRequest::new(DATASET, "t#m", None, Some(large(9).value_bytes));
    assert_eq!(store.compare_and_swap(lost).await, Ok(false));
    assert_eq!(values_held(), (2, true));

    store.delete(DeleteRequest::new(DATASET, "t#m")).await.unwrap();
    assert_eq!(values_held(), (0, true));

    store_all(&store, &[large(1).at(dated)]).await;
    store.set_retention(Retention { ttl_millis: DAY_MILLIS, ..Retention::default() }, &|_| {}).await.unwrap();
    assert_eq!(values_held(), (0, true));
}

/// An embedded store on a clock of its own.
struct Scene {
    store: Store,
    clock: Arc<ManualClock>,
    folder: tempfile::TempDir,
}

impl Scene {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let clock = Arc::new(ManualClock::at(20_000 * DAY_MILLIS));
        let options = StoreOptions { clock: clock.clone(), ..StoreOptions::default() };
        let store = Store::open(at(folder.path().to_str().unwrap(), "table").await, options).await.unwrap();
        Self { store, clock, folder }
    }

    fn large(key: &str, fill: u8) -> PutRequest {
        PutRequest::new(DATASET, key.to_owned(), vec![fill; 70_000])
    }

    /// Takes `work` through so many calls to the database, and says whether that has finished it.
    async fn advance(&self, work: &mut (impl Future + Unpin), calls: usize) -> bool {
        for _ in 0..calls {
            if poll!(&mut *work).is_ready() {
                return true;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        false
    }

    fn chunks_held(&self) -> i64 {
        let db = rusqlite::Connection::open(self.folder.path().join("table.sqlite")).unwrap();
        db.query_row("SELECT count(*) FROM plain WHERE length(value) = 70000", [], |row| row.get(0)).unwrap()
    }
}

#[tokio::test]
async fn chunks_left_by_a_writer_that_died_at_any_step_are_reclaimed_a_day_later() {
    let scene = Scene::new().await;
    let mut keys = Vec::new();
    for calls in 1.. {
        let replaced = format!("replaced{calls}");
        let deleted = format!("deleted{calls}");
        store_all(&scene.store, &[Scene::large(&replaced, 1), Scene::large(&deleted, 1)]).await;
        scene.advance(&mut scene.store.delete(DeleteRequest::new(DATASET, deleted.clone())), calls).await;
        keys.extend([replaced.clone(), deleted]);
        if scene.advance(&mut scene.store.put(Scene::large(&replaced, 2)), calls).await {
            break;
        }
    }
    let read = async || scene.store.multi_get(keys.iter().map(|k| GetRequest::new(DATASET, k.clone())).collect()).await;
    store_all(&scene.store, &[Scene::large("other", 1)]).await;
    let before = read().await;
    let held = scene.chunks_held();
    let live = 1 + before.iter().map(|response| response.values.as_ref().unwrap().len() as i64).sum::<i64>();
    assert!(held >= live + 3, "{held} chunks for {live} values");

    for (millis, expected) in [(DAY_MILLIS / 2, held), (DAY_MILLIS, live)] {
        pass_time(&scene.store, &scene.clock, millis).await;
        store_all(&scene.store, &[Scene::large("other", 2)]).await;
        assert_eq!(scene.chunks_held(), expected);
    }
    assert!(read().await == before);
    assert_eq!(scene.store.list_all(ListRequest::new(DATASET, "")).await.unwrap().len() as i64, live);
}

#[tokio::test]
async fn a_writer_that_wakes_after_its_chunks_were_reclaimed_does_not_point_to_them() {
    let scene = Scene::new().await;
    store_all(&scene.store, &[PutRequest::new(DATASET, "key", "small")]).await;
    let request = SwapRequest::new(DATASET, "key", Some("small".into()), Some(Scene::large("", 1).value_bytes));
    let mut sleeper = scene.store.compare_and_swap(request).boxed();
    while scene.chunks_held() == 0 {
        assert!(!scene.advance(&mut sleeper, 1).await);
    }
    pass_time(&scene.store, &scene.clock, 2 * DAY_MILLIS).await;
    store_all(&scene.store, &[Scene::large("other", 1)]).await;
    assert!(sleeper.await.unwrap_err().is_transient());
    assert_eq!(scene.store.get(GetRequest::new(DATASET, "key")).await.unwrap()[0].bytes, "small");
}
