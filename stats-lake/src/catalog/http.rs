//! JSON over HTTP, for the REST and Glue catalogs.

use std::time::{Duration, SystemTime};

use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
use reqwest::{Client, RequestBuilder, Response, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use stats_core::{Error, ErrorKind, Result};
use tracing::warn;

/// A server that asks for a longer pause than this is not waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub(super) fn client() -> Result<Client> {
    let builder = Client::builder().connect_timeout(Duration::from_secs(10)).timeout(Duration::from_secs(60));
    builder.user_agent(concat!("featwatch/", env!("CARGO_PKG_VERSION"))).build().map_err(unreachable)
}

/// Sends a request that changes nothing, again while the server is overloaded. `None` if what it names is not there.
pub(super) async fn fetch<T: DeserializeOwned>(request: RequestBuilder) -> Result<Option<T>> {
    let attempt = || async {
        let at_once = |error| (error, Duration::ZERO);
        let unusable = || at_once(Error::invalid("its URL or credentials cannot go into a request"));
        let response = request.try_clone().ok_or_else(unusable)?.send().await.map_err(unreachable).map_err(at_once)?;
        let status = response.status();
        let wait = retry_after(&response).unwrap_or_default();
        let body = response.bytes().await.map_err(unreachable).map_err(at_once)?;
        if status.is_success() { Ok(Some(body)) } else { refusal(status, &body).map_err(|error| (error, wait)) }
    };
    let delays = ExponentialBuilder::new().with_min_delay(Duration::from_millis(200)).with_max_times(4).with_jitter();
    let attempts = (attempt.retry(delays).when(|(error, wait)| error.is_transient() && *wait <= LONGEST_WAIT))
        .adjust(|(_, wait), delay| Some(delay?.max(*wait)))
        .notify(|(error, _), delay| warn!(%error, ?delay, "asking the catalog again"));
    let body = attempts.await.map_err(|(error, _)| error)?;
    // Only the position of a parse error is given: its text may quote a token from the answer.
    let unreadable = |error: serde_json::Error| {
        Error::invalid(format!(
            "its answer is not an Iceberg catalog's (line {}, column {})",
            error.line(),
            error.column()
        ))
    };
    body.map(|body| serde_json::from_slice(&body).map_err(unreadable)).transpose()
}

/// The pause that the server asks for, as seconds or as a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.headers().get("retry-after")?.to_str().ok()?;
    let until_date = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    text.parse().ok().map(Duration::from_secs).or_else(until_date)
}

fn refusal(status: StatusCode, body: &[u8]) -> Result<Option<Bytes>> {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let text =
        |pointers: &[&str]| pointers.iter().find_map(|pointer| body.pointer(pointer)?.as_str()).unwrap_or_default();
    let name = text(&["/__type", "/error/type", "/error"]);
    let message = text(&["/error/message", "/message", "/Message"]);
    let is = |names: &[&str]| names.iter().any(|part| name.contains(part));
    if status == StatusCode::NOT_FOUND || is(&["EntityNotFound"]) {
        Ok(None)
    } else if matches!(status.as_u16(), 401 | 403 | 419)
        || status == StatusCode::BAD_REQUEST && is(&["AccessDenied", "Signature", "Client", "Token", "invalid_"])
    {
        // The message is left out: AWS repeats the signed request in it, session token and all.
        Err(Error::new(ErrorKind::PermissionDenied, format!("it refused the credentials ({status} {name})")))
    } else {
        // Glue gives these three the status 400.
        let is_transient = status.is_server_error()
            || matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT)
            || is(&["Throttling", "OperationTimeout", "Retryable"]);
        let kind = if is_transient { ErrorKind::Unavailable } else { ErrorKind::InvalidInput };
        Err(Error::new(kind, format!("it answered {status} {name} {message}").trim_end()))
    }
}

fn unreachable(error: reqwest::Error) -> Error {
    Error::caused_by(ErrorKind::Unavailable, &error.without_url())
}

pub(super) fn endless_listing() -> Error {
    Error::invalid("it answers with the same page again and again")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn glue_is_asked_again_after_a_timeout_but_not_after_bad_input() {
        let kind = |name| {
            refusal(StatusCode::BAD_REQUEST, format!(r#"{{"__type": "{name}"}}"#).as_bytes()).unwrap_err().kind()
        };
        assert_eq!(kind("OperationTimeoutException"), ErrorKind::Unavailable);
        assert_eq!(kind("FederationSourceRetryableException"), ErrorKind::Unavailable);
        assert_eq!(kind("InvalidInputException"), ErrorKind::InvalidInput);
    }
}
