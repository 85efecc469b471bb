//! What happens around every request: it is admitted or refused, and its response gets the security headers.

use std::sync::Arc;

use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::http::{Access, Failure, HttpResult};
use crate::pages;

const MAX_URL_BYTES: usize = 32 << 10;
/// A page may load only the server's own files, and may not be framed.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub(crate) async fn guard(State(access): State<Arc<Access>>, request: Request, next: Next) -> Response {
    let path = request.uri().path();
    let is_page = !path.starts_with("/api/") && !matches!(path, "/metrics" | "/healthz");
    let mut response = match admit(&access, &request) {
        Ok(()) => next.run(request).await,
        Err(failure) => failure.into_response(),
    };
    // A failure is rendered as JSON, and carries itself along so that a browser can get a page instead.
    if let Some(failure) = response.extensions_mut().remove::<Failure>().filter(|_| is_page) {
        response = (failure.status, pages::failure(&failure)).into_response();
    }
    let challenge = (response.status() == StatusCode::UNAUTHORIZED)
        .then_some((header::WWW_AUTHENTICATE, "Basic realm=\"featwatch\""));
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    for (name, value) in headers.into_iter().chain(challenge) {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

fn admit(access: &Access, request: &Request) -> HttpResult<()> {
    if request.uri().path_and_query().is_some_and(|url| url.as_str().len() > MAX_URL_BYTES) {
        return Err(Failure::new(StatusCode::URI_TOO_LONG, format!("a URL has at most {MAX_URL_BYTES} bytes")));
    }
    access.admit(request)?;
    if request.method().is_safe() && !request.body().is_end_stream() {
        return Err(Failure::new(StatusCode::PAYLOAD_TOO_LARGE, "no request takes a body"));
    }
    Ok(())
}
