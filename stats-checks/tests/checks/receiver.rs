//! An HTTP receiver on loopback that keeps what is posted to it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::{Json, Router};
use serde_json::Value;

#[derive(Clone, Default)]
pub(crate) struct Receiver {
    pub(crate) url: String,
    is_down: Arc<AtomicBool>,
    /// How many posts are still to be refused, and the `Retry-After` that they get.
    throttle: Arc<Mutex<(usize, &'static str)>>,
    posts: Arc<Mutex<Vec<Value>>>,
}

impl Receiver {
    /// A post's `Authorization` header is kept in its body, as `authorization`.
    pub(crate) async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let receiver = Self { url: format!("http://{}/SECRET", listener.local_addr().unwrap()), ..Self::default() };
        let Self { is_down, throttle, posts, .. } = receiver.clone();
        let receive = async move |headers: HeaderMap, Json(mut body): Json<Value>| {
            if is_down.load(SeqCst) {
                return StatusCode::SERVICE_UNAVAILABLE.into_response();
            } else if let (left @ 1.., wait) = &mut *throttle.lock().unwrap() {
                *left -= 1;
                return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", *wait)]).into_response();
            }
            body["authorization"] = headers.get("authorization").map(|value| value.to_str().unwrap()).into();
            posts.lock().unwrap().push(body);
            StatusCode::OK.into_response()
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(receive)).into_future());
        receiver
    }

    pub(crate) fn set_down(&self, is_down: bool) {
        self.is_down.store(is_down, SeqCst);
    }

    /// Refuses the next `count` posts, and asks for a wait of `retry_after`.
    pub(crate) fn throttle(&self, count: usize, retry_after: &'static str) {
        *self.throttle.lock().unwrap() = (count, retry_after);
    }

    /// The texts of the posts since the last call.
    pub(crate) fn texts(&self) -> Vec<String> {
        self.take().iter().map(|post| post["text"].as_str().unwrap().to_owned()).collect()
    }

    /// The posts since the last call.
    pub(crate) fn take(&self) -> Vec<Value> {
        std::mem::take(&mut self.posts.lock().unwrap())
    }

    /// The webhook events since the last call.
    pub(crate) fn events(&self) -> Vec<String> {
        self.take().iter().map(|post| post["event"].as_str().unwrap().to_owned()).collect()
    }
}
