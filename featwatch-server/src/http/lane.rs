//! Each kind of request has its own few threads and its own queue, so that a slow kind cannot starve the others.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody, to_bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use flate2::Compression;
use flate2::write::GzEncoder;
use tokio::sync::Semaphore;

use super::{Failure, Outcome};
use crate::app::off_thread;

/// Requests of one lane, running or waiting. All lanes together leave connections free for `/healthz`.
const MAX_ADMITTED: usize = 128;
const MIN_COMPRESSED_BYTES: u64 = 1024;

pub(super) struct Lane {
    admitted: Semaphore,
    running: Arc<Semaphore>,
    timeout: Duration,
}

impl Lane {
    pub(super) fn new(width: usize, timeout: Duration) -> Self {
        Self { admitted: Semaphore::new(MAX_ADMITTED), running: Arc::new(Semaphore::new(width)), timeout }
    }
}

pub(super) async fn run(State(lane): State<Arc<Lane>>, request: Request, next: Next) -> Outcome<Response> {
    let busy = |_| Failure::new(StatusCode::TOO_MANY_REQUESTS, "too many requests of this kind are waiting");
    let _place = lane.admitted.try_acquire().map_err(busy)?;
    let encodings = request.headers().get(header::ACCEPT_ENCODING).and_then(|value| value.to_str().ok());
    let takes_gzip = encodings.is_some_and(takes_gzip);
    let work = async {
        let turn = lane.running.clone().acquire_owned().await;
        // The turn ends with the work, which may outlast a request that was given up.
        off_thread(async move || {
            let (_turn, response) = (turn, next.run(request).await);
            let is_long = response.body().size_hint().lower() >= MIN_COMPRESSED_BYTES;
            if takes_gzip && is_long { compress(response).await } else { Ok(response) }
        })
        .await?
    };
    tokio::time::timeout(lane.timeout, work).await.unwrap_or_else(|_| {
        let cause = "the store is slow, the server is busy, or the request asks for too much";
        Err(Failure::unavailable(format!("there was no answer within {:?}: {cause}", lane.timeout)))
    })
}

fn takes_gzip(encodings: &str) -> bool {
    encodings.replace(' ', "").split(',').any(|encoding| match encoding.split_once(";q=") {
        Some((name, weight)) => name == "gzip" && weight.parse() != Ok(0.0),
        None => encoding == "gzip",
    })
}

async fn compress(response: Response) -> Outcome<Response> {
    let (mut head, body) = response.into_parts();
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(2));
    let plain = to_bytes(body, usize::MAX).await.map_err(Failure::unavailable)?;
    let compressed = encoder.write_all(&plain).and_then(|()| encoder.finish()).map_err(Failure::unavailable)?;
    head.headers.remove(header::CONTENT_LENGTH);
    head.headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    Ok(Response::from_parts(head, Body::from(compressed)))
}
