//! Each kind of request has its own queue and its own few threads, so that a slow kind cannot starve the others.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::Response;
use tokio::sync::Semaphore;

use super::compression::{accepts_gzip, compress_if_long};
use super::failure::{Failure, HttpResult};
use crate::blocking::off_thread;

/// How many requests of one queue may be running or waiting. Even then, connections are free for the other queues.
const MAX_ADMITTED: usize = 128;

pub(crate) struct RequestQueue {
    admitted: Semaphore,
    running: Arc<Semaphore>,
    timeout: Duration,
}

impl RequestQueue {
    /// A queue that works on `threads` requests at a time. Each may wait and work for `timeout` in all.
    pub(crate) fn new(threads: usize, timeout: Duration) -> Self {
        Self { admitted: Semaphore::new(MAX_ADMITTED), running: Arc::new(Semaphore::new(threads)), timeout }
    }
}

/// The middleware that makes a request wait for its turn, and then runs its handler on a thread of its own.
pub(crate) async fn enqueue(
    State(queue): State<Arc<RequestQueue>>,
    request: Request,
    next: Next,
) -> HttpResult<Response> {
    let busy = |_| Failure::new(StatusCode::TOO_MANY_REQUESTS, "too many requests of this kind are waiting");
    let _admission = queue.admitted.try_acquire().map_err(busy)?;
    let may_compress = accepts_gzip(request.headers());
    let work = async {
        let turn = queue.running.clone().acquire_owned().await;
        off_thread(async move || {
            // The thread holds the turn, because it may go on working for a while after the request was given up.
            let _turn = turn;
            let response = next.run(request).await;
            if may_compress { compress_if_long(response).await } else { Ok(response) }
        })
        .await?
    };
    tokio::time::timeout(queue.timeout, work).await.unwrap_or_else(|_| {
        let cause = "the store is slow, the server is busy, or the request asks for too much";
        Err(Failure::unavailable(format!("there was no answer within {:?}: {cause}", queue.timeout)))
    })
}
