//! The runtime and the time that all targets run with.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

/// The time of every store. It is fixed, so that an input which fails once fails again.
pub(crate) const NOW: i64 = 1_754_010_000_000;

pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Builder::new_current_thread().enable_all().build().unwrap());
    RUNTIME.block_on(future)
}
