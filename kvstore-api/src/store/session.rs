//! A client's copy of the store's settings, and what it may remember for as long as they stay the same.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::confirmed_time::ConfirmedTime;
use super::driver::Driver;
use super::recent::{RecentlyIndexed, RecentlySwept};
use super::settings::StoreSettings;
use crate::{Result, Retention};

/// A client rereads the settings when its copy is older than this.
pub(super) const REFRESH: Duration = Duration::from_secs(1);

/// What a client knows about a table. It holds only while the table is the same one and keeps its retention.
#[derive(Debug)]
pub(super) struct TableSession {
    pub(super) id: String,
    pub(super) retention: Retention,
    pub(super) indexed: RecentlyIndexed,
    pub(super) swept: RecentlySwept,
}

/// A session, and when it was last known to be current.
#[derive(Clone, Debug)]
pub(super) struct CachedSession {
    pub(super) session: Arc<TableSession>,
    pub(super) time: ConfirmedTime,
    pub(super) taken: Instant,
}

impl CachedSession {
    pub(super) fn is_stale(&self) -> bool {
        self.taken.elapsed() >= REFRESH
    }
}

impl Driver {
    /// Reads the settings. The `last` session goes on if neither the table nor its retention has changed. A store that
    /// does not exist is created with the retention `initial`.
    pub(super) async fn read_session(
        &self,
        last: Option<Arc<TableSession>>,
        initial: Retention,
        now: i64,
    ) -> Result<CachedSession> {
        let taken = Instant::now();
        let (StoreSettings { id, retention, time, .. }, _) = self.settings(initial, now).await?;
        let session = last.filter(|last| last.id == id && last.retention == retention).unwrap_or_else(|| {
            Arc::new(TableSession { id, retention, indexed: Default::default(), swept: Default::default() })
        });
        Ok(CachedSession { session, time, taken })
    }
}
