//! What every way of exporting has in common.

use std::fmt::Debug;
use std::net::SocketAddr;

use crate::Error;

pub(crate) trait Exporter: Debug + Send + Sync {
    /// Called, with no lock held, after a recording that may have added series.
    fn series_added(&self) {}

    fn local_addr(&self) -> Option<SocketAddr> {
        None
    }

    /// Flushes and stops. Later calls do nothing.
    fn shutdown(&self) -> Result<(), Error> {
        Ok(())
    }
}

/// Exports nothing, for an application that serves the text itself.
#[derive(Debug)]
pub(crate) struct Nowhere;

impl Exporter for Nowhere {}
