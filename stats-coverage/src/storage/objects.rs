//! Immutable objects under fresh ids.
//!
//! An object has one or more parts, such as the pages of a segment. Each part has a key of its own, so the store's cap
//! on the cells of a key never applies.

use kvstore_api::{Bytes, DeleteRequest, GetRequest, HOUR_MILLIS, KVStore, PutRequest};
use stats_core::Result;

use crate::cpu;
use crate::limits::MAX_FEATURES;

pub(crate) const DATASET: &str = "COVERAGE_DATA";

/// A random number that a stream keeps from its creation until it is deleted.
///
/// It starts the keys of all the stream's objects. A new stream of the same name has another generation, so it never
/// meets the objects of the old one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Generation(pub u64);

impl Generation {
    pub(crate) fn prefix(self) -> String {
        format!("{:016x}/", self.0)
    }

    /// A key that sorts after those of all objects created before the second `created`, and before all others.
    pub(crate) fn keys_from(self, created: u64) -> String {
        format!("{:016x}/{created:09x}", self.0)
    }
}

pub(crate) fn random() -> u64 {
    let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
    high ^ low
}

/// All that is needed to read or delete an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ObjectRef {
    /// The second of its creation. It comes early in the key, so that a sweep can list only the objects that are new to
    /// it.
    pub created: u64,
    pub id: u64,
    /// The hour that it describes and expires with, counted from 1970. Without one it stays until deleted.
    pub hour: Option<u32>,
    pub parts: u32,
}

impl ObjectRef {
    pub(crate) fn millis(&self) -> Option<i64> {
        self.hour.map(|hour| i64::from(hour) * HOUR_MILLIS)
    }

    pub(crate) fn all_parts(self) -> impl Iterator<Item = (Self, u32)> {
        (0..self.parts).map(move |part| (self, part))
    }

    /// A segment has the most parts, with at most one for each feature.
    pub(crate) fn is_plausible(&self) -> bool {
        (1..=MAX_FEATURES).contains(&(self.parts as usize))
    }

    fn key(&self, generation: Generation, part: u32) -> String {
        let hour = self.hour.map(|hour| hour.to_string()).unwrap_or_default();
        format!("{:016x}/{:09x}.{:x}.{hour}#{part}", generation.0, self.created, self.id)
    }

    /// The object that `key` belongs to. A key does not tell how many parts there are, so its own part is taken as the
    /// last.
    pub(crate) fn from_key(key: &[u8]) -> Option<Self> {
        let mut fields = str::from_utf8(key).ok()?.split(['/', '.', '#']).skip(1);
        let mut hex = || u64::from_str_radix(fields.next()?, 16).ok();
        let created = hex()?;
        let id = hex()?;
        Some(Self { created, id, hour: fields.next()?.parse().ok(), parts: fields.next()?.parse::<u32>().ok()? + 1 })
    }
}

/// Reads one part of each object. `None` means that it has been retired or has expired.
pub(crate) async fn get(
    store: &dyn KVStore,
    generation: Generation,
    parts: &[(ObjectRef, u32)],
) -> Result<Vec<Option<Bytes>>> {
    if parts.is_empty() {
        return Ok(Vec::new());
    }
    let request = |(object, part): &(ObjectRef, u32)| {
        GetRequest::new(DATASET, object.key(generation, *part)).between(object.millis(), object.millis())
    };
    let responses = store.multi_get(parts.iter().map(request).collect()).await;
    responses.into_iter().map(|response| Ok(response.values?.pop().map(|value| value.bytes))).collect()
}

/// Writes whole objects. One whose hour has just expired is dropped, as it would have been a moment later.
pub(crate) async fn put(
    store: &dyn KVStore,
    generation: Generation,
    objects: Vec<(ObjectRef, Vec<Bytes>)>,
) -> Result<()> {
    let requests = objects.into_iter().flat_map(|(object, parts)| {
        (0..).zip(parts).map(move |(part, bytes)| PutRequest {
            ts_millis: object.millis(),
            ..PutRequest::new(DATASET, object.key(generation, part), bytes)
        })
    });
    for batch in cpu::batches(requests, 16 << 20, |request| request.value_bytes.len() + 1024) {
        store.multi_put(batch).await.into_iter().try_for_each(|outcome| outcome.map(drop))?;
    }
    Ok(())
}

pub(crate) async fn delete(store: &dyn KVStore, generation: Generation, objects: &[ObjectRef]) -> Result<()> {
    for batch in cpu::batches(objects.to_vec(), 4096, |object| object.parts as usize) {
        let mut requests = Vec::new();
        for object in batch {
            let request = |part| DeleteRequest::new(DATASET, object.key(generation, part));
            requests.extend((0..object.parts).map(|part| request(part).between(object.millis(), object.millis())));
        }
        store.multi_delete(requests).await.into_iter().collect::<Result<(), _>>()?;
    }
    Ok(())
}
