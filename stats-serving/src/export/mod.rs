//! The ways counts leave the process.

#[cfg(feature = "prometheus")]
pub(crate) mod endpoint;
mod instruments;
#[cfg(feature = "otlp")]
pub(crate) mod otlp;
pub(crate) mod provider;
pub(crate) mod text;

use std::fmt::Debug;
use std::net::SocketAddr;

use crate::Error;
use crate::registry::Counts;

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

#[derive(Debug)]
pub(crate) struct Nowhere;

impl Exporter for Nowhere {}

/// One of the two counters that every series has.
struct Counter {
    suffix: &'static str,
    help: &'static str,
    value: fn(&Counts) -> u64,
}

const SERVED: Counter =
    Counter { suffix: "feature.count", help: "Feature values served", value: |counts| counts.served };
const NULLS: Counter =
    Counter { suffix: "feature.null_count", help: "Feature values served as null", value: |counts| counts.nulls };

const DROPPED_NAME: &str = "featwatch.serving.dropped_count";
const DROPPED_HELP: &str = "Feature values not counted because a limit on series was reached";
