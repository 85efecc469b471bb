//! Compresses long responses with gzip.

use std::io::Write;

use axum::body::{Body, HttpBody, to_bytes};
use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::Response;
use flate2::Compression;
use flate2::write::GzEncoder;

use super::failure::{Failure, HttpResult};

const MIN_COMPRESSED_BYTES: u64 = 1024;

/// Whether a request with these headers accepts gzip.
pub(super) fn accepts_gzip(headers: &HeaderMap) -> bool {
    let encodings = headers.get(header::ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
    encodings.replace(' ', "").split(',').any(|encoding| match encoding.split_once(";q=") {
        Some((name, weight)) => name == "gzip" && weight.parse() != Ok(0.0),
        None => encoding == "gzip",
    })
}

pub(super) async fn compress_if_long(response: Response) -> HttpResult<Response> {
    if response.body().size_hint().lower() < MIN_COMPRESSED_BYTES {
        return Ok(response);
    }
    let (mut head, body) = response.into_parts();
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(2));
    let plain = to_bytes(body, usize::MAX).await.map_err(Failure::unavailable)?;
    let compressed = encoder.write_all(&plain).and_then(|()| encoder.finish()).map_err(Failure::unavailable)?;
    head.headers.remove(header::CONTENT_LENGTH);
    head.headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    Ok(Response::from_parts(head, Body::from(compressed)))
}
