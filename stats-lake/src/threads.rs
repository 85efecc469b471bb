//! Threads that mostly wait for a network, shared fairly among the tables that are being read at the same time.
//!
//! An object store answers slowly but takes many requests at once, so one table is read best by a hundred threads or
//! more. Ten tables must not start a thousand. So a pool starts a thread only when there is work that no other is free
//! for, and beyond its first few threads it draws on an allowance for the whole process. Those first few need no
//! allowance, so that a source that hangs cannot stop the others. All threads have ended when the call returns.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Scope};

use parking_lot::Mutex;
use stats_core::cpu::cores;
use stats_core::{Error, Result};

/// The threads that a pool may always have, unless the machine has more cores than this.
const GUARANTEED_THREADS: usize = 16;
/// The further threads of all pools together. One table alone can use up to 192 for manifests and 128 for data files.
static EXTRA_THREADS: Allowance = Allowance::new(288);

/// A number of threads that may still be started.
struct Allowance(AtomicUsize);

/// One thread of an [`Allowance`], which is given back when this is dropped.
struct Permit<'a>(&'a Allowance);

impl Allowance {
    const fn new(threads: usize) -> Self {
        Self(AtomicUsize::new(threads))
    }

    fn take(&self) -> Option<Permit<'_>> {
        let taken = self.0.try_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1));
        taken.ok().map(|_| Permit(self))
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.0.0.fetch_add(1, Ordering::Relaxed);
    }
}

/// Hands `items` to at most `max_threads` threads, the caller's among them, and stops at the first error. Each thread
/// has a state of its own, made by `start`. The iterator may block while it waits for more items.
pub fn for_each_on_demand<T, S>(
    items: impl Iterator<Item = T> + Send,
    max_threads: usize,
    start: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, T) -> Result<()> + Sync,
) -> Result<()> {
    Pool::new(items, max_threads, GUARANTEED_THREADS.max(cores()), &EXTRA_THREADS).run(&start, &work)
}

/// As [`for_each_on_demand`], for work that the threads of another pool do. Every thread but the caller's comes from
/// the allowance, since otherwise the guaranteed threads would multiply.
pub fn for_each_nested<T>(
    items: impl Iterator<Item = T> + Send,
    max_threads: usize,
    work: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    Pool::new(items, max_threads, 1, &EXTRA_THREADS).run(&|| (), &|(), item| work(item))
}

struct Pool<'a, I> {
    items: Mutex<I>,
    failure: OnceLock<Error>,
    max_threads: usize,
    guaranteed_threads: usize,
    allowance: &'a Allowance,
    started: Mutex<usize>,
    /// The threads that are not working on an item.
    idle: AtomicUsize,
}

impl<'a, I: Iterator + Send> Pool<'a, I> {
    fn new(items: I, max_threads: usize, guaranteed_threads: usize, allowance: &'a Allowance) -> Self {
        Self {
            max_threads: max_threads.min(items.size_hint().1.unwrap_or(usize::MAX)),
            items: Mutex::new(items),
            failure: OnceLock::new(),
            guaranteed_threads,
            allowance,
            started: Mutex::new(1),
            idle: AtomicUsize::new(1),
        }
    }

    fn run<S>(
        self,
        start: &(impl Fn() -> S + Sync),
        work: &(impl Fn(&mut S, I::Item) -> Result<()> + Sync),
    ) -> Result<()> {
        thread::scope(|scope| self.serve(scope, start, work));
        self.failure.into_inner().map_or(Ok(()), Err)
    }

    fn next(&self) -> Option<I::Item> {
        if self.failure.get().is_none() { self.items.lock().next() } else { None }
    }

    /// Works through items. The last idle thread to take one starts another thread, to be there for the next item.
    fn serve<'scope, S>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        start: &'scope (impl Fn() -> S + Sync),
        work: &'scope (impl Fn(&mut S, I::Item) -> Result<()> + Sync),
    ) {
        let mut state = None;
        while let Some(item) = self.next() {
            if self.idle.fetch_sub(1, Ordering::Relaxed) == 1 {
                self.start_thread(scope, move || self.serve(scope, start, work));
            }
            if let Err(error) = work(state.get_or_insert_with(start), item) {
                self.failure.get_or_init(|| error);
            }
            self.idle.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Does nothing if a limit is reached or the system refuses. The threads that are there then do all the work.
    fn start_thread<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>, serve: impl FnOnce() + Send + 'scope) {
        let mut started = self.started.lock();
        let permit = match *started {
            count if count >= self.max_threads => return,
            count if count < self.guaranteed_threads => None,
            _ => match self.allowance.take() {
                None => return,
                permit => permit,
            },
        };
        self.idle.fetch_add(1, Ordering::Relaxed);
        let spawned = thread::Builder::new().spawn_scoped(scope, move || {
            serve();
            drop(permit);
        });
        match spawned {
            Ok(_) => *started += 1,
            Err(_) => _ = self.idle.fetch_sub(1, Ordering::Relaxed),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, mpsc};
    use std::time::Duration;

    use super::*;

    /// The number of threads that took an item, when the first `together` items can only finish together.
    fn threads_used(max_threads: usize, allowance: &Allowance, together: usize) -> usize {
        let threads = AtomicUsize::new(0);
        let barrier = Barrier::new(together);
        let work = |_: &mut usize, item| {
            if item < together {
                barrier.wait();
            }
            thread::sleep(Duration::from_millis(1));
            Ok(())
        };
        Pool::new(0..100, max_threads, 2, allowance).run(&|| threads.fetch_add(1, Ordering::Relaxed), &work).unwrap();
        threads.into_inner()
    }

    #[test]
    fn a_pool_grows_to_its_own_limit_or_that_of_the_process_and_gives_its_threads_back() {
        let allowance = Allowance::new(5);
        assert_eq!(threads_used(4, &allowance, 4), 4);
        assert_eq!(threads_used(50, &allowance, 7), 7);
        assert_eq!(allowance.0.into_inner(), 5);
    }

    #[test]
    fn a_pool_has_its_guaranteed_threads_when_others_hold_the_whole_allowance() {
        assert_eq!(threads_used(50, &Allowance::new(0), 2), 2);
    }

    #[test]
    fn items_that_arrive_one_at_a_time_need_one_spare_thread() {
        let allowance = Allowance::new(100);
        let (sender, receiver) = mpsc::channel();
        let pool = Pool::new(receiver.into_iter(), 100, 2, &allowance);
        let done = AtomicUsize::new(0);
        let work = |(): &mut (), ()| {
            done.fetch_add(1, Ordering::Release);
            Ok(())
        };
        let start = || ();
        thread::scope(|scope| {
            scope.spawn(|| pool.serve(scope, &start, &work));
            for sent in 1..=20 {
                sender.send(()).unwrap();
                while done.load(Ordering::Acquire) < sent || pool.idle.load(Ordering::Relaxed) < *pool.started.lock() {
                    thread::yield_now();
                }
            }
            drop(sender);
        });
        assert_eq!(*pool.started.lock(), 2);
    }

    #[test]
    fn the_first_error_ends_the_work() {
        let result = for_each_on_demand(
            0..,
            4,
            || (),
            |(), item: u64| if item < 9 { Ok(()) } else { Err(Error::invalid("no")) },
        );
        assert_eq!(result, Err(Error::invalid("no")));
    }
}
