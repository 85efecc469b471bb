//! The Rust calls that `Bench.java` takes turns with.
//!
//! Given a store's URL, it answers each line `get|put KEYS DAYS BYTES CALLS` with the nanoseconds of that many calls.

use std::error::Error;
use std::io::stdin;
use std::time::Instant;

use featwatch::kvstore::{Bytes, DAY_MILLIS, GetRequest, PutOutcome, PutRequest};
use featwatch::{KVStore, Store};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let store = featwatch::open_dataset(&std::env::args().nth(1).ok_or("give a store's URL")?, "bench_rust").await?;
    let newest = store.now_millis() / DAY_MILLIS * DAY_MILLIS;
    for line in stdin().lines() {
        let line = line?;
        let (operation, numbers) = line.split_once(' ').ok_or("no operation")?;
        let numbers = numbers.split(' ').map(str::parse).collect::<Result<Vec<usize>, _>>()?;
        let [keys, days, bytes, calls] = numbers[..] else { return Err("not four numbers".into()) };
        let (value, oldest) = (Bytes::from(vec![7; bytes]), newest - (days as i64 - 1) * DAY_MILLIS);
        let keys = (0..keys).map(|nth| Bytes::from(format!("db.table_{keys}_{days}_{bytes}_{nth}#NULL_COUNTS")));
        let gets: Vec<_> = keys.map(|key| GetRequest::new("store", key).between(oldest, newest)).collect();
        let times = if operation == "get" {
            time(gets, calls, async |gets| get(&store, gets, days).await).await
        } else {
            let put_at = |get: &GetRequest, ts| PutRequest::new("store", get.key_bytes.clone(), value.clone()).at(ts);
            let times = || (oldest..=newest).step_by(DAY_MILLIS as usize);
            let puts = gets.iter().flat_map(|get| times().map(|ts| put_at(get, ts))).collect();
            time(puts, calls, async |puts| put(&store, puts).await).await
        };
        println!("{}", times.join(" "));
    }
    Ok(())
}

async fn get(store: &Store, gets: Vec<GetRequest>, days: usize) -> bool {
    store.multi_get(gets).await.iter().all(|response| response.values.as_ref().is_ok_and(|cells| cells.len() == days))
}

async fn put(store: &Store, puts: Vec<PutRequest>) -> bool {
    store.multi_put(puts).await.iter().all(|outcome| *outcome == Ok(PutOutcome::Stored))
}

async fn time<R: Clone>(requests: Vec<R>, calls: usize, call: impl AsyncFn(Vec<R>) -> bool) -> Vec<String> {
    let mut times = Vec::new();
    for _ in 0..calls {
        let (requests, started) = (requests.clone(), Instant::now());
        assert!(call(requests).await, "a call failed");
        times.push(started.elapsed().as_nanos().to_string());
    }
    times
}
