//! Telling an outage, which is waited out, from a failure that ends the ingest.

use stats_core::{Error, ErrorKind};

/// Why a step of the ingest failed.
pub(super) enum StepFailure {
    /// The broker or the store is away. Whatever is unpublished can be read again when it is back.
    Outage(Error),
    Final(Error),
}

pub(super) type StepResult<T = ()> = Result<T, StepFailure>;

/// For the store's errors. Kafka's are told apart where they arise, since all of them count as unavailable.
impl From<Error> for StepFailure {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::Unavailable => Self::Outage(error),
            _ => Self::Final(error),
        }
    }
}

impl From<StepFailure> for Error {
    fn from((StepFailure::Outage(error) | StepFailure::Final(error)): StepFailure) -> Self {
        error
    }
}
