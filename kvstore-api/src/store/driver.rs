//! Sends work to a backend: in batches, a bounded number at a time, with retries and a deadline.

use std::borrow::Cow;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::{BoxFuture, OptionFuture};
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

use super::retry::RetryBudget;
use crate::backend::steps::{CALL, CallProgress, WIND_DOWN};
use crate::backend::{Backend, Batch, IndexEntry, IndexScan, Limits, Plain, Row, RowRead, Terms, Write};
use crate::{Error, ErrorKind, Result, TimedValue};

#[derive(Debug)]
pub(super) struct Driver {
    pub(super) backend: Arc<dyn Backend>,
    pub(super) limits: Limits,
    timeout: Duration,
    calls: Semaphore,
    last_answer: Mutex<Instant>,
}

impl Driver {
    pub(super) fn new(backend: Arc<dyn Backend>, timeout: Duration) -> Self {
        let limits = backend.limits();
        Self { backend, limits, timeout, calls: Semaphore::new(limits.concurrency), last_answer: Instant::now().into() }
    }

    pub(super) fn retry_budget(&self) -> RetryBudget {
        RetryBudget::new(self.timeout)
    }

    /// One call to the backend.
    pub(super) async fn attempt<T>(&self, budget: &RetryBudget, call: impl Future<Output = Result<T>>) -> Result<T> {
        let answer = match self.wait_for_permit(budget).await {
            Some(_permit) => self.watch(budget, call).await,
            None => None,
        };
        let Some(answer) = answer else {
            let silence = Error::unavailable(format!("no answer within {:?}", self.timeout));
            tracing::debug!(timeout = ?self.timeout, "a call to the store got no answer in time");
            return Err(budget.first_failure.get().map_or_else(|| silence.clone(), |cause| cause.context(&silence)));
        };
        answer.inspect(|_| *self.last_answer.lock() = Instant::now()).inspect_err(|error| self.note(budget, error))
    }

    /// Gives a call up once the budget is spent, or once it has been silent for half the timeout. So a stalled
    /// connection leaves time for a second.
    async fn watch<T>(&self, budget: &RetryBudget, call: impl Future<Output = T>) -> Option<T> {
        let progress = Arc::<Mutex<CallProgress>>::default();
        let mut call = pin!(CALL.scope(progress.clone(), call));
        let mut last_sign = Instant::now();
        let mut credited = last_sign;
        let mut is_throttled = false;
        loop {
            let silent_at = last_sign + self.timeout / 2;
            let answer = timeout_at(budget.deadline().min(silent_at), &mut call).await.ok();
            let CallProgress { last_success, last_throttling, .. } = std::mem::take(&mut *progress.lock());
            if let Some(success) = last_success {
                budget.extend(success - std::mem::replace(&mut credited, success));
                last_sign = success;
                let mut last_answer = self.last_answer.lock();
                *last_answer = success.max(*last_answer);
            }
            is_throttled |= last_throttling.is_some();
            if let Some((at, error)) = last_throttling {
                self.note(budget, &error);
                last_sign = last_sign.max(at);
            }
            let is_over = budget.deadline().min(last_sign + self.timeout / 2) <= Instant::now();
            if answer.is_none() && is_over && is_throttled {
                // It can still say which of its items have got through.
                progress.lock().is_over = true;
                return timeout_at(Instant::now() + WIND_DOWN, call).await.ok();
            } else if answer.is_some() || is_over {
                return answer;
            }
        }
    }

    /// A call that is throttled while others get through is only waiting for its turn.
    fn note(&self, budget: &RetryBudget, error: &Error) {
        budget.record_failure(error);
        if error.is_throttled() {
            budget.wait_for_others(*self.last_answer.lock());
        }
    }

