//! Stored values. The committed store of format 1 holds a value of every kind. An input replaces one of them, and then
//! everything that reads such values is run.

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

use crate::runtime::{NOW, block_on};
use crate::seeds::{numbered, replacement_in};

const FILE: &[u8] = include_bytes!("../../featwatch-cli/tests/cli/stored/format-1/data_quality_metrics.sqlite");
const CHECKSUM_BYTES: usize = 8;

/// The committed store's values, as the requests that would store them.
struct Originals {
    coverage: Vec<PutRequest>,
    tables_and_checks: Vec<PutRequest>,
}

static ORIGINALS: LazyLock<Originals> = LazyLock::new(|| {
    let mut values = block_on(committed_values()).unwrap();
    // The other datasets hold a user's raw values, which featwatch does not parse.
    values.retain(|value| value.dataset.ends_with("_BATCH") || value.dataset.starts_with(char::is_uppercase));
    let (coverage, tables_and_checks) = values.into_iter().partition(|value| value.dataset.starts_with("COVERAGE"));
    Originals { coverage, tables_and_checks }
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

/// A store of `values`, in which `original` holds `value_bytes` instead.
async fn store_with(values: &[PutRequest], original: &PutRequest, value_bytes: Bytes) -> Arc<dyn KVStore> {
    let store = Store::in_memory(Arc::new(ManualClock::at(NOW))).await.unwrap();
    let requests = [values, &[PutRequest { value_bytes, ..original.clone() }]].concat();
    assert!(store.multi_put(requests).await.iter().all(Result::is_ok));
    Arc::new(store)
}

pub(crate) fn coverage_seeds() -> Vec<Vec<u8>> {
    numbered(ORIGINALS.coverage.iter().map(|value| value.value_bytes.slice(..value.value_bytes.len() - CHECKSUM_BYTES)))
}

/// The replacement is given a valid checksum. Otherwise no input would get past that check to the decoder.
pub(crate) fn run_coverage(input: &[u8]) -> bool {
    let Some((original, body)) = replacement_in(&ORIGINALS.coverage, input) else { return false };
    let sealed = [body, &xxh3_64(body).to_le_bytes()].concat();
    let read = async {
        let stream = Stream::new(store_with(&ORIGINALS.coverage, original, sealed.into()).await, "clicks")?;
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
    numbered(ORIGINALS.tables_and_checks.iter().map(|value| &value.value_bytes))
}

pub(crate) fn run_tables(input: &[u8]) -> bool {
    let Some((original, value)) = replacement_in(&ORIGINALS.tables_and_checks, input) else { return false };
    let read = async {
        let store = store_with(&ORIGINALS.tables_and_checks, original, value.to_vec().into()).await;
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
