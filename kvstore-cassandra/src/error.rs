//! The driver's errors as the store's, which tell whether trying again may work.

use kvstore_api::{Error, ErrorKind};
use scylla::errors::{DbError, ExecutionError, NewSessionError, PrepareError, RequestAttemptError};

/// A driver error that has a kind.
pub(crate) trait Classify: std::error::Error + Sized + 'static {
    fn classify(&self) -> ErrorKind;

    /// Whether the server has turned the request away for its rate.
    fn is_throttled(&self) -> bool {
        false
    }
}

pub(crate) fn translate(error: impl Classify) -> Error {
    let translated = Error::caused_by(error.classify(), &error);
    if error.is_throttled() { Error::throttled(translated) } else { translated }
}

impl Classify for ExecutionError {
    fn classify(&self) -> ErrorKind {
        match self {
            Self::LastAttemptError(error) => error.classify(),
            Self::PrepareError(error) => error.classify(),
            Self::BadQuery(_) => ErrorKind::Failed,
            _ => ErrorKind::Unavailable,
        }
    }

    fn is_throttled(&self) -> bool {
        let Self::LastAttemptError(RequestAttemptError::DbError(error, _)) = self else { return false };
        match error {
            DbError::Overloaded | DbError::RateLimitReached { rejected_by_coordinator: true, .. } => true,
            // This is how Amazon Keyspaces says that the capacity is used up. Repeating a read is always safe.
            other => matches!(other, DbError::ReadTimeout { .. }),
        }
    }
}

impl Classify for PrepareError {
    fn classify(&self) -> ErrorKind {
        match self {
            Self::AllAttemptsFailed { first_attempt } => first_attempt.classify(),
            _ => ErrorKind::Unavailable,
        }
    }
}

impl Classify for NewSessionError {
    fn classify(&self) -> ErrorKind {
        // The driver offers the reason for a failed login only as text.
        let message = self.to_string().to_lowercase();
        if message.contains("authenticat") { ErrorKind::PermissionDenied } else { ErrorKind::Unavailable }
    }
}

impl Classify for RequestAttemptError {
    fn classify(&self) -> ErrorKind {
        let is_missing = |message: &str| message.contains("does not exist") || message.contains("unconfigured table");
        match self {
            Self::DbError(DbError::Unauthorized | DbError::AuthenticationError, _) => ErrorKind::PermissionDenied,
            Self::DbError(DbError::Invalid, message) if is_missing(message) => ErrorKind::NotFound,
            Self::DbError(DbError::Invalid | DbError::SyntaxError | DbError::ConfigError, _)
            | Self::SerializationError(_)
            | Self::CqlRequestSerialization(_) => ErrorKind::Failed,
            _ => ErrorKind::Unavailable,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn server_errors_are_classified() {
        for (error, message, kind) in [
            (DbError::Overloaded, "", ErrorKind::Unavailable),
            (DbError::IsBootstrapping, "", ErrorKind::Unavailable),
            (DbError::Unauthorized, "", ErrorKind::PermissionDenied),
            (DbError::Invalid, "table t_plain does not exist", ErrorKind::NotFound),
            (DbError::Invalid, "unconfigured table t_plain", ErrorKind::NotFound),
            (DbError::Invalid, "Undefined column name", ErrorKind::Failed),
        ] {
            assert_eq!(RequestAttemptError::DbError(error, message.to_owned()).classify(), kind, "{message}");
        }
    }
}
