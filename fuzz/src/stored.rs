//! One value of the committed store that holds every kind, replaced, and then everything that reads it.

use std::fs;
use std::hint::black_box;
use std::io::Cursor;
use std::sync::{Arc, LazyLock};

use featwatch::checks::{self, Checker, Config};
use featwatch::coverage::{self, IngestOptions, Stream, TimeRange};
use featwatch::kvstore::{Bytes, GetRequest, ListRequest, ManualClock, PutRequest, Result};
use featwatch::sketches::Drift;
use featwatch::stats::{Query, Reader};
use featwatch::{KVStore, KVStoreExt, Store};
use tempfile::TempDir;
use xxhash_rust::xxh3::xxh3_64;

use crate::records::NOW;
use crate::{block_on, chosen, numbered};

const FILE: &[u8] = include_bytes!("../../featwatch-cli/tests/cli/stored/format-1/data_quality_metrics.sqlite");
const CHECKSUM_BYTES: usize = 8;

/// The values of coverage streams, and those of tables and checks.
static VALUES: LazyLock<(Vec<PutRequest>, Vec<PutRequest>)> = LazyLock::new(|| {
    let mut values = block_on(committed_values()).unwrap();
    values.retain(|value| value.dataset.ends_with("_BATCH") || value.dataset.starts_with(char::is_uppercase));
    values.into_iter().partition(|value| value.dataset.starts_with("COVERAGE"))
});

async fn committed_values() -> Result<Vec<PutRequest>> {
    let folder = TempDir::new().unwrap();
    let mut values = Vec::new();
    fs::write(folder.path().join("data_quality_metrics.sqlite"), FILE).unwrap();
    let store = featwatch::open(folder.path().to_str().unwrap()).await?;
    for dataset in store.datasets().await? {
        for key in store.list_all(ListRequest::new(&dataset, "")).await? {
            let request = GetRequest::new(&dataset, key.clone());
            let is_timed = !store.get(request.clone().between(0, None)).await?.is_empty();
            // The newest cells of a key stand for the others.
            values.extend(store.get(request).await?.into_iter().rev().take(2).map(|value| PutRequest {
                ts_millis: is_timed.then_some(value.millis),
                ..PutRequest::new(&dataset, key.clone(), value.bytes)
            }));
        }
    }
    Ok(values)
}

async fn store_with(values: &[PutRequest], original: &PutRequest, value_bytes: Bytes) -> Arc<dyn KVStore> {
    let store = Store::in_memory(Arc::new(ManualClock::at(NOW))).await.unwrap();
    let requests = [values, &[PutRequest { value_bytes, ..original.clone() }]].concat();
    assert!(store.multi_put(requests).await.iter().all(Result::is_ok));
    Arc::new(store)
}

pub(crate) fn coverage_seeds() -> Vec<Vec<u8>> {
    numbered(VALUES.0.iter().map(|value| value.value_bytes.slice(..value.value_bytes.len() - CHECKSUM_BYTES)))
}

/// The replacement gets a valid checksum, or nothing would get past that.
pub(crate) fn run_coverage(input: &[u8]) -> bool {
    let Some((original, body)) = chosen(&VALUES.0, input) else { return false };
    let sealed = [body, &xxh3_64(body).to_le_bytes()].concat();
    let read = async {
        let stream = Stream::new(store_with(&VALUES.0, original, sealed.into()).await, "clicks")?;
        let query = coverage::Query::parse(["!half", "half & rare | !usual", "leader0 & !follower0 | follower13"])?;
        stream.info().await?;
        stream.feature_totals(TimeRange::default()).await?;
        stream.query(&coverage::Query { cache_from_records: Some(0), ..query }).await?;
        // A further record makes it merge segments, and so decode them whole.
        let mut ingest = stream.ingest(IngestOptions::default())?;
        ingest.reader("more", Cursor::new(format!("{{\"ts\": {NOW}, \"experiment\": \"a\"}}\n"))).await?;
        ingest.finish().await?;
        stream.compact().await?;
        stream.delete_hours(TimeRange { from: Some(0), to: Some(NOW) }).await
    };
    block_on(read).is_ok()
}

pub(crate) fn table_seeds() -> Vec<Vec<u8>> {
    numbered(VALUES.1.iter().map(|value| &value.value_bytes))
}

pub(crate) fn run_tables(input: &[u8]) -> bool {
    let Some((original, value)) = chosen(&VALUES.1, input) else { return false };
    let read = async {
        let store = store_with(&VALUES.1, original, value.to_vec().into()).await;
        let reader = Reader::new(&*store);
        for name in reader.tables().await? {
            let stats = reader.read(&name, Query { ranges: true, ..Query::default() }).await?;
            serde_json::to_vec(&stats).unwrap();
            let ids: Vec<_> = stats.iter().flat_map(|stats| &stats.columns).map(|column| column.id).collect();
            for column in reader.profiles(&name, &ids, None, None).await? {
                let Some(mut profile) = column.merged(..)? else { continue };
                profile.merge(&profile.clone());
                black_box((profile.distinct(), profile.histogram(10), Drift::between(&profile, &profile)));
            }
        }
        checks::incidents(&*store).await?;
        Checker::new(&store, &Config::default()).run(&[]).await
    };
    block_on(read).is_ok()
}
