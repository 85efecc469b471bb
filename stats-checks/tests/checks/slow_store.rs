//! A run over a store whose writes are slow.

use std::sync::Arc;
use std::time::Duration;

use kvstore_api::{
    DeleteRequest, GetRequest, GetResponse, KVStore, ListPage, ListRequest, PutOutcome, PutRequest, Result,
    SwapRequest, async_trait,
};
use stats_checks::Checker;
use stats_core::TableStats;
use tokio::sync::Semaphore;

use crate::chronon;
use crate::world::World;

/// Its puts wait until the gate is closed.
struct Gated(Arc<dyn KVStore>, Arc<Semaphore>);

#[async_trait]
impl KVStore for Gated {
    async fn multi_put(&self, requests: Vec<PutRequest>) -> Vec<Result<PutOutcome>> {
        let _ = self.1.acquire().await;
        self.0.multi_put(requests).await
    }

    fn now_millis(&self) -> i64 {
        self.0.now_millis()
    }

    async fn datasets(&self) -> Result<Vec<String>> {
        self.0.datasets().await
    }

    async fn multi_get(&self, requests: Vec<GetRequest>) -> Vec<GetResponse> {
        self.0.multi_get(requests).await
    }

    async fn compare_and_swap(&self, request: SwapRequest) -> Result<bool> {
        self.0.compare_and_swap(request).await
    }

    async fn list(&self, request: ListRequest) -> Result<ListPage> {
        self.0.list(request).await
    }

    async fn multi_delete(&self, requests: Vec<DeleteRequest>) -> Vec<Result<()>> {
        self.0.multi_delete(requests).await
    }
}

#[tokio::test]
async fn judging_never_waits_for_bookmarks_to_be_written() {
    const TABLES: usize = 600;
    let world = World::new().await;
    let gate = Arc::new(Semaphore::new(0));
    for number in 0..TABLES {
        let name = format!("table_{number}");
        let periods = world.table.periods[29..].to_vec();
        chronon::write(&*world.store, &TableStats { name, periods, ..world.table.clone() }).await;
    }
    let store: Arc<dyn KVStore> = Arc::new(Gated(world.store.clone(), gate.clone()));
    let mut judged = 0;
    let subjects = stats_checks::subjects(&store).await.unwrap();
    let mut run = Checker::new(&store, &world.config).start().await.unwrap();
    let checking = run.check_each(&subjects, |_| {
        judged += 1;
        if judged == TABLES {
            gate.close();
        }
    });
    tokio::time::timeout(Duration::from_secs(120), checking).await.unwrap();
    assert_eq!(run.finish().await.errors, []);
}
