//! Runs at intervals, so that one process is a whole deployment.

use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::{Instant, sleep_until};

use super::event::RunEvent;
use super::sources::Backlog;
use crate::check::CheckOptions;
use crate::service::Service;

impl Service {
    /// Does [`Self::collect_and_check`] at once and then at each `interval`, until `stop` completes.
    ///
    /// The next run waits until the last one has started all its sources and checked all that is ready. It does not
    /// wait for a source that is still being read, and leaves that one alone. After `stop`, nothing more is started,
    /// and the call ends when the work under way has.
    pub async fn run_every(
        &self,
        interval: Duration,
        stop: impl Future<Output = ()>,
        observe: &(dyn Fn(RunEvent<'_>) + Sync),
    ) {
        let options = CheckOptions { problems_only: true, ..CheckOptions::default() };
        let backlog = Backlog::new();
        let mut runs = FuturesUnordered::new();
        let mut stop = pin!(stop);
        let mut next = Instant::now();
        loop {
            let due = async {
                sleep_until(next).await;
                backlog.released().await;
            };
            tokio::select! {
                biased;
                () = &mut stop => break,
                Some(report) = runs.next() => observe(RunEvent::Ended(&report)),
                () = due => {
                    next = Instant::now() + interval;
                    runs.push(self.run(&options, &backlog, observe));
                }
            }
        }
        backlog.turns.close();
        runs.for_each(async |_| ()).await;
    }
}