    /// Waits until fewer than the most calls are under way. Time in which earlier calls get answers is not taken from
    /// the budget.
    async fn wait_for_permit(&self, budget: &RetryBudget) -> Option<SemaphorePermit<'_>> {
        // A backend that never has to wait must still let other tasks, and deadlines, have their turn.
        tokio::task::coop::consume_budget().await;
        if let Ok(permit) = self.calls.try_acquire() {
            return Some(permit);
        }
        let mut queue = pin!(self.calls.acquire());
        let mut since = Instant::now();
        loop {
            let waited = timeout_at(budget.deadline(), &mut queue).await;
            let progress = self.progress_since(since);
            budget.extend(progress);
            since += progress;
            if waited.is_ok() || progress.is_zero() {
                return waited.ok()?.ok();
            }
        }
    }

    /// How long after `start` the backend last answered.
    pub(super) fn progress_since(&self, start: Instant) -> Duration {
        self.last_answer.lock().saturating_duration_since(start)
    }

    /// Repeats a single call to the backend while it fails transiently.
    pub(super) async fn call<T, F: Future<Output = Result<T>>>(&self, call: impl Fn() -> F) -> Result<T> {
        self.call_with(self.retry_budget(), call).await
    }

    pub(super) async fn call_with<T, F>(&self, budget: RetryBudget, call: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        budget.retry(|| self.attempt(&budget, call())).await
    }

    /// Runs independent operations, a bounded number at a time.
    pub(super) async fn each<T: Send>(&self, jobs: Vec<impl Future<Output = Result<T>> + Send>) -> Vec<Result<T>> {
        self.fan_out(jobs.into_iter().map(|job| (1, async { vec![job.await] })).collect()).await
    }

    /// Runs jobs that each give a known number of results.
    ///
    /// Once a job has run out of time, those that have not started fail with its error. Otherwise a large request to a
    /// dead server would wait out the timeout again and again.
    async fn fan_out<T: Send>(
        &self,
        mut jobs: Vec<(usize, impl Future<Output = Vec<Result<T>>> + Send)>,
    ) -> Vec<Result<T>> {
        if jobs.len() <= 1 {
            return OptionFuture::from(jobs.pop().map(|(_, job)| job)).await.unwrap_or_default();
        }
        let outage = &OnceLock::<Error>::new();
        let guarded = jobs.into_iter().enumerate().map(|(position, (size, job))| async move {
            if let Some(error) = outage.get() {
                return (position, (0..size).map(|_| Err(error.clone())).collect());
            }
            let results = job.await;
            if let Some(error) = results.iter().find_map(|result| result.as_ref().err().filter(|e| e.is_transient())) {
                outage.get_or_init(|| error.clone());
            }
            (position, results)
        });
        let guarded: Vec<_> = guarded.collect();
        let mut done: Vec<_> = stream::iter(guarded).buffer_unordered(self.limits.concurrency).collect().await;
        done.sort_unstable_by_key(|(position, _)| *position);
        let mut all = Vec::with_capacity(done.iter().map(|(_, results)| results.len()).sum());
        done.into_iter().for_each(|(_, mut results)| all.append(&mut results));
        all
    }

    pub(super) async fn read(&self, reads: &[RowRead]) -> Vec<Result<Vec<TimedValue>>> {
        self.send(reads.chunks(self.limits.read_rows).collect(), &()).await
    }

    pub(super) async fn read_plain(&self, rows: &[Row]) -> Vec<Result<Option<Plain>>> {
        self.send(rows.chunks(self.limits.read_rows).collect(), &()).await
    }

    pub(super) async fn scan(&self, scan: &IndexScan) -> Result<Vec<IndexEntry>> {
        self.call(|| self.backend.scan(scan)).await
    }

    /// Applies writes of any size. One that had to be split succeeds only if all its pieces do.
    pub(super) async fn write(&self, writes: Vec<Write>, terms: &Terms) -> Vec<Result<()>> {
        let mut results = vec![Ok(()); writes.len()];
        let mut owners = Vec::with_capacity(writes.len());
        let mut pieces = Vec::with_capacity(writes.len());
        let Limits { write_cells, write_bytes, .. } = self.limits;
        for (owner, write) in writes.into_iter().enumerate() {
            let (cells, bytes) = write.weight(terms);
            match write {
                Write::Put(row, all) if cells > write_cells || bytes > write_bytes => {
                    let parts = runs(&all, [usize::MAX, write_cells, write_bytes], |cell| (1, cell.bytes.len()));
                    pieces.extend(parts.into_iter().map(|part| Write::Put(row.clone(), part.to_vec())));
                }
                Write::Index(dataset, all) if cells > write_cells => {
                    pieces.extend(all.chunks(write_cells).map(|part| Write::Index(dataset.clone(), part.to_vec())));
                }
                write => pieces.push(write),
            }
            owners.resize(pieces.len(), owner);
        }
        let outcomes = self.send(self.batches(&pieces, terms), terms).await;
        for (owner, outcome) in owners.into_iter().zip(outcomes) {
            if outcome.is_err() {
                results[owner] = outcome;
            }
        }
        results
    }

    /// Applies small writes that must not be applied twice.
    pub(super) async fn write_once<'a>(&self, writes: &'a [Write], terms: &Terms) -> Vec<Result<()>> {
        let batches = self.batches(writes, terms);
        let once = |batch| async move {
            let budget = &self.retry_budget();
            let attempt = |writes: Cow<'a, [Write]>| async move { self.attempt_batch(budget, &writes, terms).await };
            budget.retry_each(batch, Error::is_throttled, attempt).await
        };
        self.fan_out(batches.into_iter().map(|batch| (batch.len(), once(batch))).collect()).await
    }

    fn batches<'a>(&self, all: &'a [Write], terms: &Terms) -> Vec<&'a [Write]> {
        let Limits { writes, write_cells, write_bytes, .. } = self.limits;
        runs(all, [writes, write_cells, write_bytes], |write| write.weight(terms))
    }

    async fn send<I: BatchItem>(&self, batches: Vec<&[I]>, context: &I::Context) -> Vec<Result<I::Output>> {
        self.fan_out(batches.into_iter().map(|batch| (batch.len(), self.send_batch(batch, context))).collect()).await
    }

    async fn send_batch<I: BatchItem>(&self, batch: &[I], context: &I::Context) -> Vec<Result<I::Output>> {
        let budget = &self.retry_budget();
        budget
            .retry_each(
                batch,
                Error::is_transient,
                |items| async move { self.attempt_batch(budget, &items, context).await },
            )
            .await
    }

    async fn attempt_batch<I: BatchItem>(
        &self,
        budget: &RetryBudget,
        batch: &[I],
        context: &I::Context,
    ) -> Vec<Result<I::Output>> {
        let call = async {
            let results = I::send(&*self.backend, batch, context).await?;
            // A batch in which nothing got through is no progress.
            let is_outage = results.iter().all(|result| result.as_ref().is_err_and(Error::is_transient));
            match results.first() {
                Some(Err(error)) if is_outage => Err(error.clone()),
                _ => Ok(results),
            }
        };
        let error = match self.attempt(budget, call).await {
            Ok(results) if results.len() == batch.len() => {
                results.iter().filter_map(|result| result.as_ref().err()).for_each(|error| self.note(budget, error));
                return results;
            }
            Ok(_) => Error::new(ErrorKind::Failed, "the backend did not answer for every item of a batch"),
            Err(error) => error,
        };
        batch.iter().map(|_| Err(error.clone())).collect()
    }
}

