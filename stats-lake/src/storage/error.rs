//! Tells a file that is missing or damaged from a storage that is out of reach.

use std::io;

use stats_core::{Error, ErrorKind};

/// A file that is missing or damaged is bad input; any other failure means that the storage is out of reach.
pub fn io_error(error: io::Error) -> Error {
    use io::ErrorKind::*;
    match error.downcast::<Error>() {
        Ok(error) => error,
        Err(error) => match error.kind() {
            NotFound | NotADirectory => Error::invalid("it does not exist"),
            UnexpectedEof => Error::invalid("it is truncated"),
            IsADirectory | InvalidData | InvalidInput | InvalidFilename => Error::invalid(error),
            PermissionDenied => Error::new(ErrorKind::PermissionDenied, error),
            _ => Error::unavailable(error),
        },
    }
}

/// As [`io_error`], for an object store.
#[cfg(any(feature = "cloud", feature = "delta"))]
pub(crate) fn store_error(error: &object_store::Error) -> Error {
    match error {
        object_store::Error::NotFound { .. } => Error::invalid("it does not exist"),
        // The response is left out: S3 repeats the session token in some of its refusals.
        object_store::Error::PermissionDenied { .. } | object_store::Error::Unauthenticated { .. } => {
            Error::new(ErrorKind::PermissionDenied, "access was denied: check the credentials and their permissions")
        }
        other => {
            let error = Error::caused_by(ErrorKind::Unavailable, other).to_string();
            Error::unavailable(error.split("</Message>").next().unwrap_or_default())
        }
    }
}
