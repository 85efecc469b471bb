//! The driver's errors as the store's, which tell whether trying again may work.

use kvstore_api::{Error, ErrorKind};

pub(crate) fn translate(error: tokio_postgres::Error) -> Error {
    match error.as_db_error() {
        // The error's detail is left out, as it may repeat a whole row.
        Some(reply) => Error::new(classify(reply.code().code(), reply.message()), reply.message()),
        None => {
            let error = Error::caused_by(ErrorKind::Unavailable, &error);
            let says = |phrases: &[&str]| phrases.iter().any(|phrase| error.to_string().contains(phrase));
            match says(&["password missing", "invalid peer certificate", "server does not support TLS"]) {
                true => Error::new(ErrorKind::PermissionDenied, error),
                false => error,
            }
        }
    }
}

/// By the SQLSTATE, whose first two characters are its class.
fn classify(code: &str, message: &str) -> ErrorKind {
    match (code.get(..2).unwrap_or_default(), code) {
        (_, "42P01") => ErrorKind::NotFound,
        (_, "3D000" | "3F000") => ErrorKind::InvalidInput,
        ("28", _) | (_, "42501") => ErrorKind::PermissionDenied,
        // PgBouncer gives all its own errors one code.
        (_, "08P01") if message.contains("authentication failed") => ErrorKind::PermissionDenied,
        // The disk is full.
        (_, "53100") => ErrorKind::Failed,
        // The connection, a deadlock, too many clients, a shutdown, a lock, or a server that has become a standby.
        ("08" | "40" | "53" | "57", _) | (_, "55P03" | "25006") => ErrorKind::Unavailable,
        _ => ErrorKind::Failed,
    }
}
