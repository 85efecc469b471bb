//! What is replaced or deleted gives its space back.

use std::sync::Arc;

use futures::future::join_all;
use kvstore_api::backend::MemoryBackend;
use kvstore_api::{
    DAY_MILLIS, DeleteRequest, KVStore, KVStoreExt, PutRequest, Retention, Store, StoreOptions, SwapRequest,
};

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
