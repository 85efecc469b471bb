//! Random operations, applied both to the store and to a model that shares no code with it.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Datelike};
use fastrand::Rng;
use kvstore_api::{
    Bytes, DAY_MILLIS, DeleteRequest, GetRequest, KVStore, KVStoreExt, ListRequest, PutOutcome, PutRequest,
    SwapRequest, TimedValue,
};

use crate::harness::{Harness, noise, value};

const DATASETS: [&str; 2] = ["a", "b"];
const KEYS: [&str; 5] = ["t#m", "t#m2", "t", "t#m#\0", "u#m"];

#[derive(Default)]
struct Key {
    plain: Option<TimedValue>,
    cells: BTreeMap<i64, Bytes>,
}

#[derive(Default)]
struct Model(BTreeMap<(String, Bytes), Key>);

fn within(millis: i64, start: Option<i64>, end: Option<i64>) -> bool {
    start.is_none_or(|start| start <= millis) && end.is_none_or(|end| millis <= end)
}

impl Model {
    fn key(&mut self, dataset: &str, key: &Bytes) -> &mut Key {
        self.0.entry((dataset.to_owned(), key.clone())).or_default()
    }

    /// `None` stands for a refusal.
    fn put(&mut self, put: &PutRequest, now: i64) -> Option<PutOutcome> {
        let key = self.key(&put.dataset, &put.key_bytes);
        match put.ts_millis {
            Some(millis) if millis > now + 31 * DAY_MILLIS => return None,
            Some(millis) if millis + 90 * DAY_MILLIS <= now => return Some(PutOutcome::Expired),
            Some(millis) => drop(key.cells.insert(millis, put.value_bytes.clone())),
            None => key.plain = Some(value(now, put.value_bytes.clone())),
        }
        Some(PutOutcome::Stored)
    }

    fn forget(&mut self, now: i64) {
        for key in self.0.values_mut() {
            let mut newer_in_month = BTreeMap::new();
            for millis in key.cells.keys().rev().copied().collect::<Vec<_>>() {
                let time = DateTime::from_timestamp_millis(millis).unwrap();
                let count = newer_in_month.entry((time.year(), time.month())).or_insert(0);
                *count += 1;
                if *count > 1000 || millis + 90 * DAY_MILLIS <= now {
                    key.cells.remove(&millis);
                }
            }
        }
    }

    fn get(&mut self, get: &GetRequest) -> Vec<TimedValue> {
        let key = self.key(&get.dataset, &get.key_bytes);
        let start = get.start_ts_millis;
        let end = get.end_ts_millis;
        if let (Some(plain), None, None) = (&key.plain, start, end) {
            return vec![plain.clone()];
        }
        let cells = key.cells.iter().filter(|(millis, _)| within(**millis, start, end));
        cells.map(|(millis, bytes)| value(*millis, bytes.clone())).collect()
    }

    fn delete(&mut self, delete: &DeleteRequest) {
        let key = self.key(&delete.dataset, &delete.key_bytes);
        let start = delete.start_ts_millis;
        let end = delete.end_ts_millis;
        key.cells.retain(|millis, _| !within(*millis, start, end));
        key.plain.take_if(|_| start.or(end).is_none());
    }

    fn live(&self) -> impl Iterator<Item = &(String, Bytes)> {
        self.0.iter().filter(|(_, key)| key.plain.is_some() || !key.cells.is_empty()).map(|(address, _)| address)
    }
}

struct Dice {
    rng: Rng,
    now: i64,
}

impl Dice {
    fn address(&mut self) -> (&'static str, &'static str) {
        (self.rng.choice(DATASETS).unwrap(), self.rng.choice(KEYS).unwrap())
    }

    /// A random time. There are so few that operations often meet at one, and some lie outside the retention.
    fn time(&mut self) -> i64 {
        self.now - self.now % (5 * DAY_MILLIS) + self.rng.i64(-19..8) * 5 * DAY_MILLIS + self.rng.i64(0..3) * 300
    }

    fn maybe_time(&mut self) -> Option<i64> {
        (self.rng.u8(..4) > 0).then(|| self.time())
    }

