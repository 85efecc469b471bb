//! State that one thread writes and a collection reads.

use parking_lot::Mutex;

/// One thread's state, on cache lines of its own. Only a collection ever competes for the lock.
#[derive(Debug, Default)]
#[repr(align(128))]
pub(crate) struct PerThread<T>(pub(crate) Mutex<T>);
