//! Why a request was not answered, and with which status.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use featwatch::ErrorKind;

use crate::hints::explained;

pub(crate) type HttpResult<T> = Result<T, Failure>;

/// The error of every handler. It goes out as JSON, or to a browser as a page.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) status: StatusCode,
    pub(crate) message: String,
}

impl Failure {
    pub(crate) fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string() }
    }

    pub(crate) fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(crate) fn not_found(message: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub(crate) fn unavailable(message: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }
}

impl From<featwatch::Error> for Failure {
    fn from(error: featwatch::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::InvalidInput => StatusCode::BAD_REQUEST,
            ErrorKind::UnknownName => StatusCode::NOT_FOUND,
            ErrorKind::Corrupt | ErrorKind::NewerFormat | ErrorKind::Failed => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, explained(&error))
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let body = Json(serde_json::json!({"error": self.message}));
        (self.status, axum::Extension(self), body).into_response()
    }
}
