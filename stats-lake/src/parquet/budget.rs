//! Limits the bytes that the threads of all scans hold together.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::{Condvar, Mutex};

#[derive(Debug)]
pub(super) struct Budget {
    limit: u64,
    used: Mutex<u64>,
    freed: Condvar,
}

/// Counts the reservations of one table's scan.
#[derive(Clone, Debug, Default)]
pub(super) struct Holder(Arc<AtomicUsize>);

/// Memory that counts against the limit of all scans until this is dropped.
#[derive(Debug)]
pub struct Reservation<'a> {
    budget: &'a Budget,
    holder: Holder,
    bytes: u64,
}

impl Budget {
    pub(super) const fn new(limit: u64) -> Self {
        Self { limit, used: Mutex::new(0), freed: Condvar::new() }
    }

    /// Waits until `bytes` are free, or the holder has no other reservation. A source that hangs may hold the whole
    /// budget, and other tables then still go on, one reservation at a time.
    ///
    /// The calling thread must hold no other reservation, or it may wait for itself.
    pub(super) fn reserve(&self, bytes: u64, holder: &Holder) -> Reservation<'_> {
        let mut used = self.used.lock();
        self.freed.wait_while(&mut used, |used| *used + bytes > self.limit && holder.0.load(Ordering::Relaxed) > 0);
        *used += bytes;
        holder.0.fetch_add(1, Ordering::Relaxed);
        Reservation { budget: self, holder: holder.clone(), bytes }
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let mut used = self.budget.used.lock();
        *used -= self.bytes;
        self.holder.0.fetch_sub(1, Ordering::Relaxed);
        self.budget.freed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::thread;
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_full_budget_holds_back_its_holder_and_no_other_table() {
        let budget = Budget::new(10);
        let hung = Holder::default();
        let all = budget.reserve(10, &hung);
        assert_eq!(budget.reserve(4, &Holder::default()).bytes, 4);
        thread::scope(|scope| {
            let second = scope.spawn(|| budget.reserve(1, &hung).bytes);
            thread::sleep(Duration::from_millis(50));
            assert!(!second.is_finished());
            drop(all);
        });
        assert_eq!(*budget.used.lock(), 0);
    }
}
