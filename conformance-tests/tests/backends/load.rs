//! Writers of every kind that keep going through an outage.

use std::cell::Cell;
use std::time::{Duration, Instant};

use futures::future::{join_all, join3};
use kvstore_api::{Bytes, Error, GetRequest, KVStore, KVStoreExt, PutRequest, Result, Store, SwapRequest};
use tokio::time::sleep;

use crate::scenes::{DATASET, assert_readable, series};

/// Small cells, the largest that stay in their rows, and ones in chunks.
const SIZES: [usize; 4] = [9, 9, 60_000, 70_000];
const PAUSE: Duration = Duration::from_millis(10);

/// Writes through `store` before, during and after `outage`, and checks through `witness` that all that was
/// acknowledged is there. Gives the number of writes that failed.
pub(crate) async fn check_nothing_is_lost(store: &Store, witness: &Store, outage: impl Future<Output = ()>) -> usize {
    let now = store.now_millis();
    let is_over = Cell::new(false);
    let failures = Cell::new(0);
    let counted = Cell::new(0);
    let fail = |error: Error| {
        assert!(error.is_transient(), "{error:?}");
        failures.set(failures.get() + 1);
    };
    let put = async |(lane, size): (usize, usize)| {
        let mut acknowledged = Vec::new();
        for key in (lane * 1_000_000..).step_by(3).take_while(|_| !is_over.get()) {
            let puts = series(now, key..key + 3, 1, size);
            for (result, put) in store.multi_put(puts.clone()).await.into_iter().zip(puts) {
                result.map_or_else(fail, |_| acknowledged.push(put));
            }
            sleep(PAUSE).await;
        }
        acknowledged
    };
    let swap = async {
        while !is_over.get() {
            count_on(store, &counted).await.unwrap_or_else(fail);
            sleep(PAUSE).await;
        }
    };
    let counts_on = async || {
        let before = counted.get();
        let started = Instant::now();
        while counted.get() < before + 3 {
            assert!(started.elapsed() < Duration::from_secs(240), "the writers make no progress");
            sleep(PAUSE).await;
        }
    };
    let outage = async {
        counts_on().await;
        outage.await;
        counts_on().await;
        is_over.set(true);
    };
    let (lanes, (), ()) = join3(join_all(SIZES.into_iter().enumerate().map(put)), swap, outage).await;
    wait_for(witness).await;
    for acknowledged in lanes {
        assert!(!acknowledged.is_empty());
        assert_readable(witness, &acknowledged).await;
    }
    count_on(witness, &counted).await.unwrap();
    failures.get()
}

/// Adds one to a counter that is large enough for chunks, and that must never fall below what was acknowledged.
async fn count_on(store: &Store, acknowledged: &Cell<u64>) -> Result<()> {
    let old = store.get(GetRequest::new(DATASET, "counter")).await?.pop().map(|value| value.bytes);
    let count = old.as_ref().map_or(0, |bytes| u64::from_be_bytes(bytes[..8].try_into().unwrap()));
    assert!(count >= acknowledged.get(), "the counter fell from {} to {count}", acknowledged.get());
    let new = Bytes::from((count + 1).to_be_bytes().repeat(9000));
    if store.compare_and_swap(SwapRequest::new(DATASET, "counter", old, Some(new))).await? {
        acknowledged.set(count + 1);
    }
    Ok(())
}

/// Waits until a client that has seen an outage works again, without being reopened.
pub(crate) async fn wait_for(store: &Store) {
    let started = Instant::now();
    while let Err(error) = store.put(PutRequest::new(DATASET, "probe", "")).await {
        assert!(error.is_transient() && started.elapsed() < Duration::from_secs(240), "{error:?}");
    }
}
