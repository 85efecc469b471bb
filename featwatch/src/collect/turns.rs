//! Lets a few tables be collected at a time, without letting one that hangs keep the others waiting.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use stats_tables::ProgressFn;
use tokio::sync::Semaphore;

/// Small tables mostly wait for their catalog and their storage, so a few are collected at once.
const AT_WORK: usize = 4;
/// The most that may be under way, counting those that have stalled.
const UNDER_WAY: usize = 64;
/// Work that shows no progress for this long has stalled. It goes on, but gives its turn to the next.
const STALLED_AFTER: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(crate) struct Turns {
    at_work: Semaphore,
    under_way: Semaphore,
}

impl Turns {
    pub(crate) fn new() -> Self {
        Self { at_work: Semaphore::new(AT_WORK), under_way: Semaphore::new(UNDER_WAY) }
    }

    /// Runs `work` when it is its turn, and hands it a function to call on progress. `None` after [`Self::close`].
    pub(crate) async fn take<F: Future>(&self, work: impl FnOnce(ProgressFn) -> F) -> Option<F::Output> {
        let _place = self.under_way.acquire().await.ok()?;
        let turn = self.at_work.acquire().await.ok()?;
        let has_progressed = Arc::new(AtomicBool::new(false));
        let flag = has_progressed.clone();
        // It is boxed only now, since thousands may be waiting for their turn.
        let mut work = Box::pin(work(Arc::new(move |_, _| flag.store(true, Ordering::Relaxed))));
        loop {
            if let Ok(output) = tokio::time::timeout(STALLED_AFTER, &mut work).await {
                return Some(output);
            } else if !has_progressed.swap(false, Ordering::Relaxed) {
                drop(turn);
                return Some(work.await);
            }
        }
    }

    /// Starts no more work. What is under way goes on.
    pub(crate) fn close(&self) {
        self.under_way.close();
        self.at_work.close();
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.at_work.is_closed()
    }
}

#[cfg(test)]
mod tests {
    use futures::future::{join_all, pending};
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test]
    async fn work_that_hangs_gives_up_its_turn_and_work_that_progresses_keeps_it() {
        let started = Instant::now();
        let wait_behind = async |progresses: bool| {
            let turns = Turns::new();
            let work = |progress: ProgressFn| async move {
                for _ in 0..if progresses { 30 } else { 0 } {
                    sleep(Duration::from_millis(100)).await;
                    progress(0, 0);
                }
                if !progresses {
                    pending::<()>().await;
                }
            };
            let ahead = join_all((0..AT_WORK).map(|_| turns.take(work)));
            tokio::select! {
                biased;
                () = async { ahead.await; pending().await } => unreachable!(),
                waited = turns.take(async |_| started.elapsed()) => waited.unwrap(),
            }
        };
        let (behind_hung, behind_busy) = tokio::join!(wait_behind(false), wait_behind(true));
        assert!(behind_hung >= STALLED_AFTER);
        assert!(behind_busy >= Duration::from_secs(3));
    }
}
