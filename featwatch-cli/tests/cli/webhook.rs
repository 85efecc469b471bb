use std::net::TcpListener;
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
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let received = Arc::<Mutex<Vec<_>>>::default();
        let webhook = Self { url: format!("http://{}/", listener.local_addr().unwrap()), received: received.clone() };
        listener.set_nonblocking(true).unwrap();
        let receive = async move |Json(alert): Json<Value>| received.lock().unwrap().push(alert);
        let serve = async {
            axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), Router::new().fallback(receive)).await
        };
        std::thread::spawn(|| tokio::runtime::Runtime::new().unwrap().block_on(serve));
        webhook
    }

    pub(crate) fn received(&self) -> Vec<Value> {
        self.received.lock().unwrap().clone()
    }
}
