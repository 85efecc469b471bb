//! Turns the errors and panics of `delta_kernel` into ours.

use delta_kernel::KernelError;
use stats_core::{Error, Result};

use crate::storage::{io_error, store_error};
use crate::work::without_panic;

/// Runs `read`, naming the table in any error.
pub(super) fn reading_log<T>(folder: &str, read: impl FnOnce() -> Result<T>) -> Result<T> {
    without_panic(read).map_err(|error| error.context(format_args!("cannot read the Delta log of {folder}")))
}

/// Tells a storage that is out of reach from a table that is damaged or uses an unknown feature.
pub(super) fn classify(error: KernelError) -> Error {
    match error {
        KernelError::Backtraced { source, .. } => classify(*source),
        KernelError::ObjectStore(error) => store_error(&error),
        KernelError::IOError(error) => io_error(error),
        other => {
            let mut causes = std::iter::successors(Some(&other as &dyn std::error::Error), |error| error.source());
            causes.find_map(|cause| cause.downcast_ref()).map_or_else(|| Error::invalid(&other), store_error)
        }
    }
}
