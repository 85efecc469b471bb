//! Data and checks that several backends' tests share.

use std::fs;
use std::path::PathBuf;

use kvstore_api::backend::Terms;
use kvstore_api::{
    Bytes, DAY_MILLIS, GetRequest, KVStore, KVStoreExt, PutOutcome, PutRequest, Retention, Store, TimedValue,
};
use tempfile::TempDir;

pub(crate) const DATASET: &str = "data";

/// `keys` keys of `cells` cells each, a second apart, every value different and `size` bytes long.
pub(crate) fn series(now: i64, keys: std::ops::Range<usize>, cells: i64, size: usize) -> Vec<PutRequest> {
    let put = |key, millis| {
        let value: Bytes = format!("{key} {millis} ").bytes().cycle().take(size).collect();
        PutRequest::new(DATASET, format!("t{key:04}#m"), value).at(millis)
    };
    keys.flat_map(|key| (0..cells).rev().map(move |nth| put(key, now - nth * 1000))).collect()
}

pub(crate) async fn store_all(store: &Store, puts: &[PutRequest]) {
    let failed: Vec<_> =
        store.multi_put(puts.to_vec()).await.into_iter().filter(|r| *r != Ok(PutOutcome::Stored)).collect();
    assert_eq!(failed.first(), None);
}

/// A read of each key of a [`series`], with the answer that it must get.
pub(crate) fn reads_of(puts: &[PutRequest]) -> (Vec<GetRequest>, Vec<Vec<TimedValue>>) {
    let read = |same: &[PutRequest]| {
        let cells =
            same.iter().map(|put| TimedValue { bytes: put.value_bytes.clone(), millis: put.ts_millis.unwrap() });
        let range = (same[0].ts_millis, same[same.len() - 1].ts_millis);
        (GetRequest::new(DATASET, same[0].key_bytes.clone()).between(range.0, range.1), cells.collect())
    };
    puts.chunk_by(|a, b| a.key_bytes == b.key_bytes).map(read).unzip()
}

pub(crate) async fn assert_readable(store: &Store, puts: &[PutRequest]) {
    let (requests, expected) = reads_of(puts);
    for (response, expected) in store.multi_get(requests).await.into_iter().zip(expected) {
        assert!(response.values.unwrap() == expected, "{:?}", response.request);
    }
}

/// One of the things that `store info` shows.
pub(crate) async fn detail(store: &Store, name: &str) -> String {
    store.info().await.unwrap().details.into_iter().find(|(found, _)| *found == name).unwrap().1
}

/// When a database will reclaim the things that [`check_native_expiry`] has stored, in milliseconds.
#[derive(Debug, Default)]
pub(crate) struct Expiries {
    /// The expiry of every timed cell and chunk, or of the rows that hold them.
    pub(crate) cells: Vec<Option<i64>>,
    /// The expiry of every index entry, if the database gives them one.
    pub(crate) entries: Vec<Option<i64>>,
    /// The expiry of every plain value.
    pub(crate) plain: Vec<Option<i64>>,
}

/// Stores a small cell, a large one and a plain value, and compares what `read` finds in the database with the
/// retention as it is raised and lowered.
pub(crate) async fn check_native_expiry(store: &Store, read: impl AsyncFn() -> Expiries) {
    let dated = store.now_millis() - 10 * DAY_MILLIS;
    let put = |key, size| PutRequest::new(DATASET, key, vec![7; size]);
    store_all(store, &[put("small#m", 1).at(dated), put("large#m", 70_000).at(dated), put("t#schema", 1)]).await;
    for days in [90, 400, 30] {
        let ttl_millis = days * DAY_MILLIS;
        store.set_retention(Retention { ttl_millis, ..Retention::default() }, &|_| {}).await.unwrap();
        let Expiries { mut cells, entries, plain } = read().await;
        let is_soon_after = |expiry: i64, due: i64| (due..due + 120_000).contains(&expiry);

        cells.sort_unstable();
        let due = [dated, dated, dated + DAY_MILLIS].map(|millis| millis + ttl_millis);
        assert_eq!(cells.len(), 3, "two cells and a chunk");
        assert!(
            cells.iter().zip(due).all(|(cell, due)| is_soon_after(cell.unwrap(), due)),
            "{days}d: {cells:?} {due:?}"
        );
        let due = dated + 10 * DAY_MILLIS + ttl_millis + Terms::INDEX_EXTRA_MILLIS;
        let expiring: Vec<_> = entries.iter().flatten().collect();
        assert!(entries.is_empty() || expiring.len() == 2, "{entries:?}");
        assert!(expiring.iter().all(|entry| is_soon_after(**entry, due)), "{days}d: {entries:?} {due}");
        assert_eq!(plain, [None, None], "the settings and the schema");
    }
    assert_eq!(store.get(GetRequest::new(DATASET, "large#m")).await.unwrap()[0].bytes.len(), 70_000);
}

/// PEM files of a self-signed certificate for 127.0.0.1.
pub(crate) struct Certificate {
    pub(crate) cert: PathBuf,
    pub(crate) key: PathBuf,
    pub(crate) key_and_cert: PathBuf,
    _dir: TempDir,
}

impl Certificate {
    pub(crate) fn new() -> Self {
        let dir = TempDir::new().unwrap();
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let write =
            |name: &str, text: &str| fs::write(dir.path().join(name), text).map(|()| dir.path().join(name)).unwrap();
        let cert = made.cert.pem();
        let key = made.signing_key.serialize_pem();
        Self {
            cert: write("cert", &cert),
            key: write("key", &key),
            key_and_cert: write("both", &(key + &cert)),
            _dir: dir,
        }
    }
}
