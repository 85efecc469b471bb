//! What all requests and background work share.

use std::sync::Arc;
use std::time::Duration;

use featwatch::Service;
use featwatch::{Error, ErrorKind, KVStore, Result};
use tokio::runtime::Handle;
use tokio::sync::{oneshot, watch};

use crate::http::Access;
use crate::{Options, schedule, survey};

pub(crate) struct App {
    pub(crate) service: Service,
    pub(crate) access: Access,
    pub(crate) timeout: Duration,
    pub(crate) every: Option<Duration>,
    pub(crate) survey: watch::Sender<survey::State>,
    pub(crate) last_run: watch::Sender<Option<schedule::Run>>,
}

impl App {
    pub(crate) fn new(store: Arc<dyn KVStore>, access: Access, options: Options) -> Self {
        let Options { config, timeout, every, .. } = options;
        Self {
            service: Service::new(store).with_config(config),
            access,
            timeout,
            every,
            survey: Default::default(),
            last_run: Default::default(),
        }
    }
}

/// Runs `work` on a thread of its own, so that decoding and drawing never hold up the threads that serve connections.
/// Dropping the future stops the work at its next await, and a panic is an error.
pub(crate) async fn off_thread<T: Send + 'static>(work: impl AsyncFnOnce() -> T + Send + 'static) -> Result<T> {
    let (runtime, (_wanted, unwanted)) = (Handle::current(), oneshot::channel::<()>());
    let job = tokio::task::spawn_blocking(move || {
        runtime.block_on(async {
            tokio::select! {
                biased;
                _ = unwanted => None,
                value = work() => Some(value),
            }
        })
    });
    job.await.ok().flatten().ok_or_else(|| Error::new(ErrorKind::Failed, "featwatch failed; its log has the cause"))
}
