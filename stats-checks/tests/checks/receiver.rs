//! An HTTP receiver on loopback that keeps what is posted to it.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use axum::{Json, Router};
use serde_json::Value;

#[derive(Clone, Default)]
pub(crate) struct Receiver {
    pub(crate) url: String,
    is_down: Arc<AtomicBool>,
    posts: Arc<Mutex<Vec<Value>>>,
}

impl Receiver {
    /// A post's `Authorization` header is kept in its body, as `authorization`.
    pub(crate) async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let receiver = Self { url: format!("http://{}/SECRET", listener.local_addr().unwrap()), ..Self::default() };
        let Self { is_down, posts, .. } = receiver.clone();
        let receive = async move |headers: HeaderMap, Json(mut body): Json<Value>| {
            if is_down.load(SeqCst) {
                return StatusCode::SERVICE_UNAVAILABLE;
            }
            body["authorization"] = headers.get("authorization").map(|value| value.to_str().unwrap()).into();
            posts.lock().unwrap().push(body);
            StatusCode::OK
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(receive)).into_future());
        receiver
    }

    pub(crate) fn set_down(&self, is_down: bool) {
        self.is_down.store(is_down, SeqCst);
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
