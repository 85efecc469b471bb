//! One writing connection and a pool of reading ones. Only brief reads use them on the async threads.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use kvstore_api::backend::Batch;
use kvstore_api::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, TransactionBehavior, ffi};

/// Enough for the inner pages of a lookup. The operating system caches the rest, and fresh memory costs a page fault.
const READER_CACHE_KIB: i64 = 512;
const WRITER_CACHE_KIB: i64 = 8192;
/// For how long lookups are done on the async thread itself. Handing them to another thread costs as much as ten of
/// them.
const BRIEF: Duration = Duration::from_micros(250);

#[derive(Debug)]
pub(crate) struct Connections {
    file: Arc<Path>,
    writer: Arc<tokio::sync::Mutex<Option<Connection>>>,
    idle_readers: Mutex<Vec<Connection>>,
}

type LookUp<I, T> = fn(&Connection, &I) -> rusqlite::Result<T>;

/// Work on a connection.
pub(crate) trait SqlWork<T>: FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static {}

impl<T, F: FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static> SqlWork<T> for F {}

impl Connections {
    pub(crate) fn new(file: PathBuf) -> Self {
        Self { file: file.into(), writer: Arc::default(), idle_readers: Mutex::default() }
    }

    /// Runs `job` on a reading connection.
    pub(crate) async fn read<T: Send + 'static>(&self, job: impl SqlWork<T>) -> Result<T> {
        let idle = self.idle_readers.lock().pop();
        let file = self.file.clone();
        let (db, value) = blocking(move || {
            let mut db = idle.map_or_else(|| open(&file, READER_CACHE_KIB), Ok)?;
            let value = job(&*db.transaction()?)?;
            Ok((db, value))
        })
        .await?;
        self.idle_readers.lock().push(db);
        Ok(value)
    }

    /// Looks up each item: on the calling thread while that is quick, and the rest on another.
    pub(crate) async fn read_each<I, T>(&self, items: &[I], look_up: LookUp<I, T>) -> Batch<T>
    where
        I: Clone + Send + Sync + 'static,
        T: Send + 'static,
    {
        let mut found = self.read_briefly(items, look_up).map_err(translate)?;
        if found.len() < items.len() {
            let rest = items[found.len()..].to_vec();
            let job = move |db: &Connection| rest.iter().map(|item| look_up(db, item).map(Ok)).collect();
            found.extend(self.read::<Vec<_>>(job).await?);
        }
        Ok(found)
    }

    /// A reader that is already open waits for no lock in WAL mode.
    fn read_briefly<I, T>(&self, items: &[I], look_up: LookUp<I, T>) -> rusqlite::Result<Vec<Result<T>>> {
        let mut found = Vec::with_capacity(items.len());
        let started = Instant::now();
        let Some(mut db) = self.idle_readers.lock().pop() else { return Ok(found) };
        if let [only] = items {
            found.push(Ok(look_up(&db, only)?));
        } else {
            let snapshot = db.transaction()?;
            for item in items.iter().take_while(|_| started.elapsed() < BRIEF) {
                found.push(Ok(look_up(&snapshot, item)?));
            }
        }
        self.idle_readers.lock().push(db);
        Ok(found)
    }

    /// Runs `job` in a transaction, and commits it.
    pub(crate) async fn write<T: Send + 'static>(&self, job: impl SqlWork<T>) -> Result<T> {
        self.exclusive(|db| {
            let transaction = rusqlite::Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
            let value = job(&transaction)?;
            transaction.commit().map(|()| value)
        })
        .await
    }

    /// Runs `job` on the writing connection. The job holds the lock itself, so it finishes before any later one starts,
    /// even if its caller has given up.
    pub(crate) async fn exclusive<T: Send + 'static>(&self, job: impl SqlWork<T>) -> Result<T> {
        let mut writer = self.writer.clone().lock_owned().await;
        let file = self.file.clone();
        blocking(move || {
            let db = writer.take().map_or_else(|| open(&file, WRITER_CACHE_KIB), Ok)?;
            job(writer.insert(db))
        })
        .await
    }
}

fn open(file: &Path, cache_kib: i64) -> rusqlite::Result<Connection> {
    let db = Connection::open(file)?;
    db.execute_batch("PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 33554432")?;
    db.pragma_update(None, "cache_size", -cache_kib)?;
    Ok(db)
}

async fn blocking<T: Send + 'static>(job: impl FnOnce() -> rusqlite::Result<T> + Send + 'static) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(job).await.map_err(|error| Error::new(ErrorKind::Failed, error))?;
    outcome.map_err(translate)
}

fn translate(error: rusqlite::Error) -> Error {
    // On a full disk, the first thing to fail is growing the file of locks, which SQLite calls only an I/O error.
    if error.sqlite_error().is_some_and(|error| error.extended_code.get() == ffi::SQLITE_IOERR_SHMSIZE) {
        return Error::new(ErrorKind::Failed, "the disk is full, or cannot be written");
    }
    Error::new(classify(&error), error)
}

fn classify(error: &rusqlite::Error) -> ErrorKind {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked | ErrorCode::FileLockingProtocolFailed) => {
            ErrorKind::Unavailable
        }
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => ErrorKind::Corrupt,
        Some(ErrorCode::PermissionDenied | ErrorCode::ReadOnly) => ErrorKind::PermissionDenied,
        // SQLite has no code of its own for this.
        _ if error.to_string().starts_with("no such table") => ErrorKind::NotFound,
        _ => ErrorKind::Failed,
    }
}