    fn value(&mut self) -> Bytes {
        let length = if self.rng.u8(..25) == 0 { 70_000 } else { self.rng.usize(..3) };
        noise(length, self.rng.u64(..))
    }

    fn puts(&mut self) -> Vec<PutRequest> {
        if self.rng.u8(..14) == 0 {
            let start = self.now - self.now % (5 * DAY_MILLIS) + self.rng.i64(0..3) * 300;
            return (start..start + 700).map(|millis| PutRequest::new("a", KEYS[0], "dense").at(millis)).collect();
        }
        let put = |dice: &mut Self| {
            let (dataset, key) = dice.address();
            PutRequest { ts_millis: dice.maybe_time(), ..PutRequest::new(dataset, key, dice.value()) }
        };
        (0..self.rng.usize(1..12)).map(|_| put(self)).collect()
    }

    fn get(&mut self) -> GetRequest {
        let (dataset, key) = self.address();
        GetRequest::new(dataset, key).between(self.maybe_time(), self.maybe_time())
    }
}

pub(crate) async fn random_operations_match_a_model(h: Harness) {
    let seed = std::env::var("FEATWATCH_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut model = Model::default();
    let mut dice = Dice { rng: Rng::with_seed(seed), now: h.now };
    for step in 0..400 {
        let at = format!("seed {seed}, step {step}");
        let (dataset, key) = dice.address();
        match dice.rng.u8(..20) {
            0..6 => {
                let puts = dice.puts();
                let expected: Vec<_> = puts.iter().map(|put| model.put(put, dice.now)).collect();
                assert_eq!(h.multi_put(puts).await.into_iter().map(Result::ok).collect::<Vec<_>>(), expected, "{at}");
            }
            6..12 => {
                for response in h.multi_get((0..4).map(|_| dice.get()).collect()).await {
                    assert!(response.values == Ok(model.get(&response.request)), "{at}: {:?}", response.request);
                }
            }
            12..15 => {
                let delete = DeleteRequest::new(dataset, key).between(dice.maybe_time(), dice.maybe_time());
                model.delete(&delete);
                h.delete(delete).await.unwrap();
            }
            15..17 => {
                let plain = &mut model.key(dataset, &key.into()).plain;
                let current = plain.as_ref().map(|plain| plain.bytes.clone());
                let expected = if dice.rng.bool() { current.clone() } else { dice.rng.bool().then(|| dice.value()) };
                let new = dice.rng.bool().then(|| dice.value());
                let matches = expected == current;
                if matches {
                    *plain = new.clone().map(|bytes| value(dice.now, bytes));
                }
                assert_eq!(
                    h.compare_and_swap(SwapRequest::new(dataset, key, expected, new)).await,
                    Ok(matches),
                    "{at}"
                );
            }
            17..19 => {
                let prefix = &key[..dice.rng.usize(..=key.len())];
                let keys = model.live().filter(|(of, key)| of == dataset && key.starts_with(prefix.as_bytes()));
                let expected: Vec<_> = keys.map(|(_, key)| key.clone()).collect();
                let request = ListRequest { limit: dice.rng.usize(1..4), ..ListRequest::new(dataset, prefix) };
                assert_eq!(h.list_all(request).await, Ok(expected), "{at}");
                let datasets: BTreeSet<_> = model.live().map(|(dataset, _)| dataset.clone()).collect();
                assert_eq!(h.datasets().await, Ok(Vec::from_iter(datasets)), "{at}");
            }
            _ => {
                h.clock.advance(dice.rng.i64(0..12 * DAY_MILLIS));
                dice.now = h.now_millis();
            }
        }
        model.forget(dice.now);
    }
    for (dataset, key) in DATASETS.into_iter().flat_map(|dataset| KEYS.map(|key| (dataset, key))) {
        for get in [GetRequest::new(dataset, key), GetRequest::new(dataset, key).between(0, None)] {
            assert!(h.get(get.clone()).await == Ok(model.get(&get)), "seed {seed}, at the end: {get:?}");
        }
    }
}
