//! The Rust calls that `Bench.java` takes turns with.
//!
//! Given a store's URL, it answers each line `get|put KEYS DAYS BYTES CALLS` with the nanoseconds of that many calls.

use std::io::stdin;

use anyhow::{Context, Result, bail, ensure};
use featwatch::kvstore::{Bytes, DAY_MILLIS, GetRequest, PutOutcome, PutRequest};
use featwatch::{KVStore, Store};

use crate::measure::time;

pub(crate) async fn run(url: &str) -> Result<()> {
    let store = featwatch::open_dataset(url, "bench_rust").await?;
    let newest = store.now_millis() / DAY_MILLIS * DAY_MILLIS;
    for line in stdin().lines() {
        let line = line?;
        let (operation, numbers) = line.split_once(' ').context("the line has no operation")?;
        let numbers = numbers.split(' ').map(str::parse).collect::<Result<Vec<usize>, _>>()?;
        let [keys, days, bytes, calls] = numbers[..] else { bail!("the line does not have four numbers") };
        let value = Bytes::from(vec![7; bytes]);
        let oldest = newest - (days as i64 - 1) * DAY_MILLIS;
        let keys = (0..keys).map(|nth| Bytes::from(format!("db.table_{keys}_{days}_{bytes}_{nth}#NULL_COUNTS")));
        let gets: Vec<_> = keys.map(|key| GetRequest::new("store", key).between(oldest, newest)).collect();
        let nanos = if operation == "get" {
            time_calls(gets, calls, async |gets| get(&store, gets, days).await).await?
        } else {
            let put_at = |get: &GetRequest, ts| PutRequest::new("store", get.key_bytes.clone(), value.clone()).at(ts);
            let times = || (oldest..=newest).step_by(DAY_MILLIS as usize);
            let puts = gets.iter().flat_map(|get| times().map(|ts| put_at(get, ts))).collect();
            time_calls(puts, calls, async |puts| put(&store, puts).await).await?
        };
        println!("{}", nanos.join(" "));
    }
    Ok(())
}

async fn get(store: &Store, gets: Vec<GetRequest>, days: usize) -> Result<()> {
    for response in store.multi_get(gets).await {
        ensure!(response.values?.len() == days, "a get lacks some days");
    }
    Ok(())
}

async fn put(store: &Store, puts: Vec<PutRequest>) -> Result<()> {
    for outcome in store.multi_put(puts).await {
        ensure!(outcome? == PutOutcome::Stored, "a put was not stored");
    }
    Ok(())
}

/// The nanoseconds of each call, as text.
async fn time_calls<R: Clone>(
    requests: Vec<R>,
    calls: usize,
    call: impl AsyncFn(Vec<R>) -> Result<()>,
) -> Result<Vec<String>> {
    let mut nanos = Vec::new();
    for _ in 0..calls {
        nanos.push(time(call(requests.clone())).await?.as_nanos().to_string());
    }
    Ok(nanos)
}
