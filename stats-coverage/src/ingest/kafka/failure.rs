//! Telling an outage, which is waited out, from a failure that ends the ingest.

use stats_core::{Error, ErrorKind};

/// Why a step of the ingest failed.
pub(super) enum Failure {
    /// The broker or the store is away. Whatever is unpublished can be read again when it is back.
    Outage(Error),
    Final(Error),
}

pub(super) type StepResult<T = ()> = Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::Unavailable => Self::Outage(error),
            _ => Self::Final(error),
        }
    }
}

impl From<Failure> for Error {
    fn from((Failure::Outage(error) | Failure::Final(error)): Failure) -> Self {
        error
    }
}
