//! Hand-written use of SQLite.

use std::path::Path;

use anyhow::Result;
use featwatch::kvstore::backend::Span;
use featwatch::kvstore::{TimedValue, async_trait};
use rusqlite::{Connection, params};
use tokio::sync::Mutex;

use super::handwritten::{Handwritten, Row, TTL_MILLIS, qualified_key};

/// One transaction per call, blocking the calling thread.
pub(super) struct HandwrittenEmbedded(Mutex<Connection>);

impl HandwrittenEmbedded {
    pub(super) fn new(folder: &Path) -> Result<Self> {
        let db = Connection::open(folder.join("bench.sqlite"))?;
        db.execute_batch("PRAGMA synchronous = FULL; PRAGMA cache_size = -8192")?;
        Ok(Self(Mutex::new(db)))
    }
}

#[async_trait]
impl Handwritten for HandwrittenEmbedded {
    async fn put(&self, rows: &[Row]) -> Result<()> {
        let mut db = self.0.lock().await;
        let db = db.transaction()?;
        let mut put = db.prepare_cached(
            "INSERT INTO cells VALUES (?, ?, ?, ?) \
             ON CONFLICT DO UPDATE SET expires = excluded.expires, value = excluded.value",
        )?;
        let mut trim =
            db.prepare_cached("SELECT millis FROM cells WHERE row = ? ORDER BY millis DESC LIMIT 1 OFFSET 1000")?;
        for (row, cells) in rows {
            let id = qualified_key(row);
            for cell in cells {
                put.execute(params![id, cell.millis, cell.millis + TTL_MILLIS, &*cell.bytes])?;
            }
            anyhow::ensure!(!trim.exists([id])?, "no row here reaches the cap");
        }
        drop((put, trim));
        Ok(db.commit()?)
    }

    async fn get(&self, rows: &[Row], span: Span) -> Result<Vec<TimedValue>> {
        let mut db = self.0.lock().await;
        let db = db.transaction()?;
        let mut select =
            db.prepare_cached("SELECT millis, value FROM cells WHERE row = ? AND millis BETWEEN ? AND ?")?;
        let mut cells = Vec::new();
        for (row, _) in rows {
            let mut found = select.query(params![qualified_key(row), span.start, span.end])?;
            while let Some(cell) = found.next()? {
                cells.push(TimedValue { millis: cell.get(0)?, bytes: cell.get::<_, Vec<u8>>(1)?.into() });
            }
        }
        Ok(cells)
    }

    async fn delete(&self, rows: &[Row]) -> Result<()> {
        let mut db = self.0.lock().await;
        let db = db.transaction()?;
        for (row, _) in rows {
            db.prepare_cached("DELETE FROM cells WHERE row = ?")?.execute([qualified_key(row)])?;
        }
        Ok(db.commit()?)
    }
}
