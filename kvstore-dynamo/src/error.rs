//! The driver's errors as the store's, which tell whether trying again may work.

use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use kvstore_api::{Error, ErrorKind, Result};

pub(crate) fn translate<E: ProvideErrorMetadata + std::error::Error + 'static>(error: SdkError<E>) -> Error {
    let kind = match &error {
        SdkError::ServiceError(reply) => classify(error.code(), reply.raw().status().as_u16()),
        // Neither the network nor a timeout: there are no usable credentials.
        SdkError::DispatchFailure(failure) if failure.is_other() && failure.as_other().is_none() => {
            let error = Error::caused_by(ErrorKind::PermissionDenied, &error);
            return if error.to_string().contains("credentials") { error } else { Error::unavailable(error) };
        }
        SdkError::ConstructionFailure(_) => ErrorKind::Failed,
        _ => ErrorKind::Unavailable,
    };
    match (error.code(), error.message()) {
        // Its message repeats the signed request, session token included.
        (Some(code @ "InvalidSignatureException"), _) => {
            Error::new(kind, format!("{code}: check the secret key and the clock"))
        }
        (Some(code), message) if is_throttling(code) => {
            Error::throttled(format!("{code}: {}", message.unwrap_or_default()))
        }
        (Some(code), message) => Error::new(kind, format!("{code}: {}", message.unwrap_or_default())),
        (None, _) => Error::caused_by(kind, &error),
    }
}

/// Whether a conditional write was applied.
pub(crate) fn condition_held<T, E>(result: Result<T, SdkError<E>>) -> Result<bool>
where
    E: ProvideErrorMetadata + std::error::Error + 'static,
{
    match result {
        Ok(_) => Ok(true),
        Err(error) if error.code() == Some("ConditionalCheckFailedException") => Ok(false),
        Err(error) => Err(translate(error)),
    }
}

fn is_throttling(code: &str) -> bool {
    matches!(
        code.trim_end_matches("Exception"),
        "ProvisionedThroughputExceeded" | "Throttling" | "RequestLimitExceeded"
    )
}

fn classify(code: Option<&str>, status: u16) -> ErrorKind {
    match (code.unwrap_or_default().trim_end_matches("Exception"), status) {
        ("ResourceNotFound", _) => ErrorKind::NotFound,
        (code, _) if is_throttling(code) => ErrorKind::Unavailable,
        ("LimitExceeded" | "TransactionConflict" | "ReplicatedWriteConflict", _)
        // A success that cannot be parsed was cut short.
        | (_, 200 | 429 | 500..) => ErrorKind::Unavailable,
        ("AccessDenied" | "UnrecognizedClient" | "InvalidSignature" | "ExpiredToken", _) | (_, 401 | 403) => {
            ErrorKind::PermissionDenied
        }
        _ => ErrorKind::Failed,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replies_are_classified() {
        for (code, status, kind) in [
            (Some("ResourceNotFoundException"), 400, ErrorKind::NotFound),
            (Some("ProvisionedThroughputExceededException"), 400, ErrorKind::Unavailable),
            (Some("ThrottlingException"), 400, ErrorKind::Unavailable),
            (Some("ReplicatedWriteConflictException"), 409, ErrorKind::Unavailable),
            (None, 503, ErrorKind::Unavailable),
            (Some("AccessDeniedException"), 400, ErrorKind::PermissionDenied),
            (Some("ValidationException"), 400, ErrorKind::Failed),
        ] {
            assert_eq!(classify(code, status), kind, "{code:?}");
        }
    }
}
