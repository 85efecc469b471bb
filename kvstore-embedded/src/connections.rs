//! One writing connection and a pool of reading ones, used off the async threads.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kvstore_api::{Error, ErrorKind, Result};
use rusqlite::{Connection, ErrorCode, TransactionBehavior};
use tokio::sync::Mutex;

/// Enough for the inner pages of a lookup. The operating system caches the rest, and fresh memory costs a page fault.
const READER_CACHE_KIB: i64 = 512;
const WRITER_CACHE_KIB: i64 = 8192;

#[derive(Debug)]
pub(crate) struct Connections {
    file: Arc<Path>,
    writer: Arc<Mutex<Option<Connection>>>,
    idle_readers: Mutex<Vec<Connection>>,
}

/// Work on a connection.
pub(crate) trait Job<T>: FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static {}

impl<T, F: FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static> Job<T> for F {}

impl Connections {
    pub(crate) fn new(file: PathBuf) -> Self {
        Self { file: file.into(), writer: Arc::default(), idle_readers: Mutex::default() }
    }

    /// Runs `job` on one snapshot of the database.
    pub(crate) async fn read<T: Send + 'static>(&self, job: impl Job<T>) -> Result<T> {
        let (idle, file) = (self.idle_readers.lock().await.pop(), self.file.clone());
        let (db, value) = blocking(move || {
            let mut db = idle.map_or_else(|| open(&file, READER_CACHE_KIB), Ok)?;
            let value = job(&*db.transaction()?)?;
            Ok((db, value))
        })
        .await?;
        self.idle_readers.lock().await.push(db);
        Ok(value)
    }

    /// Runs `job` in a transaction, and commits it.
    pub(crate) async fn write<T: Send + 'static>(&self, job: impl Job<T>) -> Result<T> {
        self.exclusive(|db| {
            let transaction = rusqlite::Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
            let value = job(&transaction)?;
            transaction.commit().map(|()| value)
        })
        .await
    }

    /// Runs `job` on the writing connection. The lock travels with it, so a job whose caller has given up still
    /// finishes before any later one starts.
    pub(crate) async fn exclusive<T: Send + 'static>(&self, job: impl Job<T>) -> Result<T> {
        let (mut writer, file) = (self.writer.clone().lock_owned().await, self.file.clone());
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
    outcome.map_err(|error| Error::new(classify(&error), error))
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