/// Cuts `items` into runs that stay within the limits on items, cells and bytes. `weight` gives the cells and bytes of
/// an item.
pub(super) fn runs<T>(
    items: &[T],
    [most_items, most_cells, most_bytes]: [usize; 3],
    weight: impl Fn(&T) -> (usize, usize),
) -> Vec<&[T]> {
    let mut runs = Vec::new();
    let mut start = 0;
    let mut cells = 0;
    let mut bytes = 0;
    for (at, (more_cells, more_bytes)) in items.iter().map(weight).enumerate() {
        if at > start
            && (at - start == most_items || cells + more_cells > most_cells || bytes + more_bytes > most_bytes)
        {
            runs.push(&items[start..at]);
            start = at;
            cells = 0;
            bytes = 0;
        }
        cells += more_cells;
        bytes += more_bytes;
    }
    runs.extend((start < items.len()).then(|| &items[start..]));
    runs
}

impl Write {
    /// The cells that it may touch, and the bytes that it carries.
    fn weight(&self, terms: &Terms) -> (usize, usize) {
        match self {
            Self::Put(_, cells) => (cells.len(), cells.iter().map(|cell| cell.bytes.len()).sum()),
            Self::Index(_, entries) => (entries.len(), entries.iter().map(|entry| entry.name.len()).sum()),
            Self::Delete(_, span) if span.start == span.end => (1, 0),
            Self::Delete(..) | Self::Renew(_) => (terms.retention.max_cells, 0),
            Self::Unindex(..) => (1, 0),
        }
    }
}

/// Something that a backend takes in batches.
trait BatchItem: Clone + Send + Sync {
    type Context: Sync;
    type Output: Send;

    fn send<'a>(
        to: &'a dyn Backend,
        batch: &'a [Self],
        context: &'a Self::Context,
    ) -> BoxFuture<'a, Batch<Self::Output>>;
}

impl BatchItem for RowRead {
    type Context = ();
    type Output = Vec<TimedValue>;

    fn send<'a>(to: &'a dyn Backend, batch: &'a [Self], (): &'a ()) -> BoxFuture<'a, Batch<Self::Output>> {
        to.read(batch)
    }
}

impl BatchItem for Row {
    type Context = ();
    type Output = Option<Plain>;

    fn send<'a>(to: &'a dyn Backend, batch: &'a [Self], (): &'a ()) -> BoxFuture<'a, Batch<Self::Output>> {
        to.read_plain(batch)
    }
}

impl BatchItem for Write {
    type Context = Terms;
    type Output = ();

    fn send<'a>(to: &'a dyn Backend, batch: &'a [Self], terms: &'a Terms) -> BoxFuture<'a, Batch<()>> {
        to.write(batch, terms)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use futures::FutureExt;
    use futures::future::join_all;

    use super::*;
    use crate::backend::MemoryBackend;

    #[tokio::test]
    async fn waiting_behind_calls_that_get_answers_is_no_outage() {
        let driver = Driver::new(Arc::new(MemoryBackend::default()), Duration::from_secs(1));
        let call = || driver.call(|| tokio::time::sleep(Duration::from_millis(20)).map(Ok));
        let answers = join_all((0..80 * driver.limits.concurrency).map(|_| call())).await;
        assert_eq!(answers.into_iter().find(Result::is_err), None);
    }

    #[tokio::test]
    async fn a_timeout_keeps_the_cause_of_the_failures_before_it() {
        let driver = Driver::new(Arc::new(MemoryBackend::default()), Duration::from_millis(500));
        let has_failed = AtomicBool::new(false);
        let call = async || match has_failed.swap(true, Ordering::SeqCst) {
            false => Err::<(), _>(Error::unavailable("connection refused")),
            true => std::future::pending().await,
        };
        assert_eq!(driver.call(call).await, Err(Error::unavailable("no answer within 500ms: connection refused")));
    }
}
