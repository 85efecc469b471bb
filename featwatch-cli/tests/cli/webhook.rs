use std::sync::{Arc, Mutex};

use axum::{Json, Router};
use serde_json::Value;

/// A receiver of alerts on loopback, which runs until the process ends.
pub(crate) struct Webhook {
    pub(crate) url: String,
    received: Arc<Mutex<Vec<Value>>>,
}

impl Webhook {
    pub(crate) fn start() -> Self {
        let received = Arc::<Mutex<Vec<_>>>::default();
        let inbox = received.clone();
        let receive = async move |Json(alert): Json<Value>| inbox.lock().unwrap().push(alert);
        Self { url: crate::mock::serve(Router::new().fallback(receive)) + "/", received }
    }

    pub(crate) fn received(&self) -> Vec<Value> {
        self.received.lock().unwrap().clone()
    }
}
