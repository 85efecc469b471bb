//! The error of this crate.

use std::io;

/// What can go wrong in setting up, recording or shutting down.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An environment variable holds something we cannot act on.
    #[error("{name} is {value:?}; expected {expected}")]
    Variable {
        /// The variable's name.
        name: String,
        /// What it holds.
        value: String,
        /// What it may hold.
        expected: &'static str,
    },
    /// A setting made in code is out of range.
    #[error("{0}")]
    Setting(&'static str),
    /// The exporter needs a Cargo feature that this build left out.
    #[error("this build has no {0} exporter; enable the `{0}` feature of stats-serving")]
    NotCompiled(&'static str),
    /// The Prometheus endpoint could not take its address.
    #[error("cannot serve metrics on {address}: {source}")]
    Listen {
        /// The address that was asked for.
        address: String,
        /// Why it was refused.
        source: io::Error,
    },
    /// The exporter could not start, or its last export failed.
    #[error("cannot export metrics: {0}")]
    Export(String),
    /// A response does not have one flag or value per registered feature. Nothing of it was counted.
    #[error("the response has {found} values but {registered} features were registered")]
    Length {
        /// Features in the list.
        registered: usize,
        /// Flags or values in the response.
        found: usize,
    },
}

impl Error {
    pub(crate) fn export(cause: impl ToString) -> Self {
        Self::Export(cause.to_string())
    }
}
