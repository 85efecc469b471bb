use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use featwatch::ErrorKind;

pub(crate) type Outcome<T> = Result<T, Failure>;

/// Why a request was not answered. It goes out as JSON, or to a browser as a page.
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
        match error.kind() {
            ErrorKind::InvalidInput => Self::invalid(error),
            ErrorKind::UnknownName => Self::not_found(error),
            ErrorKind::Corrupt | ErrorKind::NewerFormat | ErrorKind::Failed => {
                Self::new(StatusCode::INTERNAL_SERVER_ERROR, error)
            }
            _ => Self::unavailable(error),
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let body = Json(serde_json::json!({"error": self.message}));
        (self.status, axum::Extension(self), body).into_response()
    }
}
