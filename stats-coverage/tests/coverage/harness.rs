//! What each test works with: a stream in memory, a clock and a folder for its files.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use kvstore_api::{Clock, GetRequest, HOUR_MILLIS, KVStore, KVStoreExt, ListRequest, ManualClock, Retention, Store};
use stats_coverage::{IngestOptions, IngestReport, Query, Result, Stream};
use tempfile::TempDir;

use crate::model::{self, Answer, QUESTIONS, Record};
use crate::unreliable::Unreliable;

/// 2025-08-01T00:00:00Z.
pub(crate) const START: i64 = 1_754_006_400_000;
pub(crate) const HOURS: std::ops::Range<i64> = START - 3 * HOUR_MILLIS..START;

/// A stream in a store of its own, under a clock that stands at [`START`].
#[derive(Clone)]
pub(crate) struct Harness {
    pub clock: Arc<ManualClock>,
    pub store: Arc<Store>,
    pub stream: Stream,
    pub options: IngestOptions,
    messages: Arc<Mutex<String>>,
    folder: Arc<TempDir>,
}

impl Harness {
    pub(crate) async fn new() -> Self {
        let clock = Arc::new(ManualClock::at(START));
        let folder = Arc::new(TempDir::new().unwrap());
        let store = Arc::new(Store::in_memory(clock.clone()).await.unwrap());
        let messages = Arc::<Mutex<String>>::default();
        let log = messages.clone();
        let options = IngestOptions {
            rejects: Some(folder.path().join("bad.rejects.jsonl")),
            notify: Arc::new(move |message| *log.lock().unwrap() += &format!("{message}\n")),
            ..IngestOptions::default()
        };
        Self { clock, stream: Stream::new(store.clone(), "clicks").unwrap(), store, options, messages, folder }
    }

    /// The same stream, as another process whose connection can be made to fail.
    pub(crate) fn unreliable(&self) -> (Self, Arc<Unreliable>) {
        let store = Arc::new(Unreliable::new(self.store.clone()));
        (Self { stream: Stream::new(store.clone(), "clicks").unwrap(), ..self.clone() }, store)
    }

    pub(crate) fn now(&self) -> i64 {
        self.clock.now_millis()
    }

    /// Lets time pass while the store is in use, so that it does not doubt the clock.
    pub(crate) async fn wait(&self, millis: i64) {
        conformance_tests::pass_time(&*self.store, &self.clock, millis).await;
    }

    pub(crate) async fn set_retention(&self, ttl_millis: i64) {
        self.store.set_retention(Retention { ttl_millis, max_cells: 744 }, &|_| {}).await.unwrap();
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn messages(&self) -> String {
        self.messages.lock().unwrap().clone()
    }

    /// Writes a file and ingests it.
    pub(crate) async fn ingest(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<IngestReport> {
        self.write(name, contents);
        self.mirror(name).await
    }

    /// Writes a file, and the folders on the way to it.
    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub(crate) fn remove(&self, name: &str) {
        std::fs::remove_file(self.path(name)).unwrap();
    }

    /// Ingests a file or a folder as it is.
    pub(crate) async fn mirror(&self, name: &str) -> Result<IngestReport> {
        let mut ingest = self.stream.ingest(self.options.clone())?;
        ingest.file(&self.path(name)).await?;
        ingest.finish().await
    }

    pub(crate) async fn added(&self, contents: impl AsRef<[u8]>) -> u64 {
        self.ingest("samples", contents).await.unwrap().records
    }

    pub(crate) async fn refusal(&self, contents: impl AsRef<[u8]>) -> String {
        self.ingest("samples", contents).await.unwrap_err().to_string()
    }

    /// Publishes records and leaves them uncompacted.
    pub(crate) async fn add(&self, records: &[Record]) -> Result<()> {
        let lines = std::io::Cursor::new(model::json_lines(records));
        self.stream.ingest(self.options.clone())?.reader("samples", lines).await
    }

    pub(crate) async fn answer(&self) -> Result<Answer> {
        let query = Query { cache_from_records: None, ..questions() };
        self.stream.query(&query).await.map(model::answer)
    }

    pub(crate) async fn assert_holds(&self, records: &[Record]) {
        assert_eq!(self.answer().await.unwrap(), model::expected(records));
    }

    /// The records of all hours and experiments that match `expression`.
    pub(crate) async fn covered(&self, expression: &str) -> u64 {
        let rows = self.stream.query(&Query::parse([expression]).unwrap()).await.unwrap();
        rows.iter().map(|row| row.covered.unwrap().all()).sum()
    }

    /// The keys and bytes of everything live in the store.
    pub(crate) async fn size(&self) -> (usize, usize) {
        let mut keys = 0;
        let mut bytes = 0;
        for dataset in self.store.datasets().await.unwrap() {
            for key in self.store.list_all(ListRequest::new(&dataset, "")).await.unwrap() {
                let values = self.store.get(GetRequest::new(&dataset, key)).await.unwrap();
                keys += 1;
                bytes += values.iter().map(|value| value.bytes.len()).sum::<usize>();
            }
        }
        (keys, bytes)
    }
}

pub(crate) fn questions() -> Query {
    Query::parse(QUESTIONS.map(|(text, _)| text)).unwrap()
}

#[track_caller]
pub(crate) fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
